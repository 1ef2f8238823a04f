# Lets Sluice find the concurrency that gets the most done.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: buckets-auto-concurrency
spec:
  target: {group: storage.example.com, kind: Bucket}
  autoConcurrency: {min: 2, max: 64}
