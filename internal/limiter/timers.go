package limiter

import "github.com/sluice/sluice/internal/limiter/clock"

// setTimer has the entry placed again at that time.
func (q *Queue[K]) setTimer(e *entry[K], at clock.Instant) {
	switch {
	case at != clock.Never:
		q.timers.Put(&e.ensureTiming().position, e, at, e.item.Sequence)
	case e.timing != nil:
		q.timers.Remove(&e.timing.position)
	default:
		return
	}
	q.setWakeUp()
}

// setWakeUp tells the scheduler when to call wakeUp. It follows each change of one of these times.
func (q *Queue[K]) setWakeUp() {
	at := clock.Never
	if !q.readingReadiness {
		at = q.timers.MinRank()
	}
	if !q.shutDown {
		at = min(at, q.predecessorWaitEnd, q.workers.shrinkAt, q.capacityChangesAt)
	}
	if at == clock.Never {
		q.scheduler.wakeUps.Remove(&q.wakeUpPosition)
	} else {
		q.scheduler.wakeUps.Put(&q.wakeUpPosition, q, at, q.id)
	}
}

// wakeUp does whatever the time has come for.
func (q *Queue[K]) wakeUp() {
	now := q.scheduler.now
	if q.predecessorWaitEnd <= now {
		q.predecessorWaitEnd = clock.Never
	}
	if q.workers.shrinkAt <= now {
		q.shrink()
	}
	if q.capacityChangesAt <= now {
		q.expireLowerLimit()
		q.setCapacity()
	}
	q.handleTimers()
	q.setWakeUp()
	q.offerWorkers()
}

// handleTimers places the entries whose time has come, once it is known which of them are retries.
func (q *Queue[K]) handleTimers() {
	if q.readingReadiness {
		return
	}
	now := q.scheduler.now
	checks := q.readinessChecks(now)
	if len(checks) == 0 {
		q.placeTimed(now)
		return
	}
	// A goroutine of its own, so that a slow cache holds up the timers of no other queue.
	q.readingReadiness = true
	q.setWakeUp()
	go q.readReadinessAndPlace(checks, now)
}

func (q *Queue[K]) placeTimed(upTo clock.Instant) {
	for q.timers.MinRank() <= upTo {
		e := q.timers.Min()
		if q.readinessCheckAt(e) <= upTo {
			// New limits have brought it forward since the others were read.
			e.timing.requeue.checked = true
		}
		if !e.isDue() {
			// Keys start in the order in which they became due.
			e.item.Sequence = q.nextSequence()
		}
		q.place(e)
	}
}
