package limiter

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/slots"
)

// namesakeWait is how long a new queue gives an earlier one of the same controller to shut down.
const namesakeWait = time.Second

// awaitNamesakes holds a new queue back while an earlier one may still have calls to hand over. A
// controller's queue shuts down in the background, so one that was stopped can still look alive.
func (q *Queue[K]) awaitNamesakes() {
	q.awaitsNamesake = slices.ContainsFunc(q.namesakes(), func(other *Queue[K]) bool {
		return !other.shutDown && other.histories.Load() > 0
	})
	if q.awaitsNamesake {
		q.namesakeAlarm.ring = q.stopAwaitingNamesakes
		q.namesakeAlarm.set(q.scheduler, q.scheduler.now.Add(namesakeWait))
	}
}

func (q *Queue[K]) stopAwaitingNamesakes() {
	q.awaitsNamesake = false
	q.namesakeAlarm.stop()
	q.offerWorkers()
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
