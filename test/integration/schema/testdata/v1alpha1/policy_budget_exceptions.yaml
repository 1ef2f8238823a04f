apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: budget-exceptions
spec:
  target: {group: storage.example.com, kind: Bucket}
  budget:
    scope: Tenant
    maxConcurrentReconciles: 2
    exceptions:
    - {tenant: shop, maxConcurrentReconciles: 6}
    - tenant: "account:1234/eu"
      maxInFlightAsync: 10000
      rateLimit: {count: 100, per: 1h30m, burst: 5}
