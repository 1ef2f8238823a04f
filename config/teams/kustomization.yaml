# Lets a team switch one policy on and off, and change nothing else. It needs Kubernetes 1.30.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: sluice
resources:
  - admission_policy.yaml
