apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata: {name: watched-kinds, namespace: default}
spec:
  operator: buckets
  role: Leader
  reportedAt: "2026-01-02T03:04:05Z"
  policyWatch: {state: Watching}
  controllers:
    - name: summary
      version: ""
      kind: ""
      watchedKinds:
        - {group: storage.example.com, version: v1, kind: Bucket}
        - {version: v1, kind: Secret}
