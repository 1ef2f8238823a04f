package limiter

import (
	"context"
	"sync/atomic"
	"time"
)

// callContext is the context of an async call. It behaves as one from context.WithTimeout, except
// that its deadline can move.
type callContext struct {
	// Context has the values of the reconcile that made the call.
	context.Context

	// ended has the error as its cause. Value does not lead to it, so derived contexts ask Err.
	ended    context.Context
	end      context.CancelCauseFunc
	deadline atomic.Pointer[time.Time]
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
	if deadline := c.deadline.Load(); deadline != nil {
		return *deadline, true
	}
	return time.Time{}, false
}

// setDeadline takes nil for none. Like cancel, it needs the scheduler's lock.
func (c *callContext) setDeadline(deadline *time.Time) {
	c.stopTimer()
	if c.deadline.Store(deadline); deadline != nil {
		c.timer = time.AfterFunc(time.Until(*deadline), func() { c.end(context.DeadlineExceeded) })
	}
}

func (c *callContext) cancel() {
	c.stopTimer()
	c.end(context.Canceled)
}

func (c *callContext) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
	}
}
