package limiter

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
)

// AddOpts has the fields of controller-runtime's type of that name. That package cannot be imported
// here, because it takes client-go's set-once hooks from a host that is built on client-go alone.
type AddOpts = struct {
	After       time.Duration
	RateLimited bool
	Priority    *int
}

// Add queues a key because of an event.
func (q *Queue[K]) Add(key K) {
	q.AddWithOpts(AddOpts{}, key)
}

// AddAfter queues a key for later.
func (q *Queue[K]) AddAfter(key K, after time.Duration) {
	q.AddWithOpts(AddOpts{After: after}, key)
}

// AddRateLimited queues a key for the end of its next backoff.
func (q *Queue[K]) AddRateLimited(key K) {
	q.AddWithOpts(AddOpts{RateLimited: true}, key)
}

// AddWithOpts queues keys. An add with neither a delay nor a backoff counts as an event.
func (q *Queue[K]) AddWithOpts(options AddOpts, keys ...K) {
	for _, key := range keys {
		var code backoff.CodeWait
		if options.RateLimited {
			code = q.lockAndPlanRetry(key).run()
		}
		if runs := q.lockAndAdd(key, options, code); !runs {
			q.logWait(key)
		}
	}
}

// lockAndAdd reports whether the key runs.
func (q *Queue[K]) lockAndAdd(key K, options AddOpts, code backoff.CodeWait) (runs bool) {
	facts := q.inspectAndLock(key)
	defer q.unlock()
	if q.shutDown {
		return false
	}

	e := q.entries.Get(key)
	if e == nil {
		e = q.newEntry(key, facts.groupKey())
	} else {
		q.noteFacts(e, facts)
		q.spendDelay(e)
	}

	priority := 0
	if options.Priority != nil && !q.config.FIFO {
		priority = *options.Priority
	}
	q.prioritize(e, priority)

	if options.RateLimited {
		q.backOff(e, code)
		if options.After == 0 && q.limits.Backoff.End(e.retry()) > q.scheduler.now {
			q.scheduler.afterUnlock(q.observeDelayed)
		}
	}
	switch {
	case options.After > 0 && e.worker != nil && options.After == e.worker.result.RequeueAfter:
		q.noteRequeue(e)
		q.scheduler.afterUnlock(q.observeDelayed)
	case options.After > 0:
		e.ensureTiming().schedule(q.scheduler.now.Add(options.After))
		q.scheduler.afterUnlock(q.observeDelayed)
	case !options.RateLimited || options.After < 0:
		q.countEvent(e)
		q.noteEvent(e, facts.Revision)
	}
	q.place(e)
	return e.worker != nil
}

// prioritize sends a key that is new, or whose priority rises, to the back of that priority.
func (q *Queue[K]) prioritize(e *entry[K], priority int) {
	waiting := e.request != notRequested || e.isDue()
	e.request = max(e.request, requestedLater)
	if waiting && priority <= e.priority {
		return
	}
	if e.isDue() {
		q.counts.addDepth(e.priority, -1)
		q.counts.addDepth(priority, 1)
	}
	e.priority = priority
	if !e.item.Waits() || !e.hasUndelivered() {
		e.item.Sequence = q.nextSequence()
	}
}

// schedule keeps the earliest time.
func (t *timing) schedule(at clock.Instant) {
	if t.scheduled == 0 || at < t.scheduled {
		t.scheduled = at
	}
}

func (q *Queue[K]) noteEvent(e *entry[K], revision uint32) {
	if revision == 0 || revision != e.revision {
		e.specChanged = true
		e.revision = revision
	}
	if q.ranksAsPoll(e) {
		// It goes behind the events that came before this one.
		e.item.Sequence = q.nextSequence()
	}
	if q.limits.QuietPeriod == 0 || e.request > requestedLater {
		e.request = requestedNow
		return
	}
	t := e.ensureTiming()
	t.lastEvent = q.scheduler.now
	if t.firstEvent == 0 {
		t.firstEvent = t.lastEvent
	}
}
