package governed

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

var errTimedOut = fmt.Errorf("the reconcile ran past reconcileTimeout: %w", context.DeadlineExceeded)

// timeouts enforces reconcileTimeout for one controller. While none is set, it knows only the
// reconciles that wait on their context, so that one which is set later can reach them.
type timeouts struct {
	channels doneChannels
	// timeout is a time.Duration, zero for none. It is written under mu.
	timeout atomic.Int64

	mu      sync.Mutex
	running map[*cancellable]struct{}
}

// startedWork is a reconcile, as timeouts sees it.
type startedWork interface {
	// startedAt returns false if the queue did not start it.
	startedAt() (time.Time, bool)
}

// cancellable is what a reconcile's context needs in order to time out. Each reconcile has its own.
type cancellable struct {
	work   startedWork
	parent context.Context
	// done is closed by a timeout, or when parent ends.
	done chan struct{}
	// expired is cancelled by a timeout alone.
	expired context.Context
	expire  context.CancelCauseFunc

	// The mutex of timeouts guards the fields below. deadline is zero for none.
	deadline time.Time
	// promised is true once someone has read the deadline. It may then only come closer, because a
	// derived context with a later one sets no timer of its own.
	promised bool
	timer    *time.Timer
}

func (c *cancellable) timedOut() bool { return c.expired.Err() != nil }

func (t *timeouts) isSet() bool { return t.timeout.Load() != 0 }

func (t *timeouts) set(timeout time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timeout.Swap(int64(timeout)) == int64(timeout) {
		return
	}
	for c := range t.running {
		t.moveDeadlineLocked(c)
	}
}

// track puts a reconcile under the timeout. Each call needs a call of release.
func (t *timeouts) track(parent context.Context, work startedWork) *cancellable {
	c := &cancellable{work: work, parent: parent, done: t.channels.make(parent)}
	c.expired, c.expire = context.WithCancelCause(context.Background())
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[*cancellable]struct{}{}
	}
	t.running[c] = struct{}{}
	t.moveDeadlineLocked(c)
	return c
}

// release is for a reconcile that has returned. If it did so in time, it loses its deadline.
func (t *timeouts) release(c *cancellable) (timedOut bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, c)
	if !c.timedOut() {
		t.setDeadlineLocked(c, time.Time{})
	}
	return c.timedOut()
}

// promiseDeadline returns the zero time for none.
func (t *timeouts) promiseDeadline(c *cancellable) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.promised = !c.deadline.IsZero()
	return c.deadline
}

// moveDeadlineLocked brings a running reconcile in line with the timeout, as far as it still can.
func (t *timeouts) moveDeadlineLocked(c *cancellable) {
	var deadline time.Time
	if t.isSet() {
		if startedAt, ok := c.work.startedAt(); ok {
			deadline = startedAt.Add(time.Duration(t.timeout.Load()))
		}
	}
	later := deadline.IsZero() || deadline.After(c.deadline)
	if !c.timedOut() && (!later || !c.promised) {
		t.setDeadlineLocked(c, deadline)
	}
}

func (t *timeouts) setDeadlineLocked(c *cancellable, deadline time.Time) {
	c.deadline = deadline
	if c.timer != nil {
		c.timer.Stop()
	}
	switch {
	case deadline.IsZero(), c.parent.Err() != nil:
	case time.Now().Before(deadline):
		c.timer = time.AfterFunc(time.Until(deadline), func() {
			// By now the deadline may have moved or gone.
			t.mu.Lock()
			defer t.mu.Unlock()
			t.setDeadlineLocked(c, c.deadline)
		})
	default:
		c.expire(errTimedOut)
		t.channels.close(c.done)
	}
}
