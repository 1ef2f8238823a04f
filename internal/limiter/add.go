package limiter

import (
	"time"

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
		q.lockAndAdd(key, options)
	}
}

func (q *Queue[K]) lockAndAdd(key K, options AddOpts) {
	facts := q.inspectAndLock(key)
	defer q.unlock()
	if q.shutDown {
		return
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
		q.backOff(e, options.After)
	}
	switch {
	case options.After > 0 && e.worker != nil && options.After == e.worker.result.RequeueAfter:
		q.noteRequeue(e, &e.worker.result)
		q.config.Observer.Delayed()
	case options.After > 0:
		e.ensureTiming().schedule(q.scheduler.now.Add(options.After))
		q.config.Observer.Delayed()
	case !options.RateLimited || options.After < 0:
		q.countEvent(e)
		q.noteEvent(e, facts.Revision)
	}
	q.place(e)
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
	if !e.item.Waits() || !e.hasNews() {
		e.item.Ticket = q.nextTicket()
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
		e.specChanged, e.revision = true, revision
	}
	if q.ranksAsPoll(e) {
		// It goes behind the events that came before this one.
		e.item.Ticket = q.nextTicket()
	}
	if q.limits.QuietPeriod == 0 || e.request > requestedLater {
		e.request = requestedNow
		return
	}
	t := e.ensureTiming()
	if t.lastEvent = q.scheduler.now; t.firstEvent == 0 {
		t.firstEvent = t.lastEvent
	}
}

func (q *Queue[K]) backOff(e *entry[K], after time.Duration) {
	retry, bounds, now := q.ensureRetry(e), q.limits.Backoff, q.scheduler.now
	w := e.worker
	if w == nil || !w.early || bounds.BaseDelay == 0 || retry.Failures == 0 {
		retry.Failures++
	}
	if w != nil {
		// The controller has recovered from the panic, if there was one.
		w.result.Aborted = false
	}

	earlier := *retry
	retry.Begin(now, q.codeDelay(e))
	if after == 0 && bounds.End(retry) > now {
		q.config.Observer.Delayed()
	}
	if earlier.Pending && bounds.End(&earlier) < bounds.End(retry) {
		e.timing.schedule(bounds.End(&earlier))
	}
}

// codeDelay asks the code's rate limiter even under a BaseDelay, so that its count is right when that goes.
func (q *Queue[K]) codeDelay(e *entry[K]) time.Duration {
	if e.async != nil && e.worker != nil && !e.worker.result.Failure.Conflict {
		if delay, received := e.async.calls.DelayOfReceivedFailure(); received {
			return delay
		}
	}
	return q.config.RateLimiter.When(e.key)
}

// Forget resets a key's backoff, unless its reconcile has only been parked.
func (q *Queue[K]) Forget(key K) {
	if q.histories.Load() == 0 || q.lockAndResetBackoff(key) {
		q.config.RateLimiter.Forget(key)
	}
}

// lockAndResetBackoff reports whether the code's rate limiter is to forget the key as well.
func (q *Queue[K]) lockAndResetBackoff(key K) bool {
	// The bare mutex: this may run for every key, and needs neither the time nor a dispatch.
	q.scheduler.mu.Lock()
	defer q.scheduler.mu.Unlock()
	e := q.entries.Get(key)
	if e == nil {
		return true
	}
	if e.async != nil && e.async.parking == refused {
		return false
	}
	if e.inBackoff() {
		// A retry that is still to come keeps its time.
		e.timing.schedule(q.limits.Backoff.End(e.retry()))
	}
	q.dropRetry(e)
	if e.async != nil && e.async.calls.Failing() {
		// The code's limiter has one count for a key, and async failures still need it.
		e.async.owesForget = true
		return false
	}
	return true
}
