package sluice

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	errRunnerDraining = errors.New("the shared runner is being replaced")
	errRunnerShutDown = errors.New("the shared runner has been shut down")
)

// SharedRunner leases an expensive helper to many calls and replaces it now and then, as a
// Terraform provider process that leaks memory needs. Set its fields before the first lease, and
// do not copy it afterwards.
type SharedRunner[T any] struct {
	// Open makes a runner, on first use and to replace one. If it fails, the next lease tries again.
	// Its context is that of one caller, and must not bound the runner's life.
	Open func(context.Context) (T, error)
	// Close ends a runner, exactly once, after its last lease. Its error is logged. It may be nil.
	Close func(T) error
	// MaxUses is the number of leases after which a runner drains. Zero means never.
	MaxUses int
	// MaxDraining is how many runners may drain beside a fresh one, which trades memory for
	// waiting. With zero, callers are refused until the old runner has closed.
	MaxDraining int

	// mu guards the fields below, and those of each instance. It is not held during Open or Close.
	mu sync.Mutex
	// current takes new leases. It is nil if there is none yet, or the last one is draining.
	current  *runnerInstance[T]
	draining int
	opening  bool
	shutDown bool
	// changed, if not nil, is closed when an Open or a Close ends.
	changed chan struct{}
}

// runnerInstance is one runner that has been opened. uses counts all its leases, and leases those still held.
type runnerInstance[T any] struct {
	value        T
	log          logr.Logger
	uses, leases int
}

// Lease returns a runner, and a function to call when done with it, which is safe to call twice.
// It waits while another caller opens one. While too many drain it returns a [Busy] error, which
// Reconcile or an async call should return, so as to be retried quietly.
func (r *SharedRunner[T]) Lease(ctx context.Context) (runner T, release func(), err error) {
	if r.Open == nil {
		return runner, nil, errors.New("sluice.SharedRunner: Open is nil; set it to a function that makes the runner")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.current == nil || r.shutDown {
		switch {
		case r.shutDown:
			err = errRunnerShutDown
		case r.opening:
			err = r.awaitChangeLocked(ctx)
		case r.draining > max(r.MaxDraining, 0):
			err = Busy(errRunnerDraining)
		default:
			err = r.openLocked(ctx)
		}
		if err != nil {
			return runner, nil, err
		}
	}

	instance := r.current
	instance.leases++
	instance.uses++
	if instance.uses == r.MaxUses {
		r.current = nil
		r.draining++
	}
	return instance.value, sync.OnceFunc(func() { r.release(instance) }), nil
}

// Shutdown refuses further leases, and waits until every runner has closed or the context is done.
// A runner that is still leased then closes when it is released.
func (r *SharedRunner[T]) Shutdown(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shutDown = true
	r.retireLocked()
	for r.opening || r.draining > 0 {
		if err := r.awaitChangeLocked(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *SharedRunner[T]) release(instance *runnerInstance[T]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	instance.leases--
	if instance.leases == 0 && instance != r.current {
		r.closeLocked(instance)
	}
}

func (r *SharedRunner[T]) retireLocked() {
	if instance := r.current; instance != nil {
		r.current = nil
		r.draining++
		if instance.leases == 0 {
			r.closeLocked(instance)
		}
	}
}

func (r *SharedRunner[T]) openLocked(ctx context.Context) (err error) {
	r.opening = true
	defer func() {
		r.opening = false
		r.announceLocked()
	}()
	instance := &runnerInstance[T]{log: log.FromContext(ctx)}
	r.unlocked(func() { instance.value, err = r.Open(ctx) })
	if err != nil {
		return fmt.Errorf("opening the shared runner: %w", err)
	}
	r.current = instance
	if r.shutDown {
		r.retireLocked()
	}
	return nil
}

func (r *SharedRunner[T]) closeLocked(instance *runnerInstance[T]) {
	defer func() {
		r.draining--
		r.announceLocked()
	}()
	if r.Close == nil {
		return
	}
	r.unlocked(func() {
		if err := r.Close(instance.value); err != nil {
			instance.log.Error(err, "Cannot close a shared runner")
		}
	})
}

func (r *SharedRunner[T]) awaitChangeLocked(ctx context.Context) (err error) {
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	changed := r.changed
	r.unlocked(func() {
		select {
		case <-changed:
		case <-ctx.Done():
			err = ctx.Err()
		}
	})
	return err
}

func (r *SharedRunner[T]) announceLocked() {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// unlocked runs something slow without the lock, and takes it again even after a panic.
func (r *SharedRunner[T]) unlocked(slow func()) {
	r.mu.Unlock()
	defer r.mu.Lock()
	slow()
}
