package slots

import (
	"math"
	"slices"

	"github.com/sluice/sluice/internal/limiter/collections"
)

// Urgent is the highest priority. It lets the next lower one have a turn, even without fairPriorities.
const Urgent = math.MaxInt

// level is the lanes of one priority, which take turns.
type level struct {
	priority int
	lanes    collections.List[*lane]
	// passedOver counts the starts in a row that went to the level just above.
	passedOver int
}

// nextLane returns the lane whose first item is to start next, or nil. It does not look at gates.
//
// Keys that wait for an async slot go first, so that a free slot is soon used. They alternate with
// Urgent keys, and let an ordinary key go once that has been passed over too often.
func (q *Queue) nextLane() *lane {
	due := q.nextLevel(Reconciles)
	if due != nil && q.holdQueueGate() != nil {
		due = q.levels[Reconciles].Get(Urgent)
	}
	parked := q.nextLevel(Calls)
	switch {
	case parked == nil || q.waiters[Calls].waitsAt != nil:
	case due == nil, due.priority == Urgent && !q.urgentIsNext:
		return parked.lanes.Front()
	case due.priority != Urgent && q.ordinaryLevel().passedOver < Patience:
		return parked.lanes.Front()
	}
	if due == nil {
		return nil
	}
	return due.lanes.Front()
}

// nextLevel returns the highest level, unless the one below it has been passed over too often.
func (q *Queue) nextLevel(r Resource) *level {
	levels := q.levels[r].Top
	if len(levels) == 0 {
		return nil
	}
	i := 0
	for q.yields(r, i) && levels[i+1].passedOver >= Patience {
		i++
	}
	return levels[i]
}

// yields reports whether the level at index i ever lets the one below it go first.
func (q *Queue) yields(r Resource, i int) bool {
	levels := q.levels[r].Top
	return i+1 < len(levels) && (q.fairPriorities || r == Calls || levels[i].priority == Urgent)
}

// ordinaryLevel returns the highest level of due keys that is not Urgent, or nil.
func (q *Queue) ordinaryLevel() *level {
	for _, l := range q.levels[Reconciles].Top {
		if l.priority != Urgent {
			return l
		}
	}
	return nil
}

// endTurn records that the lane's first item starts, and who is passed over for it.
func (q *Queue) endTurn(l *lane) {
	r := l.waiter.resource
	levels := q.levels[r].Top
	chosen := slices.Index(levels, l.level)
	for _, served := range levels[:chosen+1] {
		served.passedOver = 0
	}
	if q.yields(r, chosen) {
		levels[chosen+1].passedOver++
	}
	l.level.lanes.Rotate()

	if r == Calls {
		q.urgentIsNext = q.levels[Reconciles].Get(Urgent) != nil
		if ordinary := q.ordinaryLevel(); ordinary != nil {
			ordinary.passedOver++
		}
	} else if l.priority == Urgent {
		q.urgentIsNext = false
	}
}

// joinLevel lets a lane take turns, unless its group waits at a gate. The lane may be nil.
func (l *lane) joinLevel(atFront bool) {
	if l == nil || l.waiter.waitsAt != nil {
		return
	}
	q := l.waiter.queue
	levels := &q.levels[l.waiter.resource]
	if l.level = levels.Get(l.priority); l.level == nil {
		if l.level, q.spareLevel = q.spareLevel, nil; l.level == nil {
			l.level = new(level)
		}
		*l.level = level{priority: l.priority}
		levels.Insert(l.priority, l.level)
	}
	l.level.passedOver = max(l.level.passedOver, l.passedOver)
	if atFront {
		l.level.lanes.PushFront(&l.link, l)
	} else {
		l.level.lanes.PushBack(&l.link, l)
	}
}

// leaveLevel undoes joinLevel. The lane may be nil.
func (l *lane) leaveLevel() {
	if l == nil || l.level == nil {
		return
	}
	l.passedOver = l.level.passedOver
	if l.level.lanes.Remove(&l.link); l.level.lanes.Len() == 0 {
		q := l.waiter.queue
		q.levels[l.waiter.resource].Remove(l.priority)
		q.spareLevel = l.level
	}
	l.level = nil
}
