apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: every-unset
spec:
  target: {group: "*", kind: "*"}
  unset:
  - paused
  - maxConcurrentReconciles
  - maxInFlightAsync
  - async.timeout
  - async.whenFull
  - backoff.baseDelay
  - backoff.maxDelay
  - backoff.jitterPercent
  - backoff.quietRetries
  - backoff.quietConflicts
  - backoff.interruptedBy
  - debounce
  - minInterval
  - rateLimit
  - apiRateLimit
  - adaptive
  - tenancy
  - budget
