package governed

import (
	"context"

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
	}

	current := &run[K]{Context: ctx, controller: c, key: key}
	returned := false
	defer func() {
		current.ended.Store(true)
		if !returned {
			queue.Finish(key, limiter.Result{Failed: true, Aborted: true})
		}
	}()
	result, err := c.spec.Options.Reconciler.Reconcile(current, key)
	returned = true

	if err == nil && result.IsZero() {
		return result, nil
	}
	if quiet := queue.Finish(key, resultOf(result, err)); quiet {
		log.FromContext(ctx).V(1).Info("Retrying quietly", "cause", err.Error())
		// Only Requeue gets a backoff from the controller without being logged and counted as an error.
		return reconcile.Result{Requeue: true, Priority: result.Priority}, nil
	}
	return result, err
}

func resultOf(result reconcile.Result, err error) limiter.Result {
	if err == nil {
		after := result.RequeueAfter > 0
		return limiter.Result{Requeue: result.Requeue && !after, RequeueAfter: after} //nolint:staticcheck // Reconcilers still return it.
	}
	return limiter.Result{Failed: true, Failure: failure.Classify(err)}
}
