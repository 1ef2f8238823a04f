package limiter

import "github.com/sluice/sluice/internal/limiter/slots"

// configure puts limits in force, and brings the waiting keys and the running calls in line with them.
func (q *Queue[K]) configure(limits Limits) {
	if q.shutDown {
		return
	}
	limits.Backoff.ReplaceOverallRate = limits.RetryRate.Burst > 0
	old := q.limits
	first := !q.configured
	inForce := q.maxReconciles()
	if first {
		inForce = limits.MaxReconciles
	}
	q.limits = limits
	q.configured = true
	q.configureAuto(inForce)
	if limits.AdaptiveFloor == 0 {
		clear(q.adaptive[:])
	}
	q.setCapacity()
	q.slots.SetBudgets(limits.Budgets)
	q.slots.SetPaused(limits.Paused)
	q.slots.SetRetryRate(limits.RetryRate)
	q.slots.SetMaxThrottle(limits.MaxRetryAfter)
	q.slots.SetOrder(limits.FairPriorities || limits.Polling.Enabled, limits.HoldQueue)

	if first {
		q.awaitPredecessors()
		q.takeOverCalls()
	}
	if limits.Timing != old.Timing {
		q.retime()
	}
	if limits.CallTimeout != old.CallTimeout {
		for c := range q.calls.Values() {
			q.setDeadline(c)
		}
	}
	q.offerWorkers()
}

// setCapacity sets the queue's own limits, less what throttling has taken off.
func (q *Queue[K]) setCapacity() {
	capacity := q.limits.Capacity
	capacity.MaxReconciles = q.adaptive[slots.Reconciles].fit(q.maxReconciles(), q.limits.AdaptiveFloor, q.scheduler.now)
	capacity.MaxCalls = q.adaptive[slots.Calls].fit(capacity.MaxCalls, q.limits.AdaptiveFloor, q.scheduler.now)
	q.slots.SetCapacity(capacity)
	q.capacityChangesAt = min(q.nextExtraSlotAt(), q.lowerLimitExpiresAt())
	q.setWakeUp()
}

// Suspend lets nothing start until resume is called, for a change that takes several steps.
func (q *Queue[K]) Suspend() (resume func()) {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	q.beginUpdate()
	return func() {
		q.scheduler.lock()
		defer q.scheduler.unlock()
		q.endUpdate()
	}
}

// beginUpdate keeps keys from starting while only some of them have been brought up to date.
func (q *Queue[K]) beginUpdate() {
	q.updates++
	q.offerWorkers()
}

func (q *Queue[K]) endUpdate() {
	q.updates--
	q.offerWorkers()
}

// retime brings every key in line with a new Timing.
func (q *Queue[K]) retime() {
	for _, e := range q.entriesInOrder() {
		if e.async != nil {
			e.async.calls.SetBounds(q.limits.Backoff)
		}
		if at, _, _ := q.nextStart(e); at <= q.scheduler.now && !e.isDue() {
			// By way of the timers, so that keys become due in the order of their new times.
			q.setTimer(e, at)
		} else {
			q.place(e)
		}
	}
	q.handleTimers()
}
