package crossplane

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/pkg/sluice"
)

// An attempt is one run of the managed reconciler.
//
// That reconciler marks a create as pending, calls the service, and then writes the result. If the
// last write is lost, the resource is stuck until a person looks at it. So the reconciler gets a
// context of its own, and only the calls to the service end with the one that Sluice gave.
type attempt struct {
	// reconcile ends at reconcileTimeout, or when the manager stops.
	reconcile context.Context
	// connected is set once the reconciler uses a connector from NewConnector.
	connected atomic.Bool
	// detach keeps the end of reconcile from the reconciler's context. It is false if that has come.
	detach func() bool
	// refusal is the last Busy or Throttled error of a call, or nil.
	refusal error
}

type attemptKey struct{}

// startAttempt returns the context for the managed reconciler, and a function that ends it.
// Only the values of the second context are used.
func startAttempt(reconcile, values context.Context) (*attempt, context.Context, func()) {
	a := &attempt{reconcile: reconcile}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(values))
	a.detach = sync.OnceValue(context.AfterFunc(reconcile, func() {
		// A call that timed out has an error to show on the resource.
		cause := context.Cause(reconcile)
		if !a.connected.Load() || !errors.Is(cause, context.DeadlineExceeded) {
			cancel(cause)
		}
	}))
	end := func() {
		a.detach()
		cancel(nil)
	}
	return a, context.WithValue(ctx, attemptKey{}, a), end
}

// attemptOf returns one that never ends if the reconciler did not go through NewReconciler.
func attemptOf(ctx context.Context) *attempt {
	if a, ok := ctx.Value(attemptKey{}).(*attempt); ok {
		return a
	}
	return &attempt{reconcile: context.Background(), detach: func() bool { return true }}
}

// commit lets the rest of the attempt make a change and record it, whatever ends meanwhile.
// It fails if it is too late to start one.
func (a *attempt) commit() error {
	if !a.detach() {
		return context.Cause(a.reconcile)
	}
	return nil
}

// callContext returns the context for a call to the service. It lasts beyond the call, as ctx does,
// because a client may keep the one that it was connected with.
func (a *attempt) callContext(ctx context.Context) context.Context {
	call, cancel := context.WithCancelCause(ctx)
	if a.reconcile.Err() != nil {
		cancel(context.Cause(a.reconcile))
		return call
	}
	stop := context.AfterFunc(a.reconcile, func() { cancel(context.Cause(a.reconcile)) })
	context.AfterFunc(call, func() { stop() })

	deadline, ok := a.reconcile.Deadline()
	if !ok {
		return call
	}
	timed, release := context.WithDeadline(call, deadline)
	context.AfterFunc(call, release)
	return timed
}

// noteError hands a call's error past the managed reconciler, which returns only a requeue.
// It returns the error for the resource to show.
func (a *attempt) noteError(ctx context.Context, err error, classify Classifier) error {
	classified := err
	if classify != nil {
		classified = classify(err)
	}
	switch {
	case isRefusal(classified):
		a.refusal = classified
	case isRefusal(err):
		a.refusal = err
	default:
		sluice.CountAsFailed(ctx)
	}
	if cause := context.Cause(a.reconcile); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

func isRefusal(err error) bool {
	return sluice.IsBusy(err) || sluice.IsThrottled(err)
}
