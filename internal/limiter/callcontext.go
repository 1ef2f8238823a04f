package limiter

import (
	"context"
	"sync"
	"time"
)

// callContext is the context of an async call. It behaves as one from context.WithTimeout, except
// that its deadline can move.
type callContext struct {
	// Context has the values of the reconcile that made the call.
	context.Context

	// ended has the error as its cause. Value does not lead to it, so derived contexts ask Err.
	ended context.Context
	end   context.CancelCauseFunc

	// mu guards the fields below.
	mu sync.Mutex
	// deadline is zero for none.
	deadline time.Time
	// promised is true once someone has read a deadline. It may then only come closer, because a derived
	// context with a later one sets no timer of its own.
	promised bool
	timer    *time.Timer
}

func newCallContext(parent context.Context) *callContext {
	c := &callContext{Context: context.WithoutCancel(parent)}
	c.ended, c.end = context.WithCancelCause(context.Background())
	return c
}

func (c *callContext) Done() <-chan struct{} { return c.ended.Done() }
func (c *callContext) Err() error            { return context.Cause(c.ended) }

func (c *callContext) Deadline() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.promised = !c.deadline.IsZero()
	return c.deadline, c.promised
}

// moveDeadline takes the zero time for none. It returns false if it is too late for that change.
func (c *callContext) moveDeadline(deadline time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Err() != nil || (c.promised && (deadline.IsZero() || deadline.After(c.deadline))) {
		return false
	}
	c.stopTimerLocked()
	c.deadline = deadline
	if !deadline.IsZero() {
		c.timer = time.AfterFunc(time.Until(deadline), func() { c.end(context.DeadlineExceeded) })
	}
	return true
}

func (c *callContext) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopTimerLocked()
	c.end(context.Canceled)
}

func (c *callContext) stopTimerLocked() {
	if c.timer != nil {
		c.timer.Stop()
	}
}
