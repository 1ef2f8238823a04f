apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata:
  name: objects
  namespace: default
spec:
  operator: deployer
  role: Leader
  reportedAt: "2026-01-01T00:00:00Z"
  policyWatch: {state: Watching}
  controllers:
  - name: deployment
    group: apps
    version: v1
    kind: Deployment
    objectSources:
    - {policy: objects, settings: [paused]}
