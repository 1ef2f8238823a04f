apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata: {name: unsupported-policy, namespace: default}
spec:
  operator: buckets
  role: Leader
  reportedAt: "2026-01-02T03:04:05Z"
  policyWatch: {state: Watching}
  controllers:
    - name: bucket
      group: storage.example.com
      version: v1
      kind: Bucket
      unsupported:
        - {setting: tenancy, policy: accounts, message: the operator must name its tenants with sluice.WithTenant}
