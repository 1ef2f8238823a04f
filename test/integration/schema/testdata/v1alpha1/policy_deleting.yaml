apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: deleting
spec:
  target:
    group: storage.example.com
    kind: Bucket
    objects: {deleting: false}
  paused: true
