package limiter

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// Outcome is how an async call ended, for metrics.
type Outcome string

// The values of Outcome.
const (
	OutcomeSucceeded Outcome = "succeeded"
	OutcomeFailed    Outcome = "failed"
	OutcomeBusy      Outcome = "busy"
	OutcomeThrottled Outcome = "throttled"
	OutcomeTimeout   Outcome = "timeout"
	OutcomePanic     Outcome = "panic"
)

// ErrPanic marks the error of a call that did not return.
var ErrPanic = errors.New("async call panicked")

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
}

// Permit is an async slot for work that the caller runs. Only the first use of End or Cancel counts.
type Permit struct {
	// End records the work's outcome.
	End func(value any, err error)
	// Cancel gives the slot back as if it had never been taken.
	Cancel func()
}

// runningCall is a call that holds a slot.
type runningCall[K comparable] struct {
	*outcomes.Call

	async               *asyncState[K]
	link                collections.Link[*runningCall[K]]
	startedAt, deadline clock.Instant
	// cancel is nil for a permit.
	cancel context.CancelFunc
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
	ctx = context.WithoutCancel(ctx)
	if timeout := q.limits.CallTimeout; timeout > 0 {
		ctx, c.cancel = context.WithTimeout(ctx, timeout)
	} else {
		ctx, c.cancel = context.WithCancel(ctx)
	}
	return answer, ctx, q.permitFor(c)
}

// Acquire returns a permit for the object, on behalf of a running key, or nil.
func (q *Queue[K]) Acquire(key K, object outcomes.Object) *Permit {
	attempt := outcomes.NewCall(object, "", true)
	q.scheduler.lock()
	defer q.unlock()
	if _, c := q.ask(key, object, attempt); c != nil {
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
	if answer.State != outcomes.Running {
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
	s, a := q.scheduler, e.async
	if recreated := a.calls.Start(attempt); recreated && !a.calls.Failing() {
		// The key's count of failures came from an object that is gone.
		q.dropRetry(e)
		a.owesForget = true
	}
	c := &runningCall[K]{Call: attempt, async: a, startedAt: s.now, deadline: clock.Never}
	if timeout := q.limits.CallTimeout; timeout > 0 {
		c.deadline = s.now.Add(timeout)
	}
	a.running.PushBack(&c.link, c)
	q.calls.Put(c, c)
	s.calls++
	return c
}

func (q *Queue[K]) permitFor(c *runningCall[K]) *Permit {
	ifRunning := func(end func(owner *Queue[K])) {
		q.changeCalls(c.async, func(owner *Queue[K]) {
			if c.State() == outcomes.Running {
				end(owner)
				owner.freeCallSlot(c)
			}
		})
	}
	return &Permit{
		End: func(value any, err error) {
			var failure backoff.Failure
			if err != nil {
				failure = q.config.Classify(err)
			}
			panicked := errors.Is(err, ErrPanic)
			ifRunning(func(owner *Queue[K]) {
				if err == nil {
					owner.succeedCall(c, value)
				} else {
					owner.failCall(c, err, failure, panicked)
				}
			})
		},
		Cancel: func() { ifRunning(func(owner *Queue[K]) { owner.abandonCall(c) }) },
	}
}

func (q *Queue[K]) succeedCall(c *runningCall[K], value any) {
	c.async.calls.Succeed(c.Call, value, q.scheduler.now)
	q.gauges.calls.Add(q.scheduler.elapsed(), q.scheduler.now.Sub(c.startedAt), false)
	q.noteSuccess(slots.Calls, c.startedAt)
	q.config.Observer.CallEnded(OutcomeSucceeded)
}

func (q *Queue[K]) failCall(c *runningCall[K], err error, failure backoff.Failure, panicked bool) {
	a, now, retry := c.async, q.scheduler.now, c.Retry
	q.limits.countBusy(&retry, failure)
	q.throttle(a.entry, c.startedAt, failure)
	if c.Obsolete() {
		q.abandonCall(c)
	} else {
		if !failure.Terminal {
			retry.Failures++
			retry.Begin(now, q.config.RateLimiter.When(a.entry.key))
			a.owesForget = true
		}
		a.calls.Fail(c.Call, err, failure, retry, now)
	}

	if !retry.Quiet {
		q.gauges.calls.Add(q.scheduler.elapsed(), now.Sub(c.startedAt), true)
	}
	outcome := OutcomeFailed
	switch {
	case panicked:
		outcome = OutcomePanic
	case retry.Quiet:
		outcome = OutcomeBusy
	case failure.Throttled:
		outcome = OutcomeThrottled
	case c.deadline <= now:
		outcome = OutcomeTimeout
	}
	q.config.Observer.CallEnded(outcome)
}

func (q *Queue[K]) abandonCall(c *runningCall[K]) {
	if awaited := c.async.calls.Abandon(c.Call); awaited {
		q.requestNow(c.async.entry)
	}
}

func (q *Queue[K]) freeCallSlot(c *runningCall[K]) {
	if c.cancel != nil {
		c.cancel()
	}
	c.async.running.Remove(&c.link)
	q.calls.Remove(c)
	c.async.entry.group.Hold(slots.Calls, -1)
	q.scheduler.calls--
	q.scheduler.signalIdle()
}

func (q *Queue[K]) cancelCalls() {
	for c := range inBatches(q.scheduler, q.calls.Values()) {
		if c.cancel != nil {
			c.cancel()
		}
	}
}
