apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata: {name: auto-concurrency, namespace: default}
spec:
  operator: buckets
  role: Leader
  reportedAt: "2030-01-01T12:00:00Z"
  policyWatch: {state: Watching}
  controllers:
  - name: bucket
    version: v1
    kind: Bucket
    load:
      autoConcurrency: 12
      autoConcurrencyReason: a higher limit did not pay
