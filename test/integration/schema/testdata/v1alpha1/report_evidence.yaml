apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata: {name: evidence, namespace: default}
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
      namespaces:
      - {name: shop, running: 14, waiting: 300, longestWaitMilliseconds: 46000}
      surge: {succeeded: 80, fastestMilliseconds: 500, slowestMilliseconds: 9900}
      recent:
        reconciles: {succeeded: 630, failed: 30, timedOut: 9, meanMilliseconds: 1600, spanMilliseconds: 30000}
        polls: {failed: 1, timedOut: 1, meanMilliseconds: 10000, spanMilliseconds: 30000}
        retries: {succeeded: 2, failed: 20, timedOut: 7, meanMilliseconds: 4000, spanMilliseconds: 30000}
        notReady: {succeeded: 40, failed: 1, timedOut: 1, meanMilliseconds: 900, spanMilliseconds: 30000}
        requeues: {count: 600, meanDelayMilliseconds: 60000}
        events: {count: 31, spanMilliseconds: 30000}
        apiRequests: {count: 390, unreached: 90, spanMilliseconds: 30000}
        async: {failed: 1, timedOut: 1, meanMilliseconds: 20000, spanMilliseconds: 40000}
      beforeChange:
        ageMilliseconds: 40000
        running: 8
        hung: 6
        recent:
          reconciles: {succeeded: 450, failed: 20, timedOut: 8, meanMilliseconds: 530, spanMilliseconds: 30000}
          polls: {failed: 1, timedOut: 1, meanMilliseconds: 10000, spanMilliseconds: 30000}
          retries: {succeeded: 3, failed: 12, timedOut: 6, meanMilliseconds: 5000, spanMilliseconds: 30000}
          notReady: {succeeded: 30, failed: 1, timedOut: 1, meanMilliseconds: 800, spanMilliseconds: 30000}
          requeues: {count: 400, meanDelayMilliseconds: 60000}
          events: {count: 29, spanMilliseconds: 30000}
          apiRequests: {count: 380, unreached: 80, spanMilliseconds: 30000}
          async: {failed: 1, timedOut: 1, meanMilliseconds: 19000, spanMilliseconds: 95000}
