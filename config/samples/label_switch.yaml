# A switch for whoever may label a bucket: it is paused until it loses this label or is deleted.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: paused-by-label
spec:
  target:
    group: storage.example.com
    kind: Bucket
    objects:
      selector:
        matchLabels: {example.com/paused: "true"}
      # Otherwise the last reconcile of a deleted bucket would wait for good, with no label left to remove.
      deleting: false
  paused: true
