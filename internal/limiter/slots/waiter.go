package slots

import "github.com/sluice/sluice/internal/limiter/collections"

// waiter is a queue or a group, as the gates of one resource see it.
type waiter struct {
	queue *Queue
	// group is nil for the queue's own waiter.
	group    *Group
	resource Resource
	// keys counts the items that wait for the resource.
	keys int

	// gates must all be open for a key to start. The first ownGates of them are those of the resource.
	gates    []*gate
	ownGates int
	// held is the number of slots that it has, and is part of used in each gate of the resource.
	held int

	// waitsAt is the one gate among whose waiters it is, or nil.
	waitsAt *gate
	link    collections.Link[*waiter]
	// missedTurns counts the turns in a row that it could not use.
	missedTurns int
}

// setAccounts puts the waiters of a queue or a group under other gates. Their slots move with them,
// so that running work counts towards a new budget.
func setAccounts(waiters *[Resources]waiter, accounts []*account) {
	for r := range waiters {
		w := &waiters[r]
		w.withdraw()
		held, old := w.held, w.gates[:w.ownGates]
		w.addHeld(-held)
		w.gates, w.ownGates = make([]*gate, len(accounts), (r+1)*len(accounts)), len(accounts)
		for i, c := range accounts {
			w.gates[i] = &c.gates[r]
		}
		w.addHeld(held)
		if w.resource == Calls {
			for _, g := range old {
				g.account.close()
			}
		}
	}
	if w := &waiters[Calls]; w.group != nil {
		// A group that cannot reconcile must step aside for the others' async slots too.
		w.gates = append(w.gates, waiters[Reconciles].gates...)
	}
}

// blocker returns the first gate that does not admit the waiter, or nil.
func (w *waiter) blocker() *gate {
	for _, g := range w.gates {
		if !g.admits(w) {
			return g
		}
	}
	return nil
}

// room returns the number of slots that are free in all the gates of the resource.
func (w *waiter) room() int {
	room := unlimited
	for _, g := range w.gates[:w.ownGates] {
		room = min(room, g.room())
	}
	return room
}

// acquire takes a slot and a token from every gate of the resource.
func (w *waiter) acquire() {
	w.addHeld(1)
	for _, g := range w.gates[:w.ownGates] {
		if g.tokens != nil {
			g.tokens.ReserveN(timeOf(w.queue.allocator.Now), 1)
		}
	}
}

// addHeld changes the number of slots held, whether or not there is room.
func (w *waiter) addHeld(slots int) {
	w.held += slots
	for _, g := range w.gates[:w.ownGates] {
		if g.used += slots; slots < 0 {
			w.queue.allocator.markOpened(g)
		}
	}
}

func (w *waiter) waitAt(g *gate) {
	a := w.queue.allocator
	if w.waitsAt = g; a.isStarving(w) {
		g.waiters.PushFront(&w.link, w)
	} else {
		g.waiters.PushBack(&w.link, w)
	}
	// Step then sets the gate's timer.
	a.markOpened(g)
	if w.group != nil {
		w.group.stepAside(w.resource)
	}
}

func (w *waiter) stopWaiting() {
	a, g := w.queue.allocator, w.waitsAt
	if g == nil {
		return
	}
	w.waitsAt = nil
	if g.waiters.Remove(&w.link); g.waiters.Len() == 0 {
		a.gateTimers.Remove(&g.timer)
		a.opened.Remove(&g.openedLink)
	}
	if w.group != nil {
		w.group.rejoin(w.resource)
	}
	w.queue.markChanged()
}

// withdraw is for a waiter that wants nothing more of its gates.
func (w *waiter) withdraw() {
	w.stopWaiting()
	w.resetStarvation()
}
