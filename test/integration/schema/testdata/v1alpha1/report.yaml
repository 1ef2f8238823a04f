apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata:
  name: every-field
  namespace: default
spec:
  operator: provider-aws-s3
  instance: provider-aws-s3-0
  role: Leader
  reportedAt: "2026-01-01T00:00:00Z"
  policyWatch: {state: Forbidden, message: Grant list and watch on concurrencypolicies.}
  policies:
  - {name: buckets, uid: 00000000-0000-0000-0000-000000000001, generation: 3, unknownSettings: [later]}
  skippedPolicies:
  - {name: broken, uid: 00000000-0000-0000-0000-000000000002, generation: 1, message: 3d is no duration.}
  controllers:
  - name: bucket
    group: s3.aws.upbound.io
    version: v1beta1
    kind: Bucket
    ceiling: 16
    defaults: {maxConcurrentReconciles: 1}
    limits:
      paused: false
      maxConcurrentReconciles: 8
      maxInFlightAsync: 20
      async: {timeout: 1h, whenFull: Park}
      backoff: {baseDelay: 1s, maxDelay: 1m, jitterPercent: 10, quietRetries: 20, quietConflicts: true, interruptedBy: AnyEvent}
      debounce: {quietPeriod: 2s, maxWait: 30s}
      minInterval: 1s
      rateLimit: {count: 50, per: 1s, burst: 100}
      apiRateLimit: {count: 100}
      adaptive: {minConcurrency: 2}
      tenancy: {by: Namespace}
    sources:
    - {policy: buckets, settings: [maxConcurrentReconciles, backoff.maxDelay]}
    unsupported:
    - {setting: apiRateLimit, message: Call sluice.LimitAPICalls.}
    load:
      running: 4
      asyncInFlight: 10
      asyncOverdue: 1
      adaptiveReconciles: 4
      adaptiveAsync: 10
      waiting:
      - {reason: Budget, budget: buckets, count: 7}
  budgets:
  - policy: buckets
    scope: Process
    limits: {maxConcurrentReconciles: 50, maxInFlightAsync: 10, rateLimit: {count: 5}}
    running: 4
    asyncInFlight: 10
    waiting: 7
  clusterBudgets:
    request: 3
    acknowledged: "812"
    claims:
    - {budget: 9f2c4e1ab07d3355, resource: AsyncCalls, policy: buckets, state: Shared, limit: 100, wanted: 17, held: 10}
  abridged: true
status:
  allocator: x7k2m9q4w8r5t6zb
  request: 3
  revision: "812"
  shares:
  - {budget: 9f2c4e1ab07d3355, resource: AsyncCalls, amount: 10, limit: 100, reserved: 12, since: "2026-01-01T00:00:00Z"}
