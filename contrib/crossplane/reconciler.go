package crossplane

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/pkg/sluice"
)

// NewReconciler takes the place of ratelimiter.NewReconciler in a controller built by
// [NewControllerManagedBy]. It returns the Busy and Throttled errors that [NewConnector] saw, which
// the managed reconciler would turn into a plain requeue.
//
// No policy holds back or cancels the writes that record a call: apiRateLimit holds a reconcile
// before it begins, and reconcileTimeout ends the calls to the service.
//
// A limiter from ratelimiter.NewGlobal is not consulted, because the builder has made it a budget.
// One that no budget can express stays in force as it is, out of the reach of policies.
func NewReconciler(name string, r reconcile.Reconciler, global ratelimiter.RateLimiter) reconcile.Reconciler {
	if global != nil && rateOf(global) == nil {
		r = ratelimiter.NewReconciler(name, r, global)
	}
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		reserved, err := reserveAPICalls(ctx)
		if err != nil {
			// Nothing has been tried, so nothing has failed.
			return reconcile.Result{}, sluice.Busy(fmt.Errorf("waiting for apiRateLimit: %w", err))
		}
		attempt, ctx, end := startAttempt(ctx, reserved)
		defer end()

		result, err := r.Reconcile(ctx, request)
		switch {
		case sluice.IsThrottled(attempt.refusal):
			return reconcile.Result{}, errors.Join(attempt.refusal, err)
		case attempt.refusal != nil && err == nil: // Busy would silence the other error.
			return reconcile.Result{}, attempt.refusal
		default:
			return result, err
		}
	})
}

// reserveAPICalls waits for apiRateLimit before the managed reconciler starts its own timeout. The
// wait may use half of reconcileTimeout, so that no call starts only to be cut short.
func reserveAPICalls(ctx context.Context) (context.Context, error) {
	if deadline, ok := ctx.Deadline(); ok {
		half, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
		return sluice.ReserveAPICalls(half)
	}
	return sluice.ReserveAPICalls(ctx)
}
