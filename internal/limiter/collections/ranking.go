package collections

import "slices"

// topSize is how many priorities a Ranking keeps sorted.
const topSize = 8

// Ranking maps priorities to elements. It keeps the eight highest in order and the others in a
// heap, so it is quick both with the usual two or three priorities and with one for each key.
type Ranking[T any] struct {
	// Top has the elements of the highest priorities, the highest first. It is for reading only.
	Top           []*T
	topPriorities []int

	// rest is ranked by the complement of the priority, which puts the highest first.
	rest      Heap[int64, *T]
	positions Table[int, *int32]
}

// Get returns nil for a priority that has no element.
func (r *Ranking[T]) Get(priority int) *T {
	if i := slices.Index(r.topPriorities, priority); i >= 0 {
		return r.Top[i]
	}
	if position := r.positions.Get(priority); position != nil {
		return r.rest[*position-1].element
	}
	return nil
}

// Insert adds the element of a new priority. If Top overflows, it returns the element that is left
// out, which may be the new one.
func (r *Ranking[T]) Insert(priority int, element *T) (leftOut *T) {
	i := 0
	for i < len(r.Top) && r.topPriorities[i] > priority {
		i++
	}
	r.Top, r.topPriorities = slices.Insert(r.Top, i, element), slices.Insert(r.topPriorities, i, priority)
	if len(r.Top) <= topSize {
		return nil
	}
	leftOut, priority = r.Top[topSize], r.topPriorities[topSize]
	r.removeFromTop(topSize)
	position := new(int32)
	r.rest.Put(position, leftOut, int64(^priority), 0)
	r.positions.Put(priority, position)
	return leftOut
}

// Remove deletes the element of a priority. It returns the element that moves up into Top, if any.
func (r *Ranking[T]) Remove(priority int) (movedUp *T) {
	if i := slices.Index(r.topPriorities, priority); i >= 0 {
		if r.removeFromTop(i); len(r.rest) == 0 {
			return nil
		}
		movedUp, priority = r.rest.Min(), ^int(r.rest.MinRank())
		r.Top, r.topPriorities = append(r.Top, movedUp), append(r.topPriorities, priority)
	}
	r.rest.Remove(r.positions.Get(priority))
	r.positions.Remove(priority)
	return movedUp
}

func (r *Ranking[T]) removeFromTop(i int) {
	r.Top, r.topPriorities = slices.Delete(r.Top, i, i+1), slices.Delete(r.topPriorities, i, i+1)
}
