apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata: {name: recent, namespace: default}
spec:
  operator: buckets
  role: Leader
  reportedAt: "2030-01-01T12:00:00Z"
  policyWatch: {state: Watching}
  controllers:
  - name: bucket
    version: v1
    kind: Bucket
    load:
      autoConcurrency: 32
      hung: 1
      hungAfterMilliseconds: 30000
      longestWaiting: {key: shop/logs, ageMilliseconds: 46000}
      longestRunning: {key: shop/images, ageMilliseconds: 95000}
      recent:
        reconciles: {succeeded: 630, failed: 3, meanMilliseconds: 1600, spanMilliseconds: 30000}
        polls: {succeeded: 600, failed: 1, meanMilliseconds: 1500, spanMilliseconds: 30000}
        async: {succeeded: 4, failed: 1, meanMilliseconds: 20000, spanMilliseconds: 40000}
        apiRequests: {count: 633, waitedMilliseconds: 690000, spanMilliseconds: 30000, adjustable: true}
      beforeChange:
        ageMilliseconds: 40000
        limits: {maxConcurrentReconciles: 8}
        running: 8
        asyncInFlight: 2
        recent:
          reconciles: {succeeded: 450, failed: 2, meanMilliseconds: 530, spanMilliseconds: 30000}
          polls: {succeeded: 440, failed: 1, meanMilliseconds: 520, spanMilliseconds: 30000}
          async: {succeeded: 5, failed: 1, meanMilliseconds: 19000, spanMilliseconds: 95000}
          apiRequests: {count: 452, waitedMilliseconds: 12, spanMilliseconds: 30000, adjustable: true}
