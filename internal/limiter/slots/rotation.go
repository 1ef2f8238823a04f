package slots

import "github.com/sluice/sluice/internal/limiter/collections"

// strictPriority is the patience with which a lower priority never goes ahead of a higher one.
const strictPriority = 0

// rotation chooses among members that have priorities. The highest goes first, and equal ones take
// turns. Now and then the member that has waited longest goes instead, so that none starves.
type rotation[T any] struct {
	// byPriority is ranked by the complement of the priority, which puts the highest first.
	byPriority collections.Heap[int64, *member[T]]
	byTurn     collections.Heap[int64, *member[T]]
	lastTurn   int64
	// passedOver counts the turns in a row that a higher priority took from the longest waiting member.
	passedOver int
}

// member is a value's place in a rotation.
type member[T any] struct {
	value    T
	priority int
	// turn is lower for a member that has waited longer. It is zero until the member joins.
	turn int64

	priorityPosition, turnPosition int32
}

func (r *rotation[T]) isEmpty() bool { return len(r.byTurn) == 0 }

// put adds a member, or takes note of its new priority. One that has a turn keeps it.
func (r *rotation[T]) put(m *member[T]) {
	if m.turn == 0 {
		r.lastTurn++
		m.turn = r.lastTurn
	}
	r.byPriority.Put(&m.priorityPosition, m, int64(^m.priority), m.turn)
	r.byTurn.Put(&m.turnPosition, m, m.turn, 0)
}

// remove takes a member out, if it is in the rotation.
func (r *rotation[T]) remove(m *member[T]) {
	r.byPriority.Remove(&m.priorityPosition)
	r.byTurn.Remove(&m.turnPosition)
}

func (r *rotation[T]) highestPriority() int { return r.byPriority.Min().priority }

// next returns the value whose turn it is. The rotation must not be empty.
func (r *rotation[T]) next(patience int) T {
	if patience != strictPriority && r.passedOver >= patience {
		return r.byTurn.Min().value
	}
	return r.byPriority.Min().value
}

// endTurn sends a member to the back.
func (r *rotation[T]) endTurn(m *member[T]) {
	if len(r.byTurn) == 1 {
		r.passedOver = 0
		return
	}
	m.turn = 0
	r.put(m)
	if m.priority == r.highestPriority() && r.byTurn.Min().priority < m.priority {
		r.passedOver++
	} else {
		r.passedOver = 0
	}
}
