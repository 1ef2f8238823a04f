package limiter

import (
	"slices"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// ShutDown drops the keys that wait and tells every worker to leave. Running work goes on, and
// counts towards its budgets until it ends. Async calls and their outcomes are kept for a queue of
// the same name, in case the controller is started again.
func (q *Queue[K]) ShutDown() {
	q.scheduler.lock()
	defer q.unlock()
	if q.shutDown {
		return
	}
	q.shutDown = true
	q.signalDrained()
	q.workers.stopIdle(func(*worker[K]) bool { return true })
	q.setWakeUp()
	q.offerWorkers()
	if q.entries.Len() == 0 {
		q.close()
	}

	// A controller's queue shuts down in the background, so the next one may be there already.
	for _, other := range q.othersOfSameName() {
		if !other.shutDown && other.configured {
			other.takeOverCalls()
			other.stopAwaitingPredecessors()
		}
	}
	for _, e := range q.entriesInOrder() {
		q.place(e)
	}
}

// ShutDownWithDrain is ShutDown, and then waits for the running reconciles.
func (q *Queue[K]) ShutDownWithDrain() {
	q.ShutDown()
	<-q.drained
}

// ShuttingDown reports whether ShutDown has been called.
func (q *Queue[K]) ShuttingDown() bool {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	return q.shutDown
}

func (q *Queue[K]) signalDrained() {
	if q.shutDown && q.workers.busy.Len() == 0 {
		close(q.drained)
	}
}

// placeAfterShutDown keeps an entry only while it has running work, or outcomes that a restarted
// controller may still ask for.
func (q *Queue[K]) placeAfterShutDown(e *entry[K]) {
	now := q.scheduler.now
	checkAt := clock.Never
	q.setPhase(e, clock.Never)
	q.counts.setReason(&e.waitsFor, waits.None)
	if a := e.async; a != nil {
		q.setParking(e, notParked)
		a.item.Remove()
		switch {
		case e.holdsSlots():
		case a.calls.Empty() || q.config.Name == "" || q.scheduler.stopping || (a.keepUntil != 0 && a.keepUntil <= now):
			q.detachAsyncState(e)
		default:
			a.keepUntil = now.Add(outcomes.UnaskedLife)
			checkAt = a.keepUntil
		}
	}
	q.setTimer(e, checkAt)
	if e.worker != nil || e.async != nil {
		return
	}
	q.drop(e)
	if q.entries.Len() == 0 {
		q.close()
	}
}

// close takes an empty queue that has shut down out of the scheduler.
func (q *Queue[K]) close() {
	q.slots.Close()
	queues := q.scheduler.queues
	name := q.config.Name
	queues[name] = slices.DeleteFunc(queues[name], func(other Tunable) bool { return other == q })
	if len(queues[name]) == 0 {
		delete(queues, name)
	}
}
