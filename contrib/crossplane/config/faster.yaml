# What --max-reconcile-rate=50 gives a provider with two scopes, without a restart. The three limits
# go together: if one stays low, raising the others gains nothing.
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata:
  name: provider-example-faster
spec:
  target: {group: "*", kind: "*", operator: provider-example}
  budget:
    rateLimit: {count: 100, burst: 1000} # Reconciles a second, over all kinds of both scopes.
  maxConcurrentReconciles: 50 # For each kind.
  apiRateLimit: {count: 250, burst: 500} # Requests a second to the API server, for each kind.
