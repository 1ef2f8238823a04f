apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata:
  name: windows
  namespace: default
spec:
  operator: buckets
  role: Leader
  reportedAt: "2026-01-01T00:00:00Z"
  policyWatch: {state: Watching}
  windowsAt: "2025-12-29T07:00:00Z"
