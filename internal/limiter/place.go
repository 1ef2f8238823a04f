package limiter

import (
	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// place puts an entry where its state says it belongs: among the keys that wait for a slot, under
// a timer, or nowhere. Every change to an entry ends here.
func (q *Queue[K]) place(e *entry[K]) {
	if q.shutDown {
		q.placeAfterShutDown(e)
		return
	}
	// checkAt is when to place the entry again.
	now := q.scheduler.now
	checkAt := clock.Never
	if e.async != nil {
		checkAt = q.expireOutcomes(e)
	}

	at, reason, dueRequest := q.nextStart(e)
	e.request = max(e.request, dueRequest)
	q.regroup(e)
	q.setPhase(e, at)
	q.spendDelay(e)
	switch e.phase {
	case due:
		reason = waits.None
	case runningAndDue:
		reason = waits.OwnReconcile
	default:
		checkAt = min(checkAt, at, q.readinessCheckAt(e))
	}

	if e.async != nil {
		checkAt, reason = q.placeParked(e, checkAt, reason)
		q.dropAsyncStateIfUnused(e)
	}
	q.counts.setReason(&e.waitsFor, reason)

	unused := e.phase == idle && e.async == nil
	if rememberUntil := q.intervalEnd(e); unused && rememberUntil > now {
		unused = false
		checkAt = rememberUntil
	}
	q.setTimer(e, checkAt)
	if unused {
		q.drop(e)
	}
}

// nextTrigger returns the earliest of the times for which the key has been queued, or Never, and the
// strongest of the requests whose time has come.
func (q *Queue[K]) nextTrigger(e *entry[K]) (at clock.Instant, reason waits.Reason, dueRequest request) {
	at = clock.Never
	consider := func(other clock.Instant, otherReason waits.Reason, kind request) {
		if other < at {
			at = other
			reason = otherReason
		}
		if other <= q.scheduler.now {
			dueRequest = max(dueRequest, kind)
		}
	}
	if t := e.timing; t != nil && !q.draining {
		if t.scheduled != 0 {
			consider(t.scheduled, waits.Scheduled, requestedNow)
		}
		if t.requeue.pending {
			consider(q.limits.Polling.end(&t.requeue), waits.Scheduled, t.requeue.request())
		}
		if t.lastEvent != 0 {
			consider(min(t.lastEvent.Add(q.limits.QuietPeriod), t.firstEvent.Add(q.limits.MaxWait)), waits.Debounce, requestedNow)
		}
		if e.inBackoff() {
			consider(q.limits.Backoff.End(t.retry), reasonOf(t.retry), retryIsDue)
		}
	}
	if e.async != nil {
		if next, retry := e.async.calls.NextReconcile(); retry != nil {
			consider(next, reasonOf(retry), retryIsDue)
		} else {
			consider(next, waits.Scheduled, requestedNow)
		}
	}
	return at, reason, dueRequest
}

func reasonOf(retry *backoff.Retry) waits.Reason {
	if retry.Quiet {
		return waits.Busy
	}
	return waits.Backoff
}

// nextStart returns when the key is due, or Never, and what it waits for until then. It also passes
// on which request's time has come.
func (q *Queue[K]) nextStart(e *entry[K]) (at clock.Instant, reason waits.Reason, dueRequest request) {
	at, reason, dueRequest = q.nextTrigger(e)
	if at > q.scheduler.now && (e.request > requestedLater || e.hasUndelivered()) {
		at = clock.Start
	}
	earliest, earliestReason := q.earliestStart(e)
	if e.async != nil && e.async.restUntil > earliest && !e.hasUndelivered() {
		earliest = e.async.restUntil
		earliestReason = waits.AsyncSlot
	}
	if earliest > at {
		at = earliest
		reason = earliestReason
	}
	return at, reason, dueRequest
}

// earliestStart returns the time before which the key may not start, whatever asks for it.
func (q *Queue[K]) earliestStart(e *entry[K]) (clock.Instant, waits.Reason) {
	if q.waitsForSpecChange(e) {
		if end := q.limits.Backoff.End(e.retry()); end > q.intervalEnd(e) {
			return end, waits.SpecChange
		}
	}
	return q.intervalEnd(e), waits.MinInterval
}

// waitsForSpecChange reports whether the key has a backoff that no event so far may end.
func (q *Queue[K]) waitsForSpecChange(e *entry[K]) bool {
	return q.limits.SpecChangeOnly && !e.specChanged && e.inBackoff()
}

func (q *Queue[K]) intervalEnd(e *entry[K]) clock.Instant {
	if e.startedAt == 0 || q.limits.MinInterval == 0 {
		return 0
	}
	return e.startedAt.Add(q.limits.MinInterval)
}

// spendDelay has a FIFO queue follow client-go, where a key has one delay, the shortest, which is
// spent when it ends and not when the key starts.
func (q *Queue[K]) spendDelay(e *entry[K]) {
	t := e.timing
	now := q.scheduler.now
	if !q.config.FIFO || e.request <= requestedLater || t == nil {
		return
	}
	scheduleIsOver := t.scheduled != 0 && t.scheduled <= now
	backoffIsOver := e.inBackoff() && q.limits.Backoff.End(t.retry) <= now
	if !scheduleIsOver && !backoffIsOver && !q.requeueIsOver(&t.requeue) {
		return
	}
	t.scheduled = 0
	q.spendRequeue(&t.requeue)
	if t.retry != nil {
		t.retry.Pending = false
	}
}

// setPhase is for a key whose next start is at that time.
func (q *Queue[K]) setPhase(e *entry[K], nextStart clock.Instant) {
	was := e.phase
	wasDue := e.isDue()
	isDue := nextStart <= q.scheduler.now
	switch {
	case e.worker != nil && isDue:
		e.phase = runningAndDue
	case e.worker != nil:
		e.phase = running
	case isDue:
		e.phase = due
	case nextStart != clock.Never:
		e.phase = delayed
	default:
		e.phase = idle
	}

	if isDue && !wasDue {
		e.dueSince = q.scheduler.now
		q.counts.addDepth(e.priority, 1)
		q.scheduler.afterUnlock(q.observeQueued)
	} else if wasDue && !isDue {
		q.counts.addDepth(e.priority, -1)
		if q.config.Unqueued != nil {
			q.scheduler.afterUnlock(q.config.Unqueued)
		}
	}

	if e.phase != due {
		e.item.Remove()
		return
	}
	if was != due && (e.request == notRequested || q.config.FIFO) {
		e.item.Sequence = q.nextSequence()
	}
	priority := min(e.priority, slots.Urgent-1)
	if e.hasUndelivered() {
		priority = slots.Urgent
	} else if q.ranksAsPoll(e) {
		priority = min(priority, pollPriority)
	}
	e.group.Put(&e.item, slots.Reconciles, priority)
}
