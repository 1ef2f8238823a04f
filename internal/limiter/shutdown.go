package limiter

import (
	"slices"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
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
	q.workers.shrinkAlarm.stop()
	q.offerWorkers()
	if q.entries.Len() == 0 {
		q.close()
	}

	// A controller's queue shuts down in the background, so the next one may be there already.
	for _, other := range q.namesakes() {
		if !other.shutDown && other.configured {
			other.beginUpdate()
			other.takeOverCalls()
			other.endUpdate()
		}
	}
	for e := range inBatches(q.scheduler, q.entries.Values()) {
		if e.phase != dropped {
			q.place(e)
		}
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
	now, checkAt := q.scheduler.now, clock.Never
	q.setPhase(e, clock.Never)
	q.counts.setReason(&e.waitsFor, notWaiting)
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
	if q.setTimer(e, checkAt); e.worker == nil && e.async == nil {
		if q.drop(e); q.entries.Len() == 0 {
			q.close()
		}
	}
}

// close takes an empty queue that has shut down out of the scheduler.
func (q *Queue[K]) close() {
	q.slots.Close()
	queues, name := q.scheduler.queues, q.config.Name
	if queues[name] = slices.DeleteFunc(queues[name], func(other Tunable) bool { return other == q }); len(queues[name]) == 0 {
		delete(queues, name)
	}
}

// namesakes returns the other queues of the same controller.
func (q *Queue[K]) namesakes() (others []*Queue[K]) {
	if q.config.Name == "" {
		return nil
	}
	for _, queue := range q.scheduler.queues[q.config.Name] {
		if other, ok := queue.(*Queue[K]); ok && other != q {
			others = append(others, other)
		}
	}
	return others
}

// takeOverCalls moves here the async calls of earlier queues of the same controller, with their slots.
func (q *Queue[K]) takeOverCalls() {
	for _, old := range q.namesakes() {
		if !old.shutDown {
			continue
		}
		for from := range inBatches(q.scheduler, old.entries.Values()) {
			if from.async != nil && !from.async.calls.Empty() && !q.shutDown {
				q.takeOverKey(old, from)
			}
		}
	}
}

func (q *Queue[K]) takeOverKey(old *Queue[K], from *entry[K]) {
	a, to := from.async, q.entries.Get(from.key)
	if to == nil {
		// The old facts serve until the key is next inspected.
		var group slots.GroupKey
		if *q.inspector.Load() != nil {
			group = from.group.GroupKey
		}
		to = q.newEntry(from.key, group)
	} else if to.async != nil {
		// Both controllers ran at the same time, and each has made its own calls.
		return
	}
	old.setParking(from, notParked)
	a.item.Remove()
	a.keepUntil = 0
	if from.worker != nil {
		// What the old controller's reconcile does with its outcomes will not be heard here.
		a.calls.EndReconcile(false, false, q.scheduler.now)
	}
	for c := range a.running.All() {
		old.calls.Remove(c.Call)
		q.calls.Put(c.Call, c)
		q.setDeadline(c)
	}
	from.group.AddHeld(slots.Calls, -a.running.Len())
	to.group.AddHeld(slots.Calls, a.running.Len())
	old.detachAsyncState(from)
	q.attachAsyncState(to, a)
	old.place(from)
	q.place(to)
}
