apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: every-field
spec:
  target:
    group: "*.aws.upbound.io"
    kind: Bucket
    version: v1beta1
    operator: provider-aws-s3
    controller: managed/s3.aws.upbound.io/v1beta1, kind=bucket
  priority: 10
  expiresAt: "2030-01-01T00:00:00Z"
  paused: false
  maxConcurrentReconciles: 8
  maxInFlightAsync: 20
  async: {timeout: 1h30m, whenFull: HoldQueue}
  backoff:
    baseDelay: 1.5s
    maxDelay: 1m0s
    jitterPercent: 0
    quietRetries: 0
    quietConflicts: false
    interruptedBy: SpecChange
  debounce: {quietPeriod: 500ms, maxWait: 30s}
  minInterval: 0s
  rateLimit: {count: 50, per: 1s, burst: 100}
  apiRateLimit: {count: 6000, per: 1m, burst: 200}
  adaptive: {minConcurrency: 2}
  tenancy: {by: Label, label: example.com/team}
  unset: [async, backoff]
  budget:
    scope: Cluster
    maxConcurrentReconciles: 50
    maxInFlightAsync: 100
    rateLimit: {count: 5, per: 2s, burst: 10}
status:
  observedGeneration: 1
  conditions:
  - type: Enforced
    status: "True"
    reason: Capped
    message: The code allows no more than 4.
    observedGeneration: 1
    lastTransitionTime: "2026-01-01T00:00:00Z"
  matchedControllers: 1
  controllers:
  - {operator: provider-aws-s3, name: bucket, group: s3.aws.upbound.io, kind: Bucket, reason: Capped}
