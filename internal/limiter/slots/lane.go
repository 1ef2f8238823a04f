package slots

import (
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/limiter/collections"
)

// Item is a key's place among those that wait for one resource.
type Item struct {
	// Owner is the caller's, as Value is in container/list.
	Owner any
	// Ticket orders a lane, the lowest first. It may change only if the item then changes lanes.
	Ticket int64

	// lane is nil while the item does not wait.
	lane     *lane
	link     collections.Link[*Item]
	position int32
}

// lane is one group's items of one priority.
type lane struct {
	waiter   *waiter
	priority int
	// Nearly all items arrive in the order of their tickets. Those that come back to an earlier
	// place go to the heap.
	inOrder  collections.List[*Item]
	returned collections.Heap[int64, *Item]

	// level is nil while the lane takes no turns.
	level *level
	link  collections.Link[*lane]
	// passedOver keeps the level's count meanwhile, since a level goes with its last lane.
	passedOver int
}

// Waits reports whether the item is in a group.
func (it *Item) Waits() bool { return it.lane != nil }

// Put makes sure that the item waits in the group, for that resource and at that priority.
func (g *Group) Put(it *Item, r Resource, priority int) {
	w, old := &g.waiters[r], it.lane
	if old != nil && old.waiter == w && old.priority == priority {
		return
	}
	it.leaveLane()
	l := g.lanes[r].Get(priority)
	if l == nil {
		l = g.newLane(r, priority)
	}
	if it.lane = l; l.inOrder.Len() == 0 || l.inOrder.Back().Ticket < it.Ticket {
		l.inOrder.PushBack(&it.link, it)
	} else {
		l.returned.Put(&it.position, it, it.Ticket, 0)
	}
	w.countKeys(1)
	g.queue.markChanged()
	// Only now, so that a key that changes lanes does not cost its queue its place at a gate.
	old.dropIfEmpty()
}

// Remove takes the item out of its group, if it is in one.
func (it *Item) Remove() {
	l := it.lane
	it.leaveLane()
	l.dropIfEmpty()
}

func (it *Item) leaveLane() {
	if l := it.lane; l != nil {
		l.inOrder.Remove(&it.link)
		l.returned.Remove(&it.position)
		l.waiter.countKeys(-1)
		it.lane = nil
	}
}

// countKeys is for a group's waiter.
func (w *waiter) countKeys(change int) {
	w.keys += change
	w.queue.waiters[w.resource].keys += change
	if w.waitsAt == nil {
		w.queue.offered[w.resource] += change
	}
}

// Firsts yields the item that is next at each of the group's highest priorities.
func (g *Group) Firsts(r Resource) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for _, l := range g.lanes[r].Top {
			if !yield(l.first()) {
				return
			}
		}
	}
}

func (l *lane) first() *Item {
	if l.inOrder.Len() == 0 || l.returned.MinRank() < l.inOrder.Front().Ticket {
		return l.returned.Min()
	}
	return l.inOrder.Front()
}

func (g *Group) newLane(r Resource, priority int) *lane {
	q, l := g.queue, g.queue.spareLane
	if q.spareLane = nil; l == nil {
		l = new(lane)
	}
	*l = lane{waiter: &g.waiters[r], priority: priority}
	if leftOut := g.lanes[r].Insert(priority, l); leftOut != l {
		leftOut.leaveLevel()
		l.joinLevel(false)
	}
	return l
}

func (l *lane) dropIfEmpty() {
	if l == nil || l.inOrder.Len()+len(l.returned) > 0 {
		return
	}
	w, q := l.waiter, l.waiter.queue
	l.leaveLevel()
	w.group.lanes[w.resource].Remove(l.priority).joinLevel(false)
	q.spareLane = l
	for _, w := range [...]*waiter{w, &q.waiters[w.resource]} {
		if w.keys == 0 {
			w.withdraw()
		}
	}
}

// stepAside takes the group's lanes out of their levels while it waits at a gate.
func (g *Group) stepAside(r Resource) {
	g.queue.offered[r] -= g.waiters[r].keys
	for _, l := range g.lanes[r].Top {
		l.leaveLevel()
	}
}

// rejoin puts the lanes first in their levels, since that is where they left them.
func (g *Group) rejoin(r Resource) {
	g.queue.offered[r] += g.waiters[r].keys
	for _, l := range slices.Backward(g.lanes[r].Top) {
		l.joinLevel(true)
	}
}
