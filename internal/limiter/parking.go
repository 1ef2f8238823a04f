package limiter

import (
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// parking is explained in the package's comment. In every state but the first, the key keeps its
// place among those that want an async slot.
type parking uint8

const (
	notParked parking = iota
	refused
	parked
	parkedUntilDue
	reserved
)

// asyncState is what an entry has while its key is parked or has async calls.
type asyncState[K comparable] struct {
	// queue and entry change if the controller is restarted.
	queue *Queue[K]
	entry *entry[K]
	calls outcomes.Set
	// running are those of the calls that hold a slot.
	running collections.List[*runningCall[K]]
	// keepUntil is when the outcomes of a queue that has shut down are dropped.
	keepUntil clock.Instant
	// owesForget is true if the code's rate limiter is to forget the key once no call is failing.
	owesForget bool

	parking  parking
	parkedAt clock.Instant
	// item waits for an async slot while the key is parked and could start.
	item     slots.Item
	priority int
	// reruns counts the reconciles in a row that were refused a slot and were due again as they ended.
	reruns int
	// restUntil, if set, is the time before which the key starts only with a slot or for an outcome.
	restUntil clock.Instant
	// expiredRests counts the rests in a row that ended with no slot. Each doubles the next.
	expiredRests int
}

// underWay reports whether a call runs, waits for a slot, or has just ended.
func (a *asyncState[K]) underWay() bool {
	return a.running.Len() > 0 || a.parking != notParked || a.calls.HasUndelivered()
}

func (q *Queue[K]) ensureAsyncState(e *entry[K]) *asyncState[K] {
	if e.async == nil {
		q.attachAsyncState(e, &asyncState[K]{})
	}
	return e.async
}

func (q *Queue[K]) attachAsyncState(e *entry[K], a *asyncState[K]) {
	e.async = a
	a.queue = q
	a.entry = e
	a.item.Owner = e
	a.calls.SetBounds(q.limits.Backoff)
	q.histories.Add(1)
}

func (q *Queue[K]) detachAsyncState(e *entry[K]) {
	e.async.entry = nil
	e.async = nil
	q.histories.Add(-1)
}

func (q *Queue[K]) dropAsyncStateIfUnused(e *entry[K]) {
	a := e.async
	if a.owesForget && !a.calls.Failing() {
		a.owesForget = false
		if e.retry() == nil {
			q.forgetAfterUnlock(e.key)
		}
	}
	if a.parking == notParked && a.calls.Empty() {
		q.detachAsyncState(e)
	}
}

// takeCallSlot gets an async slot for a running reconcile, or parks its key.
func (q *Queue[K]) takeCallSlot(e *entry[K]) bool {
	a := e.async
	now := q.scheduler.now
	mayStart := q.halted() == waits.None
	if a.parking == notParked {
		a.parkedAt = now
		a.priority = e.priority
		a.item.Sequence = q.nextSequence()
	}
	switch {
	case a.parking == reserved && mayStart && e.group.CallsFit():
		a.parking = notParked
		q.counts.reserved--
	case a.parking != reserved && mayStart && e.group.TryCall():
		// A reconcile that was refused a slot for another object keeps its place.
		if a.parking != refused {
			a.parking = notParked
		}
	default:
		q.setParking(e, refused)
		return false
	}
	q.config.Observer.CallStarted(now.Sub(a.parkedAt))
	return true
}

// reserve is for a parked key that has been granted an async slot, and is about to start.
func (q *Queue[K]) reserve(e *entry[K]) {
	e.async.parking = reserved
	q.counts.reserved++
	if q.config.FreeParkedStarts {
		e.group.RefundBudgetTokens()
	}
	q.setPhase(e, q.scheduler.now)
}

// setParking gives back the slot that the key has reserved, if any.
func (q *Queue[K]) setParking(e *entry[K], state parking) {
	if e.async.parking == reserved {
		q.counts.reserved--
		e.group.AddHeld(slots.Calls, -1)
	}
	e.async.parking = state
}

// placeParked has a parked key wait for a slot if it could start now. It takes and returns when to
// place the key again, and what it is counted under.
func (q *Queue[K]) placeParked(e *entry[K], checkAt clock.Instant, reason waits.Reason) (clock.Instant, waits.Reason) {
	a := e.async
	if a.parking == parkedUntilDue && (e.isDue() || a.restUntil != 0) {
		a.parking = parked
	}
	if a.parking != parked || e.worker != nil {
		a.item.Remove()
		return checkAt, reason
	}
	if at, cause := q.earliestStart(e); at > q.scheduler.now {
		a.item.Remove()
		if e.phase == idle {
			reason = cause
		}
		return min(checkAt, at), reason
	}
	e.group.Put(&a.item, slots.Calls, min(a.priority, slots.Urgent-1))
	return checkAt, waits.None
}

// endAsyncReconcile decides, when a reconcile ends, what becomes of its outcomes and its key's place.
func (q *Queue[K]) endAsyncReconcile(e *entry[K], result Result) {
	a := e.async
	now := q.scheduler.now
	// A long wait is not the next step of the work that wanted a slot.
	nextStep := result.RequeueAfter > 0 && !q.limits.Polling.covers(result.RequeueAfter)
	comesBack := e.request != notRequested && (result.Failed || result.Requeue || nextStep)
	if a.calls.EndReconcile(!result.Failed && !result.Requeue, result.Failure.Conflict, now) {
		q.requestNow(e)
	}

	q.countRerun(e)

	switch {
	case a.parking == notParked:
	case comesBack && (result.Failed || a.parking != refused):
		q.setParking(e, parkedUntilDue)
	case a.parking == refused:
		q.setParking(e, parked)
	default:
		q.setParking(e, notParked)
	}
}

// countRerun makes a key rest that is refused again and again. A key gets a slot only between its
// reconciles, so one that always runs would never get any.
func (q *Queue[K]) countRerun(e *entry[K]) {
	a := e.async
	if a.parking != refused || !e.isDue() {
		a.reruns = 0
		a.expiredRests = 0
		return
	}
	a.reruns++
	if a.reruns == slots.Patience {
		a.reruns = 0
		a.restUntil = q.scheduler.now.Add(slots.FirstReservation << a.expiredRests)
	}
}

// endRest is for a key that starts.
func (a *asyncState[K]) endRest(now clock.Instant) {
	if a.restUntil != 0 && a.restUntil <= now {
		a.expiredRests++
	}
	a.restUntil = 0
}

// requestNow queues a key on behalf of its async calls.
func (q *Queue[K]) requestNow(e *entry[K]) {
	if e.request == notRequested && !e.item.Waits() {
		e.item.Sequence = q.nextSequence()
	}
	e.request = requestedNow
}

// expireOutcomes drops the outcomes whose time is up, and returns when the next one's is. None goes
// while a reconcile runs or is about to.
func (q *Queue[K]) expireOutcomes(e *entry[K]) clock.Instant {
	a := e.async
	if e.worker != nil || e.request > requestedLater || e.hasUndelivered() || (e.timing != nil && e.timing.lastEvent != 0) {
		return clock.Never
	}
	next, reconcile := a.calls.Expire(q.scheduler.now, e.inBackoff() || a.parking != notParked)
	if reconcile {
		q.requestNow(e)
	}
	return next
}
