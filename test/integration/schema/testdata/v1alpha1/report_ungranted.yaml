apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata:
  name: ungranted
  namespace: default
spec:
  operator: buckets
  role: Leader
  reportedAt: "2026-01-01T00:00:00Z"
  policyWatch: {state: Watching}
status:
  shares:
  - {budget: 9f2c4e1ab07d3355, resource: AsyncCalls, amount: 0, limit: 100, ungranted: true, since: "2026-01-01T00:00:00Z"}
