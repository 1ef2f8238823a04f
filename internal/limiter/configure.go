package limiter

import "github.com/sluice/sluice/internal/limiter/slots"

// configure commits the limits. If finish is not nil, nothing starts until it has been called.
func (q *Queue[K]) configure(limits Limits) (finish func()) {
	if q.shutDown {
		return nil
	}
	defer q.offerWorkers()
	first := !q.configured
	retime := q.limits.Timing != limits.Timing && q.entries.Len() > 0
	moveDeadlines := q.limits.CallTimeout != limits.CallTimeout && q.calls.Len() > 0
	inForce := q.maxReconciles()
	if first {
		inForce = limits.MaxReconciles
	}
	q.limits, q.configured = limits, true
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
	if !first && !retime && !moveDeadlines {
		return nil
	}

	q.beginUpdate()
	return func() {
		defer q.endUpdate()
		if first {
			q.awaitNamesakes()
			q.takeOverCalls()
		}
		if retime {
			q.retime()
		}
		if moveDeadlines {
			for c := range inBatches(q.scheduler, q.calls.Values()) {
				q.setDeadline(c)
			}
		}
	}
}

// setCapacity sets the queue's own limits, less what throttling has taken off.
func (q *Queue[K]) setCapacity() {
	capacity := q.limits.Capacity
	capacity.MaxReconciles = q.adaptive[slots.Reconciles].fit(q.maxReconciles(), q.limits.AdaptiveFloor, q.scheduler.now)
	capacity.MaxCalls = q.adaptive[slots.Calls].fit(capacity.MaxCalls, q.limits.AdaptiveFloor, q.scheduler.now)
	q.slots.SetCapacity(capacity)
	q.setExtraSlotAlarm()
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
	q.setAlarm()
	q.offerWorkers()
}

// retime brings every key in line with a new Timing.
func (q *Queue[K]) retime() {
	s := q.scheduler
	for e := range inBatches(s, q.entries.Values()) {
		if e.phase == dropped {
			continue
		}
		if e.async != nil {
			e.async.calls.SetBounds(q.limits.Backoff)
		}
		if at, _, _ := q.nextStart(e); at <= s.now && !e.isDue() {
			// By way of the timers, so that keys become due in the order of their new times.
			q.setTimer(e, at)
		} else {
			q.place(e)
		}
	}
	for q.placeTimedBatch() {
		s.letOthersIn()
	}
}
