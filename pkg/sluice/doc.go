// Package sluice lets a ConcurrencyPolicy set how hard a controller works, while it runs.
//
// Make the manager with [NewManager] in place of controller-runtime's function of that name, and
// give your operator these rules:
//
//	// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencypolicies,verbs=list;watch
//	// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencyreports,verbs=create;patch;delete;list;watch
//
// [NewControllerManagedBy] and [Govern] govern one controller on any manager. They also reach one
// that has a key type of its own, and Govern one that is never added to the manager.
//
// Without a policy, a controller behaves as a stock one does. A missing CRD or rule, a bad policy
// or an outage leaves it on the last good limits, or else on those in its code. A limit only ever
// postpones a key: it never loses it, cancels running work or counts as a failure.
//
// [Async] and [TryAcquire] put work that outlives Reconcile under a limit of its own. [Busy] and
// [Throttled] are errors that tell Sluice to try again later.
package sluice
