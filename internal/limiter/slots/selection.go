package slots

// Selection is what applies to some keys of a queue and not to the others. It never changes, and
// several queues may share it.
type Selection struct {
	// Caps limit the keys, together with all others of their queue that are under the same cap.
	Caps []Cap
	// PausedBy, if not empty, pauses the keys, and names who did.
	PausedBy string
	// Resumed lets the keys start although the queue is paused.
	Resumed bool
}

// Cap is a capacity for selected keys. Each queue counts its own use of it, and keeps nothing for a
// cap that it has no keys under.
type Cap struct {
	Capacity

	ID string
	// Version rises with each change, so that a key with an older Selection does not undo it.
	Version uint64
}

// capBudget returns the queue's state for a cap, which it makes or changes to match.
func (q *Queue) capBudget(spec Cap) *budget {
	b := q.caps.Get(spec.ID)
	if b == nil {
		b = &budget{Budget: Budget{ID: spec.ID}, allocator: q.allocator, queues: 1, capOf: q}
		q.caps.Put(spec.ID, b)
	}
	if spec.Version >= b.version {
		b.version = spec.Version
		b.setCapacity(spec.Capacity)
	}
	return b
}
