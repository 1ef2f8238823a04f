package governed

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/host/failure"
	"github.com/sluice/sluice/internal/limiter"
)

// Reconcile runs the caller's reconciler, and tells the queue how that ended.
func (c *Controller[K]) Reconcile(ctx context.Context, key K) (reconcile.Result, error) {
	queue := c.queue.Load()
	if queue == nil {
		if c.spec.Assembled {
			// Someone calls the built controller's Reconcile directly.
			return c.spec.Options.Reconciler.Reconcile(ctx, key)
		}
		c.agent.Fail(errOptionsUnused)
		return reconcile.Result{}, errOptionsUnused
	}
	if !c.reconciled.Load() {
		c.reconciled.Store(true)
		c.pool.Inherit(ctx)
	}
	c.checkKey(key)

	current := &run[K]{Context: ctx, controller: c, key: key}
	returned := false
	defer func() {
		if !returned {
			current.end()
			queue.Finish(key, limiter.Result{Failed: true, Aborted: true})
		}
	}()
	result, err := c.spec.Options.Reconciler.Reconcile(current, key)
	returned = true
	timedOut := current.end()
	if timedOut {
		err = retriedTimeout(err)
	}

	if err == nil && result.IsZero() {
		return result, nil
	}
	ended := resultOf(result, err)
	ended.TimedOut = timedOut
	if quiet := queue.Finish(key, ended); quiet {
		log.FromContext(ctx).V(1).Info("Retrying quietly", "cause", err.Error())
		// Only Requeue gets a backoff from the controller without being logged and counted as an error.
		return reconcile.Result{Requeue: true, Priority: result.Priority}, nil
	}
	return result, err
}

// retriedTimeout makes sure that a reconcile which was cut short is retried, whatever it returned.
func retriedTimeout(err error) error {
	switch {
	case err == nil:
		return errTimedOut
	case errors.Is(err, reconcile.TerminalError(nil)):
		return fmt.Errorf("%w: %s", errTimedOut, err.Error())
	default:
		return err
	}
}

func resultOf(result reconcile.Result, err error) limiter.Result {
	if err != nil {
		return limiter.Result{Failed: true, Failure: failure.Classify(err)}
	}
	return limiter.Result{
		Requeue:      result.Requeue && result.RequeueAfter <= 0, //nolint:staticcheck // Reconcilers still return it.
		RequeueAfter: result.RequeueAfter,
		HasPriority:  result.Priority != nil,
	}
}
