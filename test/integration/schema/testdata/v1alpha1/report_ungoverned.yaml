apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata: {name: ungoverned, namespace: default}
spec:
  operator: buckets
  role: Leader
  reportedAt: "2026-01-02T03:04:05Z"
  policyWatch: {state: Watching}
  controllers:
    - {name: timer, version: "", kind: ""}
  ungoverned:
    - name: mirror
      message: "it has a NewQueue of its own: remove that option, and set RateLimiter or UsePriorityQueue instead"
