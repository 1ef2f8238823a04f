apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: windows
spec:
  target:
    group: storage.example.com
    kind: Bucket
    windows:
    - {schedule: "0 18 * * FRI", duration: 62h, timeZone: Europe/Berlin}
    - {start: "2027-12-20T00:00:00Z", duration: 744h}
  paused: true
status:
  nextOpening: "2027-01-01T17:00:00Z"
  nextClosing: "2027-01-04T07:00:00Z"
