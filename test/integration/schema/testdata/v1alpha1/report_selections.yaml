apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata:
  name: selections
  namespace: default
spec:
  operator: deployer
  role: Leader
  reportedAt: "2026-01-01T00:00:00Z"
  policyWatch: {state: Watching}
  policies:
  - {name: objects, uid: 6f1c0d52-8a4e-4f0b-9b57-2c3e5d7a9b10, generation: 3, overriddenSettings: [paused]}
  selections: {x-3_9aQz: 3}
