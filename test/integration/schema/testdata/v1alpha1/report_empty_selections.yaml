apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata:
  name: empty-selections
  namespace: default
spec:
  operator: buckets
  role: Leader
  reportedAt: "2026-01-01T00:00:00Z"
  policyWatch: {state: Watching}
  selections: {4MFdP99o: 2}
  emptySelections: [4MFdP99o]
