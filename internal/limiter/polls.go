package limiter

import (
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
)

// pollPriority is just below handler.LowPriority, which controller-runtime gives the least of its events.
const pollPriority = -101

// Polling says which of a reconciler's RequeueAfters are polls, and what becomes of them.
type Polling struct {
	// Threshold is the shortest RequeueAfter that is a poll. With zero, none is.
	Threshold time.Duration
	// Enabled ranks polls below events, and applies the fields below.
	Enabled bool
	// Interval, if set, replaces a poll's delay.
	Interval time.Duration
	// Jitter is the largest change of the delay either way, as a fraction of it.
	Jitter float64
}

// requeue holds what the end of a RequeueAfter is computed from, so that a new Polling reaches it.
type requeue struct {
	// since is zero once the requeue is spent.
	since clock.Instant
	after time.Duration
	// spread, in [-1, 1), places the delay within the jitter.
	spread float32
	// hasPriority is true if the reconciler chose the priority.
	hasPriority bool
}

// covers reports whether a RequeueAfter is a poll.
func (p *Polling) covers(after time.Duration) bool {
	return p.Threshold > 0 && after >= p.Threshold
}

func (p *Polling) end(r *requeue) clock.Instant {
	delay := r.after
	if p.Enabled && p.covers(delay) {
		if p.Interval > 0 {
			delay = p.Interval
		}
		return r.since.Add(delay).Add(time.Duration(float64(delay) * p.Jitter * float64(r.spread)))
	}
	return r.since.Add(delay)
}

// noteRequeue is for the add that a controller makes for a RequeueAfter.
func (q *Queue[K]) noteRequeue(e *entry[K], result *Result) {
	t, polling := e.ensureTiming(), &q.limits.Polling
	next := requeue{since: q.scheduler.now, after: result.RequeueAfter, spread: 2*rand.Float32() - 1, hasPriority: result.HasPriority}
	// A FIFO queue may still have an earlier one.
	if t.requeue.since == 0 || polling.end(&next) < polling.end(&t.requeue) {
		t.requeue = next
	}
}

// isPoll reports whether a poll is the only reason for the key to start.
func (q *Queue[K]) isPoll(e *entry[K]) bool {
	return e.request == requeueIsDue && q.limits.Polling.covers(e.timing.requeue.after)
}

// ranksAsPoll reports whether the key is to wait behind events.
func (q *Queue[K]) ranksAsPoll(e *entry[K]) bool {
	return q.limits.Polling.Enabled && q.isPoll(e) && !e.timing.requeue.hasPriority
}
