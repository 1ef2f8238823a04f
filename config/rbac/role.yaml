---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-manager
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - concurrency.sluice.dev
  resources:
  - concurrencypolicies
  verbs:
  - list
  - watch
- apiGroups:
  - concurrency.sluice.dev
  resources:
  - concurrencypolicies/status
  - concurrencyreports/status
  verbs:
  - patch
- apiGroups:
  - concurrency.sluice.dev
  resources:
  - concurrencyreports
  verbs:
  - delete
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
