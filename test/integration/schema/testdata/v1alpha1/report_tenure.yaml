apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata:
  name: tenure
  namespace: default
spec:
  operator: buckets
  role: Leader
  container: {name: 5d41402abc4b2a76, since: "2025-12-31T23:00:00Z"}
  lease: {name: default/buckets, since: "2025-12-31T23:00:15Z"}
  reportedAt: "2026-01-01T00:00:00Z"
  policyWatch: {state: Watching}
  policies:
  - {name: freeze, uid: 0b1f6f0e-5c1d-4a39-9d0e-2f3a4b5c6d7e, generation: 1, selectsNothing: true}
status:
  unresponsive: true
