# Teams take turns, and each has one quota over all the kinds of the matching groups.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: team-budget
spec:
  target:
    group: "*.example.com"
    kind: "*"
  tenancy:
    by: Label
    label: example.com/team
  budget:
    scope: Tenant
    maxConcurrentReconciles: 4
    maxInFlightAsync: 10
    rateLimit:
      count: 300
      per: 1m
      burst: 20
    # One team needs more. It keeps whichever of the limits above it does not replace.
    exceptions:
    - tenant: shop
      maxConcurrentReconciles: 6
      maxInFlightAsync: 30
      rateLimit: {count: 900, per: 1m, burst: 60}
