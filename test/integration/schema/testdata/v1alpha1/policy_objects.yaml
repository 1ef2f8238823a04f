apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: objects
spec:
  target:
    group: apps
    kind: Deployment
    operatorNamespace: team-a-system
    objects:
      namespaces: [shop]
      names: [checkout]
      selector:
        matchLabels: {tier: batch}
        matchExpressions:
        - {key: example.com/stage, operator: NotIn, values: [canary]}
  paused: true
