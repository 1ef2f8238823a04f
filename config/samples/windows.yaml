# Freezes buckets from Friday evening to Monday morning, and for two weeks at the end of the year.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: buckets-freezes
spec:
  target:
    group: storage.example.com
    kind: Bucket
    windows:
    - schedule: "0 18 * * FRI"
      duration: 62h
      timeZone: Europe/Berlin
    - start: "2030-12-20T00:00:00Z"
      duration: 336h
  paused: true
