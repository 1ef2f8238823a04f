package limiter

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
	"github.com/sluice/sluice/internal/limiter/outcomes"
)

// Answer is what a reconcile learns of an async call.
type Answer struct {
	State outcomes.State
	// Value has the type that the caller's function returned.
	Value any
	Err   error
	// Generation is the object's when the call started.
	Generation int64
	// Forget drops the outcome. It is nil if there is none.
	Forget func()
	// Cancel cancels the call's context. It is nil unless the call runs.
	Cancel func()
}

// runningCall is a call that holds a slot.
type runningCall[K comparable] struct {
	*outcomes.Call

	async               *asyncState[K]
	link                collections.Link[*runningCall[K]]
	startedAt, deadline clock.Instant
	// ctx is nil for a permit.
	ctx *callContext
	// cancelled is true once a reconcile has called Answer.Cancel.
	cancelled bool
}

// Call returns the state of the named call for the object, on behalf of a running key. If the call
// should start and has a slot, it also returns a permit, and a context derived from ctx to run it under.
func (q *Queue[K]) Call(ctx context.Context, key K, object outcomes.Object, name string) (Answer, context.Context, *Permit) {
	attempt := outcomes.NewCall(object, name, false)
	q.scheduler.lock()
	defer q.unlock()
	answer, c := q.ask(key, object, attempt)
	if c == nil {
		return answer, nil, nil
	}
	c.ctx = newCallContext(ctx)
	q.setDeadline(c)
	return answer, c.ctx, q.permitFor(c)
}

// Acquire returns a permit for the object, on behalf of a running key, or nil.
func (q *Queue[K]) Acquire(key K, object outcomes.Object) *Permit {
	attempt := outcomes.NewCall(object, "", true)
	q.scheduler.lock()
	defer q.unlock()
	if _, c := q.ask(key, object, attempt); c != nil {
		q.setDeadline(c)
		return q.permitFor(c)
	}
	return nil
}

// ask answers from an earlier attempt at the same call, or else tries to start this one.
func (q *Queue[K]) ask(key K, object outcomes.Object, attempt *outcomes.Call) (Answer, *runningCall[K]) {
	e := q.runningEntry(key)
	if e == nil {
		return Answer{}, nil
	}
	a := q.ensureAsyncState(e)
	defer q.place(e)

	shown, mayStart := a.calls.Ask(attempt, object, q.scheduler.now)
	switch {
	case shown != nil:
		return q.answerFrom(a, shown), nil
	case mayStart && q.takeCallSlot(e):
		c := q.startCall(e, attempt)
		return q.answerFrom(a, attempt), c
	default:
		return Answer{}, nil
	}
}

func (q *Queue[K]) answerFrom(a *asyncState[K], c *outcomes.Call) Answer {
	answer := Answer{State: c.State(), Value: c.Value, Err: c.Err, Generation: c.Generation}
	if answer.State == outcomes.Running {
		answer.Cancel = func() {
			q.changeCalls(a, func(owner *Queue[K]) {
				if running := owner.calls.Get(c); running != nil {
					running.cancelled = true
					running.cancel()
				}
			})
		}
	} else {
		answer.Forget = func() {
			q.changeCalls(a, func(*Queue[K]) { a.calls.Forget(c) })
		}
	}
	return answer
}

// changeCalls takes the lock, and makes a change in the queue that has the key's calls by then.
func (q *Queue[K]) changeCalls(a *asyncState[K], change func(owner *Queue[K])) {
	q.scheduler.lock()
	owner := a.queue
	defer owner.unlock()
	if a.entry != nil {
		change(owner)
		owner.place(a.entry)
	}
}

func (q *Queue[K]) startCall(e *entry[K], attempt *outcomes.Call) *runningCall[K] {
	s := q.scheduler
	a := e.async
	if recreated := a.calls.Start(attempt); recreated && !a.calls.Failing() {
		// The key's count of failures came from an object that is gone.
		q.dropRetry(e)
		a.owesForget = true
	}
	c := &runningCall[K]{Call: attempt, async: a, startedAt: s.now}
	a.running.PushBack(&c.link, c)
	q.calls.Put(attempt, c)
	s.calls++
	return c
}

// setDeadline applies CallTimeout to a call, as far as its context allows.
func (q *Queue[K]) setDeadline(c *runningCall[K]) {
	deadline := clock.Never
	asTime := time.Time{}
	if q.limits.CallTimeout > 0 {
		deadline = c.startedAt.Add(q.limits.CallTimeout)
		asTime = q.scheduler.timeOf(deadline)
	}
	if c.ctx == nil || c.ctx.moveDeadline(asTime) {
		c.deadline = deadline
	}
}

func (c *runningCall[K]) cancel() {
	if c.ctx != nil {
		c.ctx.cancel()
	}
}
