package limiter

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
)

// pollPriority is just below handler.LowPriority, which controller-runtime gives the least of its events.
const pollPriority = -101

// Polling says which of a reconciler's RequeueAfters may be polls, and what becomes of them.
type Polling struct {
	// Threshold is the shortest RequeueAfter that can be a poll. With zero, none is.
	Threshold time.Duration
	// Enabled ranks polls below events, and applies the fields below.
	Enabled bool
	// Interval, if set, replaces a poll's delay. It also shortens a next step or a deadline.
	Interval time.Duration
	// Jitter is the largest change of the delay either way, as a fraction of it.
	Jitter float64
}

// requeue is a RequeueAfter: a retry, a poll, or else a next step or a deadline. It holds what its
// end is computed from, so that a new Polling reaches it.
type requeue struct {
	// since and after are those of the whole wait. codeEnd is the end that the reconciler last asked for.
	since   clock.Instant
	after   time.Duration
	codeEnd clock.Instant
	// spread, in [-1, 1), places the delay within the jitter.
	spread float32

	// pending is true until it is spent, and ranToEnd says whether it was over by then.
	pending, ranToEnd bool
	// repeats is true if the key's last wait ran to its end, and was about as long.
	repeats bool
	// hasPriority is true if the reconciler chose the priority.
	hasPriority bool
	// failed is true if the reconcile was counted as failed.
	failed bool
	// notReady is only a guess until checked is true.
	notReady, checked bool
	// stayedNotReady is what staysNotReady said of the reconcile.
	stayedNotReady bool
}

func (r *requeue) isRetry() bool { return r.failed || r.notReady }

// request returns what the key is due for at the end of the wait.
func (r *requeue) request() request {
	if r.isRetry() {
		return retryIsDue
	}
	return requeueIsDue
}

// covers reports whether a RequeueAfter is long enough for a poll.
func (p *Polling) covers(after time.Duration) bool {
	return p.Threshold > 0 && after >= p.Threshold
}

func (p *Polling) end(r *requeue) clock.Instant {
	if !p.Enabled || !p.covers(r.after) || (r.checked && r.isRetry()) {
		return r.codeEnd
	}
	switch {
	case p.Interval > 0 && r.repeats:
		return r.since.Add(p.Interval).Add(p.jitter(r, p.Interval))
	case p.Interval > 0:
		return min(r.codeEnd, r.since.Add(p.Interval).Add(p.jitter(r, p.Interval)))
	case r.repeats:
		return r.codeEnd.Add(p.jitter(r, r.after))
	default:
		return r.codeEnd
	}
}

func (p *Polling) jitter(r *requeue, delay time.Duration) time.Duration {
	return time.Duration(float64(delay) * p.Jitter * float64(r.spread))
}

// aboutAsLong allows for an operator's own jitter of a tenth either way, but not for a backoff.
func aboutAsLong(a, b time.Duration) bool {
	shorter, longer := min(a, b), max(a, b)
	return shorter > 0 && longer-shorter <= shorter/4
}

// noteRequeue is for the add that a controller makes for the RequeueAfter of a running key.
func (q *Queue[K]) noteRequeue(e *entry[K]) {
	w := e.worker
	now := q.scheduler.now
	last := &w.lastRequeue
	after := w.result.RequeueAfter
	next := requeue{
		since:       now,
		after:       after,
		codeEnd:     now.Add(after),
		spread:      2*q.scheduler.random.Float32() - 1,
		pending:     true,
		repeats:     last.ranToEnd && aboutAsLong(last.after, after),
		hasPriority: w.result.HasPriority,
		failed:      w.countedAsFailed,
		notReady:    w.leftNotReady,
		checked:     w.countedAsFailed || q.config.Readiness == nil,

		stayedNotReady: e.staysNotReady(),
	}
	if !last.ranToEnd && aboutAsLong(last.codeEnd.Sub(now), after) {
		// An event came between, and the reconciler asks for what is left of the same wait.
		next.since = last.since
		next.after = last.after
		next.spread = last.spread
		next.repeats = last.repeats
	}
	// A FIFO queue may still have an earlier one.
	t := e.ensureTiming()
	polling := &q.limits.Polling
	if !t.requeue.pending || polling.end(&next) < polling.end(&t.requeue) {
		t.requeue = next
	}
}

func (q *Queue[K]) requeueIsOver(r *requeue) bool {
	return r.pending && q.limits.Polling.end(r) <= q.scheduler.now
}

func (q *Queue[K]) spendRequeue(r *requeue) {
	if r.pending {
		r.ranToEnd = q.requeueIsOver(r)
		r.pending = false
	}
}

// isPoll reports whether a poll is the only reason for the key to start.
func (q *Queue[K]) isPoll(e *entry[K]) bool {
	return e.request == requeueIsDue && e.timing.requeue.repeats && q.limits.Polling.covers(e.timing.requeue.after)
}

// ranksAsPoll reports whether the key is to wait behind events.
func (q *Queue[K]) ranksAsPoll(e *entry[K]) bool {
	return q.limits.Polling.Enabled && q.isPoll(e) && !e.timing.requeue.hasPriority
}
