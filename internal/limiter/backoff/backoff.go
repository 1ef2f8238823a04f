// Package backoff computes the wait after a failure, of a reconcile or of an async call.
package backoff

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
)

// stockMaxDelay is controller-runtime's bound, for a BaseDelay whose MaxDelay has been unset.
const stockMaxDelay = 1000 * time.Second

// Bounds shape the wait. The zero value leaves it to the code's rate limiter.
type Bounds struct {
	// BaseDelay replaces the code's rate limiter.
	BaseDelay time.Duration
	MaxDelay  time.Duration
	// Jitter is the largest change either way, as a fraction of the delay.
	Jitter float64
}

// Failure is what an error asks of the scheduler.
type Failure struct {
	Busy     bool
	Conflict bool
	// Terminal asks for no retry.
	Terminal  bool
	Throttled bool
	// RetryAfter is how long a throttled tenant starts nothing.
	RetryAfter time.Duration
}

// Retry holds what a wait is computed from, not its end, so that new bounds reach it.
type Retry struct {
	// Pending is true while the retry has yet to start a reconcile.
	Pending bool
	// Quiet is true if the last failure is not to be shown as an error.
	Quiet bool
	// Failures counts the failures in a row, and busyFailures the busy ones at their end.
	Failures, busyFailures int
	// CodeDelay is what the code's rate limiter asked for.
	CodeDelay time.Duration

	since clock.Instant
	// spread, in [0, 1), places the delay within the jitter.
	spread float64
}

// Begin starts the wait.
func (r *Retry) Begin(now clock.Instant, codeDelay time.Duration) {
	r.Pending, r.since, r.CodeDelay, r.spread = true, now, codeDelay, rand.Float64()
}

// CountBusy decides whether a failure is quiet: it is busy, and among the first quietRetries in a row.
func (r *Retry) CountBusy(busy bool, quietRetries int) {
	if busy {
		r.busyFailures++
	} else {
		r.busyFailures = 0
	}
	r.Quiet = busy && r.busyFailures <= quietRetries
}

// End returns when the wait is over.
func (b Bounds) End(r *Retry) clock.Instant {
	return r.since.Add(b.delay(r))
}

func (b Bounds) delay(r *Retry) time.Duration {
	longest := b.MaxDelay
	var delay, shortest time.Duration
	if b.BaseDelay > 0 {
		if longest == 0 {
			longest = max(b.BaseDelay, stockMaxDelay)
		}
		delay = time.Duration(min(math.Ldexp(float64(b.BaseDelay), r.Failures-1), float64(longest)))
		shortest = min(b.BaseDelay, longest)
	} else {
		if longest == 0 {
			longest = math.MaxInt64 / 4
		}
		delay = max(min(r.CodeDelay, longest), 0)
		// Jitter alone must not make the code's retries much faster.
		shortest = delay / 2
	}
	// A window cut to the bounds, because clamping would pile retries up on MaxDelay.
	reach := time.Duration(float64(delay) * b.Jitter)
	from, to := max(delay-reach, shortest), min(delay+reach, longest)
	return from + time.Duration(float64(to-from)*r.spread)
}
