package limiter

import (
	"errors"

	"github.com/sluice/sluice/internal/limiter/backoff"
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
	OutcomeCancelled Outcome = "cancelled"
	OutcomePanic     Outcome = "panic"
)

// Outcomes has every Outcome.
var Outcomes = []Outcome{OutcomeSucceeded, OutcomeFailed, OutcomeBusy, OutcomeThrottled, OutcomeTimeout, OutcomeCancelled, OutcomePanic}

// ErrPanic marks the error of a call that did not return.
var ErrPanic = errors.New("async call panicked")

// Permit is an async slot for work that the caller runs. Only the first use of End or Cancel counts.
type Permit struct {
	// End records the work's outcome.
	End func(value any, err error)
	// Cancel gives the slot back as if it had never been taken.
	Cancel func()
}

// callFailure is how a call failed, and what the code's rate limiter makes of that.
type callFailure struct {
	backoff.Failure

	err      error
	panicked bool
	code     backoff.CodeWait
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
			if err == nil {
				ifRunning(func(owner *Queue[K]) { owner.succeedCall(c, value) })
				return
			}
			failure := callFailure{Failure: q.config.Classify(err), err: err, panicked: errors.Is(err, ErrPanic)}
			failure.code = q.lockAndPlanCallRetry(c, failure).run()
			ifRunning(func(owner *Queue[K]) { owner.failCall(c, failure) })
		},
		Cancel: func() { ifRunning(func(owner *Queue[K]) { owner.abandonCall(c) }) },
	}
}

// lockAndPlanCallRetry asks nothing for a call that will not be retried.
func (q *Queue[K]) lockAndPlanCallRetry(c *runningCall[K], failure callFailure) codeQuery[K] {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	if c.State() != outcomes.Running || c.endedOnRequest(failure) || c.Obsolete() || failure.Terminal {
		return codeQuery[K]{}
	}
	return c.async.queue.planQuery(c.async.entry.key, &c.Retry, c.startedAt)
}

func (c *runningCall[K]) endedOnRequest(failure callFailure) bool {
	return c.cancelled && !failure.panicked
}

func (q *Queue[K]) succeedCall(c *runningCall[K], value any) {
	c.async.calls.Succeed(c.Call, value, q.scheduler.now)
	q.gauges.calls.Add(q.scheduler.elapsed(), q.scheduler.now.Sub(c.startedAt), false)
	q.noteSuccess(slots.Calls, c.startedAt)
	q.config.Observer.CallEnded(OutcomeSucceeded)
}

func (q *Queue[K]) failCall(c *runningCall[K], failure callFailure) {
	a := c.async
	now := q.scheduler.now
	retry := c.Retry
	q.limits.countBusy(&retry, failure.Failure)
	q.throttle(a.entry, c.startedAt, failure.Failure)
	if c.endedOnRequest(failure) {
		a.calls.Abandon(c.Call)
		q.requestNow(a.entry)
		q.config.Observer.CallEnded(OutcomeCancelled)
		return
	}
	if c.Obsolete() {
		q.abandonCall(c)
	} else {
		if !failure.Terminal {
			retry.Failures++
			retry.Begin(now, failure.code, q.scheduler.random.Float64())
			a.owesForget = true
		}
		a.calls.Fail(c.Call, failure.err, failure.Failure, retry, now)
	}

	if !retry.Quiet {
		q.gauges.calls.Add(q.scheduler.elapsed(), now.Sub(c.startedAt), true)
	}
	outcome := OutcomeFailed
	switch {
	case failure.panicked:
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
	c.cancel()
	c.async.running.Remove(&c.link)
	q.calls.Remove(c.Call)
	q.noteEnd(slots.Calls, c.startedAt)
	c.async.entry.group.AddHeld(slots.Calls, -1)
	q.scheduler.calls--
	q.scheduler.signalIdle()
}

func (q *Queue[K]) cancelCalls() {
	for c := range q.calls.Values() {
		c.cancel()
	}
}
