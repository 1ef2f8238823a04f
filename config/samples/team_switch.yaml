# A switch for the team that may patch this policy. Install config/teams first, which keeps the team to
# paused and expiresAt. The negative priority lets any ordinary pause beat the team's paused: false.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: shop-switch
spec:
  target:
    group: storage.example.com
    kind: Bucket
    objects:
      namespaces: [shop]
  priority: -100
  paused: false
