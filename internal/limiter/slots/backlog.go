package slots

import (
	"iter"

	"github.com/sluice/sluice/internal/limiter/collections"
)

// Item is a key's place among those that wait for one resource.
type Item struct {
	// Owner is the caller's, as Value is in container/list.
	Owner any
	// Sequence orders the items of one priority, the lowest first. While the item waits, it may change
	// only together with the priority or the group.
	Sequence int64

	// fifo is nil while the item does not wait.
	fifo     *fifo
	link     collections.Link[*Item]
	position int32
}

// backlog is one group's items of one class.
type backlog struct {
	// member is its place among the queue's backlogs of that class.
	member member[*backlog]
	waiter *waiter
	class  class

	fifos      rotation[*fifo]
	byPriority collections.Table[int, *fifo]
}

// fifo is a backlog's items of one priority. It is never empty.
type fifo struct {
	member  member[*fifo]
	backlog *backlog
	// Nearly all items arrive in the order of their Sequence. Those that come back to an earlier
	// place go to the heap.
	inOrder  collections.List[*Item]
	returned collections.Heap[int64, *Item]
}

// Waits reports whether the item is in a group.
func (it *Item) Waits() bool { return it.fifo != nil }

// Put makes sure that the item waits in the group, for that resource and at that priority.
func (g *Group) Put(it *Item, r Resource, priority int) {
	b := &g.backlogs[classOf(r, priority)]
	old := it.fifo
	if old != nil && old.backlog == b && old.member.priority == priority {
		return
	}
	if old != nil {
		old.remove(it)
	}
	b.fifoFor(priority).add(it)
	g.queue.markChanged()
	if old != nil {
		// Only now, so that a key that moves does not cost its queue its place among a limit's waiters.
		old.dropIfEmpty()
	}
}

// Remove takes the item out of its group, if it is in one.
func (it *Item) Remove() {
	if f := it.fifo; f != nil {
		f.remove(it)
		f.dropIfEmpty()
	}
}

// Firsts yields the item that is next at each of the group's priorities.
func (g *Group) Firsts(r Resource) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for b := range g.backlogsFor(r) {
			for m := range b.fifos.byTurn.All() {
				if !yield(m.value.first()) {
					return
				}
			}
		}
	}
}

func (g *Group) backlogsFor(r Resource) iter.Seq[*backlog] {
	return func(yield func(*backlog) bool) {
		for i := range g.backlogs {
			if b := &g.backlogs[i]; b.waiter.resource == r && !yield(b) {
				return
			}
		}
	}
}

func (b *backlog) fifoFor(priority int) *fifo {
	f := b.byPriority.Get(priority)
	if f == nil {
		f = &fifo{backlog: b}
		f.member = member[*fifo]{value: f, priority: priority}
		b.byPriority.Put(priority, f)
		b.fifos.put(&f.member)
		b.updatePlace()
	}
	return f
}

// updatePlace has the backlog take turns in its queue while it has items and its group is not blocked.
func (b *backlog) updatePlace() {
	backlogs := &b.waiter.queue.backlogs[b.class]
	switch {
	case b.fifos.isEmpty():
		backlogs.remove(&b.member)
		b.member.turn = 0
	case b.waiter.blockedBy != nil:
		// It keeps its turn for when it comes back.
		backlogs.remove(&b.member)
	default:
		b.member.priority = b.fifos.highestPriority()
		backlogs.put(&b.member)
	}
}

func (f *fifo) add(it *Item) {
	it.fifo = f
	if f.inOrder.Len() == 0 || f.inOrder.Back().Sequence < it.Sequence {
		f.inOrder.PushBack(&it.link, it)
	} else {
		f.returned.Put(&it.position, it, it.Sequence, 0)
	}
	f.backlog.waiter.countKeys(1)
}

func (f *fifo) remove(it *Item) {
	it.fifo = nil
	f.inOrder.Remove(&it.link)
	f.returned.Remove(&it.position)
	f.backlog.waiter.countKeys(-1)
}

func (f *fifo) first() *Item {
	if f.inOrder.Len() == 0 || f.returned.MinRank() < f.inOrder.Front().Sequence {
		return f.returned.Min()
	}
	return f.inOrder.Front()
}

func (f *fifo) dropIfEmpty() {
	if f.inOrder.Len()+len(f.returned) > 0 {
		return
	}
	b := f.backlog
	b.byPriority.Remove(f.member.priority)
	b.fifos.remove(&f.member)
	b.updatePlace()
	for _, w := range [...]*waiter{b.waiter, &b.waiter.queue.waiters[b.waiter.resource]} {
		if w.keys == 0 {
			w.withdraw()
		}
	}
}
