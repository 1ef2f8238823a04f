package crossplane

import (
	"context"
	"errors"

	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/pkg/sluice"
)

// NewReconciler takes the place of ratelimiter.NewReconciler in a controller built by
// [NewControllerManagedBy]. It returns the Busy and Throttled errors that [NewConnector] saw, which
// the managed reconciler would turn into a plain requeue.
//
// A limiter from ratelimiter.NewGlobal is not consulted, because the builder has made it a budget.
// One that no budget can express stays in force as it is, out of the reach of policies.
func NewReconciler(name string, r reconcile.Reconciler, global ratelimiter.RateLimiter) reconcile.Reconciler {
	if global != nil && rateOf(global) == nil {
		r = ratelimiter.NewReconciler(name, r, global)
	}
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		var refusal error
		result, err := r.Reconcile(context.WithValue(ctx, refusalKey{}, &refusal), request)
		switch {
		case sluice.IsThrottled(refusal):
			return reconcile.Result{}, errors.Join(refusal, err)
		case refusal != nil && err == nil: // Busy would silence the other error.
			return reconcile.Result{}, refusal
		default:
			return result, err
		}
	})
}

// refusalKey finds a reconcile's *error, which holds a Busy or Throttled error or nil.
type refusalKey struct{}

// noteError hands an error past the managed reconciler, which returns only a requeue.
func noteError(ctx context.Context, err error, classify Classifier) {
	if classify != nil {
		if classified := classify(err); isRefusal(classified) {
			err = classified
		}
	}
	if !isRefusal(err) {
		sluice.CountAsFailed(ctx)
		return
	}
	if refusal, ok := ctx.Value(refusalKey{}).(*error); ok {
		*refusal = err
	}
}

func isRefusal(err error) bool {
	return sluice.IsBusy(err) || sluice.IsThrottled(err)
}
