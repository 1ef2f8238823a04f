package limiter

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// predecessorWait is how long a new queue gives an earlier one of the same controller to shut down.
const predecessorWait = time.Second

// awaitPredecessors holds a new queue back while an earlier one may still have calls to hand over. A
// controller's queue shuts down in the background, so one that was stopped can still look alive.
func (q *Queue[K]) awaitPredecessors() {
	mayHandOver := func(other *Queue[K]) bool { return !other.shutDown && other.histories.Load() > 0 }
	if slices.ContainsFunc(q.othersOfSameName(), mayHandOver) {
		q.predecessorWaitEnd = q.scheduler.now.Add(predecessorWait)
		q.setWakeUp()
	}
}

func (q *Queue[K]) stopAwaitingPredecessors() {
	q.predecessorWaitEnd = clock.Never
	q.setWakeUp()
	q.offerWorkers()
}

// othersOfSameName returns the other queues of the same controller.
func (q *Queue[K]) othersOfSameName() (others []*Queue[K]) {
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
	for _, old := range q.othersOfSameName() {
		if !old.shutDown {
			continue
		}
		for _, from := range old.entriesInOrder() {
			if from.async != nil && !from.async.calls.Empty() {
				q.takeOverKey(old, from)
			}
		}
	}
}

func (q *Queue[K]) takeOverKey(old *Queue[K], from *entry[K]) {
	a := from.async
	to := q.entries.Get(from.key)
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
		a.calls.AbandonReconcile()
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
