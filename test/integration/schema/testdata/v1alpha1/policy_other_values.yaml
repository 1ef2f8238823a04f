apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: other-values
spec:
  target: {kind: "*"}
  priority: -1
  async: {whenFull: Park}
  backoff: {interruptedBy: AnyEvent}
  adaptive: {}
  tenancy: {by: Operator}
  budget: {scope: Tenant, maxInFlightAsync: 10000}
