rule_files: [../../../../config/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
- name: saturated only after half an hour on a limit, even as the reason and the pod change
  interval: 1m
  input_series:
  - {series: 'sluice_waiting_keys{operator="o", controller="behind", reason="Concurrency", pod="a"}', values: 9x14 0x30}
  - {series: 'sluice_waiting_keys{operator="o", controller="behind", reason="Budget", pod="b"}', values: 0x14 9x20 0x10}
  - {series: 'sluice_waiting_keys{operator="o", controller="caught-up", reason="Concurrency"}', values: 9x20 0 9x20}
  - {series: 'sluice_waiting_keys{operator="o", controller="polling", reason="Scheduled"}', values: 9x45}
  alert_rule_test:
  - {eval_time: 29m, alertname: SluiceSaturated}
  - eval_time: 31m
    alertname: SluiceSaturated
    exp_alerts:
    - exp_labels: {operator: o, controller: behind, severity: warning}
      exp_annotations:
        summary: behind in o has had work waiting on a limit for 30 minutes.
        description: Run kubectl sluice top to see which limit binds. Raise it, or find out why the work is slow.
  - {eval_time: 40m, alertname: SluiceSaturated}

- name: paused for an hour, once for two replicas
  interval: 1m
  input_series:
  - {series: 'sluice_paused{operator="o", controller="c", instance="a"}', values: 1x65 0x5}
  - {series: 'sluice_paused{operator="o", controller="c", instance="b"}', values: 1x65 0x5}
  - {series: 'sluice_paused{operator="o", controller="working", instance="a"}', values: 0x70}
  alert_rule_test:
  - {eval_time: 59m, alertname: SluicePaused}
  - eval_time: 61m
    alertname: SluicePaused
    exp_alerts:
    - exp_labels: {operator: o, controller: c, severity: warning}
      exp_annotations:
        summary: c in o has been paused for an hour.
        description: Some or all of its objects are not reconciled. Run kubectl sluice explain on the kind to find the policy.
  - {eval_time: 68m, alertname: SluicePaused}

- name: an overdue call, but not one that returns a little late
  interval: 1m
  input_series:
  - {series: 'sluice_async_overdue{operator="o", controller="hung"}', values: 1x15}
  - {series: 'sluice_async_overdue{operator="o", controller="late"}', values: 1x3 0x12}
  alert_rule_test:
  - {eval_time: 9m, alertname: SluiceAsyncOverdue}
  - eval_time: 11m
    alertname: SluiceAsyncOverdue
    exp_alerts:
    - exp_labels: {operator: o, controller: hung, severity: warning}
      exp_annotations:
        summary: hung in o has async calls that ignore their timeout.
        description: Each keeps its slot until it returns. Restart the operator to free them, and make the call honour its context.

- name: policies that any one replica cannot read or use
  interval: 1m
  input_series:
  - {series: 'sluice_policies_readable{operator="o", instance="a"}', values: 0x15}
  - {series: 'sluice_policies_readable{operator="o", instance="b"}', values: 1x15}
  - {series: 'sluice_policies_readable{operator="starting", instance="c"}', values: 0 1x14}
  - {series: 'sluice_policies_skipped{operator="o", instance="a"}', values: 0x15}
  - {series: 'sluice_policies_skipped{operator="o", instance="b"}', values: 2x15}
  - {series: 'sluice_policies_skipped{operator="starting", instance="c"}', values: 0x15}
  alert_rule_test:
  - {eval_time: 9m, alertname: SluicePoliciesUnreadable}
  - {eval_time: 9m, alertname: SluicePoliciesSkipped}
  - eval_time: 11m
    alertname: SluicePoliciesUnreadable
    exp_alerts:
    - exp_labels: {operator: o, severity: warning}
      exp_annotations:
        summary: o cannot read ConcurrencyPolicies.
        description: It runs on its last good limits, or its code's, and edits do not reach it. Run kubectl sluice doctor.
  - eval_time: 11m
    alertname: SluicePoliciesSkipped
    exp_alerts:
    - exp_labels: {operator: o, severity: warning}
      exp_annotations:
        summary: o skips a ConcurrencyPolicy that it cannot use.
        description: Its ConcurrencyReport names the policy and the fix, under spec.skippedPolicies.

- name: clocks that run on through a restart, with two minutes of silence and new labels from the scrape
  interval: 1m
  input_series:
  - series: 'sluice_waiting_keys{operator="o", controller="c", reason="Concurrency", namespace="n", pod="a", node="one", pod_template_hash="1", job="rev-1"}'
    values: 9x5 stale
  - series: 'sluice_waiting_keys{operator="o", controller="c", reason="Concurrency", namespace="n", pod="b", node="two", pod_template_hash="2", job="rev-2"}'
    values: _x8 9x60
  - series: 'sluice_paused{operator="o", controller="c", namespace="n", pod="a", node="one", pod_template_hash="1", job="rev-1"}'
    values: 1x5 stale
  - series: 'sluice_paused{operator="o", controller="c", namespace="n", pod="b", node="two", pod_template_hash="2", job="rev-2"}'
    values: _x8 1x60
  - series: 'sluice_policies_readable{operator="o", namespace="n", pod="a", node="one", pod_template_hash="1", job="rev-1"}'
    values: 0x5 stale
  - series: 'sluice_policies_readable{operator="o", namespace="n", pod="b", node="two", pod_template_hash="2", job="rev-2"}'
    values: _x8 0x60
  - series: 'sluice_policies_skipped{operator="o", namespace="n", pod="a", node="one", pod_template_hash="1", job="rev-1"}'
    values: 1x5 stale
  - series: 'sluice_policies_skipped{operator="o", namespace="n", pod="b", node="two", pod_template_hash="2", job="rev-2"}'
    values: _x8 1x60
  promql_expr_test:
  - eval_time: 11m
    expr: ALERTS{alertstate="firing"}
    exp_samples:
    - {value: 1, labels: 'ALERTS{alertname="SluicePoliciesUnreadable", alertstate="firing", namespace="n", operator="o", severity="warning"}'}
    - {value: 1, labels: 'ALERTS{alertname="SluicePoliciesSkipped", alertstate="firing", namespace="n", operator="o", severity="warning"}'}
  - eval_time: 31m
    expr: count(ALERTS{alertname="SluiceSaturated", alertstate="firing"})
    exp_samples: [{value: 1}]
  - eval_time: 61m
    expr: count(ALERTS{alertname="SluicePaused", alertstate="firing"})
    exp_samples: [{value: 1}]

- name: saturated on the rate of retries too
  interval: 1m
  input_series:
  - {series: 'sluice_waiting_keys{operator="o", controller="c", reason="RetryRate"}', values: 9x45}
  alert_rule_test:
  - eval_time: 31m
    alertname: SluiceSaturated
    exp_alerts:
    - exp_labels: {operator: o, controller: c, severity: warning}
      exp_annotations:
        summary: c in o has had work waiting on a limit for 30 minutes.
        description: Run kubectl sluice top to see which limit binds. Raise it, or find out why the work is slow.

- name: a planned freeze, and a pause that outlasts one
  interval: 1m
  input_series:
  - {series: 'sluice_paused{operator="o", controller="planned"}', values: 1x200}
  - {series: 'sluice_pause_scheduled{operator="o", controller="planned"}', values: 1x200}
  - {series: 'sluice_paused{operator="o", controller="c"}', values: 1x200}
  - {series: 'sluice_pause_scheduled{operator="o", controller="c"}', values: 1x99 0x100}
  alert_rule_test:
  - {eval_time: 159m, alertname: SluicePaused}
  - eval_time: 161m
    alertname: SluicePaused
    exp_alerts:
    - exp_labels: {operator: o, controller: c, severity: warning}
      exp_annotations:
        summary: c in o has been paused for an hour.
        description: Some or all of its objects are not reconciled. Run kubectl sluice explain on the kind to find the policy.
