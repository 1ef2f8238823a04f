apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: polls-and-timeouts
spec:
  target: {group: apps, kind: Deployment}
  autoConcurrency: {min: 2, max: 64}
  reconcileTimeout: 2m
  polling: {interval: 10m, jitterPercent: 10, threshold: 10s}
  backoff:
    retryRate: {count: 10, per: 1s, burst: 100}
    maxRetryAfter: 10m
