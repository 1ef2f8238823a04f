package agent

import (
	"sync"
	"sync/atomic"
)

// The states of a KeyEvidence. It only ever moves to a later one.
const (
	noKeySeen int32 = iota
	noKeyNamedAnObject
	aKeyNamedAnObject
)

// KeyEvidence learns from a controller's keys whether they name objects of its kind. One key that
// does settles it, so that an odd key cannot lift the pauses of all the others.
type KeyEvidence struct {
	// mu is held from the call of changing until the state has changed.
	mu    sync.Mutex
	state atomic.Int32
}

// Note takes in a key. If that changes the answer of NameObjects, it first calls changing, which must not block.
func (e *KeyEvidence) Note(namesObject bool, changing func()) {
	next := noKeyNamedAnObject
	if namesObject {
		next = aKeyNamedAnObject
	}
	if next <= e.state.Load() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.state.Load()
	if next <= before {
		return
	}
	if next == noKeyNamedAnObject || before == noKeyNamedAnObject {
		changing()
	}
	e.state.Store(next)
}

// Settled reports whether no further key can change the answer.
func (e *KeyEvidence) Settled() bool {
	return e.state.Load() == aKeyNamedAnObject
}

// NameObjects is true until the keys show otherwise.
func (e *KeyEvidence) NameObjects() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state.Load() != noKeyNamedAnObject
}
