package sluice

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/host/failure"
	"github.com/sluice/sluice/internal/host/governed"
)

// Busy marks an error, from Reconcile or an async call, as one that is expected to pass. It is
// retried with backoff, but for the first backoff.quietRetries times in a row (20 by default) it
// is not logged, counted or shown as an error. It works without a policy.
//
// The result has the message of err and wraps it, and may itself be wrapped. It is never nil.
func Busy(err error) error {
	return failure.Busy(err)
}

// Throttled marks an error, from Reconcile or an async call, as a service's request to slow down.
// Nothing of the key's tenant, or without tenancy of its controller, starts for retryAfter, up to
// backoff.maxRetryAfter, which is an hour by default. With no positive time it is an ordinary backoff.
// It works without a policy, and under adaptive it also lowers the limits.
//
// The result has the message of err and wraps it, and may itself be wrapped. It is never nil.
func Throttled(err error, retryAfter time.Duration) error {
	return failure.Throttled(err, retryAfter)
}

// IsBusy reports whether the error, or one that it wraps, comes from [Busy].
func IsBusy(err error) bool {
	return failure.IsBusy(err)
}

// IsThrottled reports whether the error, or one that it wraps, comes from [Throttled].
func IsThrottled(err error) bool {
	return failure.IsThrottled(err)
}

// CountAsFailed is for a reconciler that handles an error itself, and returns a requeue in its place.
// Sluice would take that for a success, so an outage would look like good throughput. After this
// call, the reconcile counts as failed in reports, and for autoConcurrency and adaptive. Its
// RequeueAfter is a retry: backoff.retryRate counts it, and polling leaves it alone.
//
// Nothing is logged, and the key is retried only as the reconciler's result says. Outside a governed
// reconcile, which includes the async calls that it has started, CountAsFailed does nothing.
func CountAsFailed(ctx context.Context) {
	if run := governed.RunOf(ctx); run != nil {
		run.CountAsFailed()
	}
}
