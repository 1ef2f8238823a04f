// Package backoff computes the wait after a failure, of a reconcile or of an async call.
package backoff

import (
	"cmp"
	"math"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
)

// stockMaxDelay is controller-runtime's bound, for a BaseDelay whose MaxDelay has been unset.
const stockMaxDelay = 1000 * time.Second

// Bounds shape the wait. The zero value leaves it to the code's rate limiter.
type Bounds struct {
	// BaseDelay replaces the code's delay for each key.
	BaseDelay time.Duration
	MaxDelay  time.Duration
	// Jitter is the largest change either way, as a fraction of the delay.
	Jitter float64
	// ReplaceOverallRate is true while a policy's rate for retries stands in for the code's.
	ReplaceOverallRate bool
}

// CodeWait is what the code's rate limiter asks for.
type CodeWait struct {
	// Delay is its backoff for the key, which is over at DelayEnd.
	Delay    time.Duration
	DelayEnd clock.Instant
	// RateEnd is when its overall rate lets the retry start, or zero if it has none.
	RateEnd clock.Instant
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
	Code                   CodeWait

	since clock.Instant
	// spread, in [0, 1), places the delay within the jitter.
	spread float64
}

// Begin starts the wait. spread is a random number in [0, 1).
func (r *Retry) Begin(now clock.Instant, code CodeWait, spread float64) {
	r.Pending = true
	r.Code = code
	r.since = now
	r.spread = spread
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
	end := r.since.Add(b.delay(r))
	if b.ReplaceOverallRate {
		return end
	}
	return max(end, r.Code.RateEnd)
}

// AheadOfCode reports whether an attempt was made only because the bounds had shortened the code's
// delay, and that delay is still not over. The code alone would not have seen this attempt.
func (b Bounds) AheadOfCode(r *Retry, startedAt, now clock.Instant) bool {
	_, usual, _ := b.window(r)
	return now < r.Code.DelayEnd && b.End(r) <= startedAt && r.since.Add(usual) < r.Code.DelayEnd
}

func (b Bounds) delay(r *Retry) time.Duration {
	shortest, usual, longest := b.window(r)
	// Jitter is cut to the bounds first, because clamping would pile retries up on MaxDelay.
	reach := time.Duration(float64(usual) * b.Jitter)
	from := max(usual-reach, shortest)
	to := min(usual+reach, longest)
	return from + time.Duration(float64(to-from)*r.spread)
}

// window returns the delay without jitter, between the bounds for jitter.
func (b Bounds) window(r *Retry) (shortest, usual, longest time.Duration) {
	if b.BaseDelay > 0 {
		longest = cmp.Or(b.MaxDelay, max(b.BaseDelay, stockMaxDelay))
		usual = time.Duration(min(math.Ldexp(float64(b.BaseDelay), r.Failures-1), float64(longest)))
		return min(b.BaseDelay, longest), usual, longest
	}
	longest = cmp.Or(b.MaxDelay, math.MaxInt64/4)
	usual = max(r.Code.DelayEnd.Sub(r.since), 0)
	if r.Code.Delay > longest {
		usual = longest
	}
	// Jitter alone must not make the code's retries much faster.
	return usual / 2, usual, longest
}
