# Slows and spreads polls, cancels reconciles that hang, and keeps a mass failure from flooding the cloud.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: buckets-polling
spec:
  target: {group: storage.example.com, kind: Bucket}
  polling: {interval: 10m, jitterPercent: 10, threshold: 10s}
  reconcileTimeout: 2m
  backoff:
    retryRate: {count: 10, per: 1s, burst: 100}
    maxRetryAfter: 10m
