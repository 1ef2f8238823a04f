# Keeps a mass deletion to two workers, so that the others stay free for creates and edits.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: buckets-deletions
spec:
  target:
    group: storage.example.com
    kind: Bucket
    objects:
      deleting: true
  maxConcurrentReconciles: 2
