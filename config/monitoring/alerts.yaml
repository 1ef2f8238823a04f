# A Prometheus rule file. With the Prometheus Operator, this is the spec of a PrometheusRule.
#
# A restart neither doubles an alert nor resets its clock. Each rule keeps only the labels that a restart
# cannot change, and last_over_time covers the minutes in which no pod answers.
groups:
- name: sluice
  rules:
  - alert: SluiceSaturated
    expr: >-
      max by (cluster, namespace, operator, controller)
      (last_over_time(sluice_waiting_keys{reason=~"Concurrency|AsyncSlot|Adaptive|RateLimit|RetryRate|APIRateLimit|Budget|Throttled"}[5m])) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.controller }} in {{ $labels.operator }} has had work waiting on a limit for 30 minutes."
      description: Run kubectl sluice top to see which limit binds. Raise it, or find out why the work is slow.

  # A pause with windows is planned, and ends by itself.
  - alert: SluicePaused
    expr: >-
      max by (cluster, namespace, operator, controller)
      (last_over_time(sluice_paused[5m]) unless last_over_time(sluice_pause_scheduled[5m]) == 1) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.controller }} in {{ $labels.operator }} has been paused for an hour."
      description: Some or all of its objects are not reconciled. Run kubectl sluice explain on the kind to find the policy.

  # A restart ends these calls, so this rule has no gap to cover.
  - alert: SluiceAsyncOverdue
    expr: max by (cluster, namespace, operator, controller) (sluice_async_overdue) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.controller }} in {{ $labels.operator }} has async calls that ignore their timeout."
      description: Each keeps its slot until it returns. Restart the operator to free them, and make the call honour its context.

  - alert: SluicePoliciesUnreadable
    expr: min by (cluster, namespace, operator) (last_over_time(sluice_policies_readable[5m])) == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.operator }} cannot read ConcurrencyPolicies."
      description: It runs on its last good limits, or its code's, and edits do not reach it. Run kubectl sluice doctor.

  - alert: SluicePoliciesSkipped
    expr: max by (cluster, namespace, operator) (last_over_time(sluice_policies_skipped[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.operator }} skips a ConcurrencyPolicy that it cannot use."
      description: Its ConcurrencyReport names the policy and the fix, under spec.skippedPolicies.
