package limiter

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/slots"
)

const (
	// firstProbeRounds is how many clean rounds precede a try at the level that was refused. It
	// doubles, up to lastProbeRounds, each time that level is refused again.
	firstProbeRounds = 8
	lastProbeRounds  = 64
	// adaptiveTop is where recovery ends for a resource that has no cap.
	adaptiveTop = 10000
	// extraSlotAfter is how long work from before a cut may keep all new work from starting. It may
	// be hung, and only new work can raise the limit again.
	extraSlotAfter = time.Minute
)

// adaptive lowers the limit on one resource while work is being refused. A round is as many pieces
// of work as the limit allows at once.
type adaptive struct {
	// limit is zero while nothing is taken off.
	limit int
	// refusedAt is how much was running at the last cut.
	refusedAt int
	// cutAt makes one cut serve a whole round: work that started earlier says nothing of the new limit.
	cutAt clock.Instant
	// older counts the work that ran at the last cut, and still runs.
	older       int
	successes   int
	probeRounds int
}

// fit keeps the lowered limit between the floor and the configured cap, and returns the cap to enforce.
func (a *adaptive) fit(configured, floor int, now clock.Instant) int {
	if a.limit == 0 {
		return configured
	}
	a.limit = max(a.limit, floor)
	if a.limit >= adaptiveTop || (configured != 0 && a.limit >= configured) {
		*a = adaptive{}
		return configured
	}
	if a.extraSlotAt() <= now {
		return min(a.older+1, cmp.Or(configured, adaptiveTop))
	}
	return a.limit
}

// extraSlotAt returns when there is one slot beside the older work, or Never if the limit leaves one.
func (a *adaptive) extraSlotAt() clock.Instant {
	if a.limit == 0 || a.older < a.limit {
		return clock.Never
	}
	return a.cutAt.Add(extraSlotAfter)
}

// end reports whether the work was older than the last cut.
func (a *adaptive) end(startedAt clock.Instant) bool {
	if a.older == 0 || startedAt > a.cutAt {
		return false
	}
	a.older--
	return true
}

func (a *adaptive) refuse(startedAt, now clock.Instant, running int) {
	if running == 0 || startedAt < a.cutAt {
		return
	}
	if running == a.refusedAt {
		a.probeRounds = min(2*a.probeRounds, lastProbeRounds)
	} else {
		a.probeRounds = firstProbeRounds
	}
	a.older = running
	if a.limit != 0 {
		running = min(running, a.limit)
	}
	a.limit = max(running*3/4, 1)
	a.refusedAt = running
	a.cutAt = now
	a.successes = 0
}

// succeed reports whether the limit has risen.
func (a *adaptive) succeed(startedAt clock.Instant) bool {
	if a.limit == 0 || startedAt < a.cutAt {
		return false
	}
	needed := 1
	switch {
	case a.limit >= a.refusedAt:
		needed = a.limit
	case a.limit == a.refusedAt-1:
		needed = a.limit * a.probeRounds
	}
	a.successes++
	if a.successes < needed {
		return false
	}
	a.limit++
	a.successes = 0
	return true
}

// Refused notes that a server has refused a request of a key's work that goes on, as when a client
// retries by itself.
func (q *Queue[K]) Refused(key K) {
	q.scheduler.lock()
	defer q.unlock()
	if e := q.entries.Get(key); e != nil {
		q.lowerLimits(e.startedAt)
	}
}

func (q *Queue[K]) lowerLimits(startedAt clock.Instant) {
	if q.limits.AdaptiveFloor == 0 {
		return
	}
	q.adaptive[slots.Reconciles].refuse(startedAt, q.scheduler.now, q.workers.busy.Len())
	q.adaptive[slots.Calls].refuse(startedAt, q.scheduler.now, q.calls.Len())
	q.setCapacity()
}

func (q *Queue[K]) noteSuccess(r slots.Resource, startedAt clock.Instant) {
	if q.adaptive[r].succeed(startedAt) {
		q.setCapacity()
	}
}

// noteEnd is for all work that gives up its slot, whatever its outcome.
func (q *Queue[K]) noteEnd(r slots.Resource, startedAt clock.Instant) {
	if q.adaptive[r].end(startedAt) {
		q.setCapacity()
	}
}

// nextExtraSlotAt returns when a lowered limit next leaves room beside older work, or Never.
func (q *Queue[K]) nextExtraSlotAt() clock.Instant {
	next := clock.Never
	for r := range q.adaptive {
		if at := q.adaptive[r].extraSlotAt(); at > q.scheduler.now {
			next = min(next, at)
		}
	}
	return next
}

// throttle acts on a failure of work that still counts as running.
func (q *Queue[K]) throttle(e *entry[K], startedAt clock.Instant, failure backoff.Failure) {
	if failure.Throttled {
		q.lowerLimits(startedAt)
		e.group.Throttle(failure.RetryAfter)
	}
}
