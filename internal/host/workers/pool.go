// Package workers adds workers to a controller that has already started.
//
// A controller starts its workers once. More join as unmanaged controllers with the same name,
// reconciler and queue, so their logs, reconcile IDs, timeouts and metrics are controller-runtime's own.
package workers

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/limiter"
)

// Pool runs the batches of workers that one queue adds.
type Pool[K comparable] struct {
	name    string
	options controller.TypedOptions[K]

	// base has the values of the workers' contexts, once inherited is closed.
	base      context.Context
	inherited chan struct{}
	inherit   sync.Once

	batches sync.WaitGroup
	// life ends when the controller stops.
	life context.Context
	stop context.CancelFunc
}

// NewPool returns a pool for the named controller. The options need a Reconciler and a LogConstructor.
func NewPool[K comparable](name string, options controller.TypedOptions[K]) *Pool[K] {
	logFor := options.LogConstructor
	options.LogConstructor = func(key *K) logr.Logger {
		if key == nil {
			// "Starting Controller" and the like would mislead: the controller runs on.
			return logr.Discard()
		}
		return logFor(key)
	}
	options.SkipNameValidation = ptr.To(true)
	life, stop := context.WithCancel(context.Background())
	// With a timeout, a context ends with its reconcile anyway.
	if inner := options.Reconciler; options.ReconciliationTimeout <= 0 {
		options.Reconciler = reconcile.TypedFunc[K](func(ctx context.Context, key K) (reconcile.Result, error) {
			return inner.Reconcile(&controllerContext{Context: life, values: ctx}, key)
		})
	}
	return &Pool[K]{name: name, options: options, inherited: make(chan struct{}), life: life, stop: stop}
}

// Inherit takes the values of the workers' contexts from the controller's first reconcile. That is
// the only way to those of the context that the controller was started with. No batch starts before.
func (p *Pool[K]) Inherit(ctx context.Context) {
	p.inherit.Do(func() {
		p.base = context.WithoutCancel(ctx)
		close(p.inherited)
	})
}

// controllerContext is a reconcile's context that ends with the controller, as a stock one does, and not
// with the batch. Goroutines and watches that a reconcile starts count on that.
type controllerContext struct {
	context.Context
	values context.Context
}

func (l *controllerContext) Value(key any) any {
	// The only value here is how the context package finds what to hang a derived context on.
	if value := l.Context.Value(key); value != nil {
		return value
	}
	return l.values.Value(key)
}

// Grow starts a batch and returns at once. It must not be called after the queue has shut down.
func (p *Pool[K]) Grow(batch *limiter.WorkerBatch[K]) {
	p.batches.Go(func() {
		if err := p.run(batch); err != nil {
			p.options.Logger.Error(err, "Cannot add workers", "controller", p.name)
		}
	})
}

func (p *Pool[K]) run(batch *limiter.WorkerBatch[K]) error {
	select {
	case <-p.inherited:
	case <-p.life.Done():
		return nil
	}
	options := p.options
	options.MaxConcurrentReconciles = batch.Size
	options.NewQueue = func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
		return batchQueue[K]{batch}
	}
	joined, err := controller.NewTypedUnmanaged(p.name, options)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(p.base)
	defer cancel()
	go func() {
		select {
		case <-batch.Gone():
		case <-p.life.Done():
		case <-ctx.Done():
		}
		cancel()
	}()
	return joined.Start(ctx)
}

// Stop cancels the contexts of the running reconciles, as a stopping controller does, and waits for
// them. It is called once, after the queue has shut down.
func (p *Pool[K]) Stop() {
	p.stop()
	p.batches.Wait()
}
