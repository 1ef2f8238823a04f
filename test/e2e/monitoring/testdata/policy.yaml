apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata: {name: buckets}
spec:
  target: {group: storage.example.com, kind: Bucket}
  maxConcurrentReconciles: 4
  maxInFlightAsync: 8
  budget: {maxInFlightAsync: 1}
