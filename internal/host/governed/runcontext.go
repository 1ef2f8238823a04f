package governed

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/host/apimeter"
)

// These methods make a run the context of its reconcile. It comes under reconcileTimeout only once
// the reconciler looks at it, so that a reconcile which never does pays nothing.

func (r *run[K]) Done() <-chan struct{} {
	if c := r.ensureCancellable(); c != nil {
		return c.done
	}
	return r.Context.Done()
}

func (r *run[K]) Deadline() (time.Time, bool) {
	deadline, has := r.Context.Deadline()
	if c := r.cancellableIfNeeded(); c != nil {
		if own := r.controller.timeouts.promiseDeadline(c); !own.IsZero() && (!has || own.Before(deadline)) {
			return own, true
		}
	}
	return deadline, has
}

func (r *run[K]) Err() error {
	c := r.cancellableIfNeeded()
	err := r.Context.Err()
	if c != nil && c.timedOut() {
		err = context.DeadlineExceeded
	}
	if c != nil && err != nil {
		// Done must be closed by the time that there is an error.
		r.controller.timeouts.channels.close(c.done)
	}
	return err
}

func (r *run[K]) Value(key any) any {
	switch key.(type) {
	case runKey:
		return r
	case apimeter.Key:
		return r.controller.apiMeter
	}
	value := r.Context.Value(key)
	// This is how the context package finds the cause of an end.
	if _, isContext := value.(context.Context); isContext {
		if c := r.cancellableIfNeeded(); c != nil && c.timedOut() && c.expired.Value(key) != nil {
			return c.expired
		}
	}
	return value
}

// AfterFunc spares the context package a goroutine for each context that is derived from this one.
func (r *run[K]) AfterFunc(f func()) (stop func() bool) {
	c := r.ensureCancellable()
	if c == nil {
		return context.AfterFunc(r.Context, f)
	}
	either, cancel := context.WithCancel(r.Context)
	stopExpiry := context.AfterFunc(c.expired, cancel)
	stopCall := context.AfterFunc(either, f)
	return func() bool {
		defer cancel()
		stopExpiry()
		return stopCall()
	}
}

// cancellableIfNeeded is ensureCancellable for a caller that does not wait, and so can do without
// while no timeout is set.
func (r *run[K]) cancellableIfNeeded() *cancellable {
	if r.controller.timeouts.isSet() {
		return r.ensureCancellable()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cancellable
}

// ensureCancellable returns nil if the reconcile or its parent context ended before the first call.
func (r *run[K]) ensureCancellable() *cancellable {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancellable == nil && !r.ended && r.Context.Err() == nil {
		r.cancellable = r.controller.timeouts.track(r.Context, r)
	}
	return r.cancellable
}

func (r *run[K]) startedAt() (time.Time, bool) {
	return r.controller.queue.Load().RunningSince(r.key)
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
