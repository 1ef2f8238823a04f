package stack

import "context"

const (
	// StockPackage is the main package of an operator that has no Sluice.
	StockPackage = "./internal/testrig/stockoperator"
	// StockNamespace holds its service account and its lease.
	StockNamespace = "backups"
)

const stockManifests = `
{apiVersion: v1, kind: Namespace, metadata: {name: backups}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator, namespace: backups}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: stock-operator}
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [authentication.k8s.io, authorization.k8s.io], resources: [tokenreviews, subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: stock-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stock-operator}
subjects: [{kind: ServiceAccount, name: operator, namespace: backups}]
`

// InstallStock applies the namespace, the service account and the role that StartStock needs.
func (s *Stack) InstallStock(ctx context.Context) error {
	_, err := s.Apply(ctx, "---"+stockManifests)
	return err
}

// StartStock starts one more process of the operator that has no Sluice.
func (s *Stack) StartStock(ctx context.Context, args ...string) (*Process, error) {
	return s.Run(ctx, Program{
		Name: "the stock operator", Package: StockPackage, Namespace: StockNamespace, ServiceAccount: "operator",
		Args: append([]string{"--leader-election-namespace=" + StockNamespace}, args...),
	})
}
