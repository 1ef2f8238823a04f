package collections

import (
	"iter"
	"maps"
)

// Table is a map that gives its memory back after a burst, which a Go map never does.
type Table[K comparable, V any] struct {
	items map[K]V
	peak  int
}

// Len returns the number of values.
func (t *Table[K, V]) Len() int { return len(t.items) }

// Get returns the zero value for a key that is absent.
func (t *Table[K, V]) Get(key K) V { return t.items[key] }

// Values may be used while the table changes. It may then yield values that have been removed, and
// leave out new ones.
func (t *Table[K, V]) Values() iter.Seq[V] { return maps.Values(t.items) }

// Put sets the value of a key.
func (t *Table[K, V]) Put(key K, value V) {
	if t.items == nil {
		t.items = map[K]V{}
	}
	t.items[key] = value
	t.peak = max(t.peak, len(t.items))
}

// Remove deletes a key.
func (t *Table[K, V]) Remove(key K) {
	delete(t.items, key)
	if oversized(len(t.items), t.peak) {
		// maps.Clone would keep the capacity.
		smaller := make(map[K]V, len(t.items))
		maps.Copy(smaller, t.items)
		t.items = smaller
		t.peak = len(smaller)
	}
}

// oversized reports whether a container has shrunk so far that copying it pays.
func oversized(length, capacity int) bool {
	return capacity > 256 && length < capacity/32
}
