# A switch for whoever may label a bucket: it is paused for as long as it has this label.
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
  paused: true
