# Lets two large buckets of one namespace run one at a time, in one installation of the operator.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: buckets-large
spec:
  target:
    group: storage.example.com
    kind: Bucket
    operatorNamespace: buckets-system
    objects:
      namespaces: [analytics]
      names: [events, backups]
      selector:
        matchLabels: {size: large}
        matchExpressions:
        - {key: stage, operator: NotIn, values: [canary]}
  maxConcurrentReconciles: 1
