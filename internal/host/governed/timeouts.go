package governed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

var errTimedOut = fmt.Errorf("the reconcile ran past reconcileTimeout: %w", context.DeadlineExceeded)

// timeouts enforces reconcileTimeout for one controller.
//
// A timeout reaches reconciles that already run, so each needs a context that can be cancelled even
// while none is set. That context must outlive its reconcile, as a stock one does, and a new one for
// each would pile up in the manager's. So reconciles reuse them, until a timeout cancels one.
type timeouts struct {
	mu sync.Mutex
	// timeout is zero for none.
	timeout time.Duration
	running map[*cancellable]struct{}
	unused  []*cancellable
}

// cancellable ends with its parent, or when the reconcile that has it times out.
type cancellable struct {
	context.Context

	cancel     context.CancelCauseFunc
	parentDone <-chan struct{}
	startedAt  time.Time
	timer      *time.Timer
}

func (c *cancellable) timedOut() bool {
	return errors.Is(context.Cause(c), errTimedOut)
}

func (t *timeouts) set(timeout time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if timeout != t.timeout {
		t.timeout = timeout
		for c := range t.running {
			t.setTimerLocked(c)
		}
	}
}

// acquire returns a context for a reconcile. Each call needs a call of release.
func (t *timeouts) acquire(parent context.Context, startedAt time.Time) *cancellable {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.reuseLocked(parent.Done())
	if c == nil {
		c = &cancellable{parentDone: parent.Done()}
		c.Context, c.cancel = context.WithCancelCause(parent)
	}
	if t.running == nil {
		t.running = map[*cancellable]struct{}{}
	}
	c.startedAt, t.running[c] = startedAt, struct{}{}
	t.setTimerLocked(c)
	return c
}

// reuseLocked returns an unused context that ends with the same parent, or nil.
func (t *timeouts) reuseLocked(parentDone <-chan struct{}) *cancellable {
	for i, c := range slices.Backward(t.unused) {
		if c.parentDone == parentDone {
			t.unused = slices.Delete(t.unused, i, i+1)
			return c
		}
	}
	// Under the code's own timeout, each reconcile has a parent of its own that ends with it.
	t.unused = slices.DeleteFunc(t.unused, func(c *cancellable) bool { return c.Err() != nil })
	return nil
}

func (t *timeouts) release(c *cancellable) (timedOut bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, c)
	t.setTimerLocked(c)
	if c.Err() == nil {
		t.unused = append(t.unused, c)
	}
	return c.timedOut()
}

func (t *timeouts) setTimerLocked(c *cancellable) {
	if c.timer != nil {
		c.timer.Stop()
	}
	_, running := t.running[c]
	switch deadline := c.startedAt.Add(t.timeout); {
	case !running || t.timeout == 0:
	case !time.Now().Before(deadline):
		c.cancel(errTimedOut)
	default:
		c.timer = time.AfterFunc(time.Until(deadline), func() {
			// By now the timeout may have changed, or another reconcile may have the context.
			t.mu.Lock()
			defer t.mu.Unlock()
			t.setTimerLocked(c)
		})
	}
}
