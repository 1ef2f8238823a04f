package collections

import (
	"iter"
	"math"
	"slices"
)

// Heap is a min-heap whose elements can be moved or removed in place. For that, each element has an
// int32 in which the heap keeps its position plus one, or zero while it is not in the heap.
type Heap[Rank ~int64, T any] []cell[Rank, T]

type cell[Rank ~int64, T any] struct {
	rank     Rank
	tie      int64
	position *int32
	element  T
}

// Put adds an element, or changes its rank. Of equal ranks, the lower tie comes first.
func (h *Heap[Rank, T]) Put(position *int32, element T, rank Rank, tie int64) {
	if *position == 0 {
		*h = append(*h, cell[Rank, T]{})
		*position = int32(len(*h))
	}
	h.sift(int(*position-1), cell[Rank, T]{rank, tie, position, element})
}

// Remove takes an element out, if it is in the heap.
func (h *Heap[Rank, T]) Remove(position *int32) {
	if *position == 0 {
		return
	}
	i := int(*position - 1)
	last := len(*h) - 1
	moved := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	*position = 0
	if i < last {
		h.sift(i, moved)
	}
	if oversized(len(*h), cap(*h)) {
		*h = append(Heap[Rank, T](nil), *h...)
	}
}

// Min returns the element of the lowest rank. The heap must not be empty.
func (h Heap[Rank, T]) Min() T { return h[0].element }

// MinRank returns the lowest rank, or the greatest possible one if the heap is empty.
func (h Heap[Rank, T]) MinRank() Rank {
	if len(h) == 0 {
		return math.MaxInt64
	}
	return h[0].rank
}

// All yields the elements, in no order. The heap must not change meanwhile.
func (h Heap[Rank, T]) All() iter.Seq[T] { return h.UpTo(math.MaxInt64) }

// UpTo is All for the elements whose rank is no higher than the given one. It looks at few others.
func (h Heap[Rank, T]) UpTo(rank Rank) iter.Seq[T] {
	return func(yield func(T) bool) { h.walk(0, rank, yield) }
}

// walk reports whether to go on.
func (h Heap[Rank, T]) walk(i int, upTo Rank, yield func(T) bool) bool {
	if i >= len(h) || h[i].rank > upTo {
		return true
	}
	return yield(h[i].element) && h.walk(2*i+1, upTo, yield) && h.walk(2*i+2, upTo, yield)
}

// sift stores a cell at index i, or as far above or below it as its rank demands.
func (h Heap[Rank, T]) sift(i int, c cell[Rank, T]) {
	for i > 0 {
		parent := (i - 1) / 2
		if !c.before(&h[parent]) {
			break
		}
		h.store(i, h[parent])
		i = parent
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&c) {
			break
		}
		h.store(i, h[child])
		i = child
	}
	h.store(i, c)
}

func (h Heap[Rank, T]) store(i int, c cell[Rank, T]) {
	h[i] = c
	*c.position = int32(i + 1)
}

func (c *cell[Rank, T]) before(other *cell[Rank, T]) bool {
	return c.rank < other.rank || (c.rank == other.rank && c.tie < other.tie)
}
