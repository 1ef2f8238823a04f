package governed

import (
	"context"

	"github.com/sluice/sluice/internal/host/apimeter"
)

// These methods make a run the context of its reconcile. It takes on a timeout only once the
// reconciler looks at it, so that a reconcile which never waits pays nothing.
//
// Deadline stays the parent's. The timeout can be raised or lifted, and a derived context that had
// counted on it would then have lost its own.

func (r *run[K]) Done() <-chan struct{} {
	if c := r.ensureCancellable(); c != nil {
		return c.Done()
	}
	return r.Context.Done()
}

func (r *run[K]) Err() error {
	switch c := r.ensureCancellable(); {
	case c == nil:
		return r.Context.Err()
	case c.timedOut():
		return context.DeadlineExceeded
	default:
		return c.Err()
	}
}

func (r *run[K]) Value(key any) any {
	switch key.(type) {
	case runKey:
		return r
	case apimeter.Key:
		return r.controller.apiMeter
	}
	value := r.Context.Value(key)
	// This is how the context package finds what to hang a derived context on, and the cause of an end.
	if _, isContext := value.(context.Context); isContext {
		if c := r.ensureCancellable(); c != nil && c.Value(key) == c.Context {
			return c.Context
		}
	}
	return value
}

// ensureCancellable returns nil if the reconcile ended before anyone looked at its context.
func (r *run[K]) ensureCancellable() *cancellable {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancellable == nil && !r.ended {
		if startedAt, running := r.controller.queue.Load().RunningSince(r.key); running {
			r.cancellable = r.controller.timeouts.acquire(r.Context, startedAt)
		}
	}
	return r.cancellable
}

func (r *run[K]) underWay() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.ended
}

// end reports whether reconcileTimeout has cancelled the context.
func (r *run[K]) end() (timedOut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	return r.cancellable != nil && r.controller.timeouts.release(r.cancellable)
}
