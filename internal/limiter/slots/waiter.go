package slots

import (
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// waiter is a queue or a group, as the limits on one resource see it.
type waiter struct {
	queue *Queue
	// group is nil for the queue's own waiter.
	group    *Group
	resource Resource
	// keys counts the items that wait for the resource.
	keys int

	// limits must all have room for a key to start. The first ownLimits of them are those on the resource.
	limits    []*limit
	ownLimits int
	// held is the number of slots that it has, and is part of used in each limit on the resource.
	held int

	// blockedBy is the one limit among whose waiters it is, or nil.
	blockedBy *limit
	link      collections.Link[*waiter]
	// lastWait is why it was last blocked, and unblockedAt is when that ended.
	lastWait    Wait
	unblockedAt clock.Instant
	starvation  starvation
}

// setAccounts puts the waiters of a queue or a group under other limits. Their slots move with them,
// so that running work counts towards a new budget.
func setAccounts(waiters *[Resources]waiter, accounts []*account) {
	old := waiters[Reconciles].limits
	for r := range waiters {
		w := &waiters[r]
		w.withdraw()
		held := w.held
		w.addHeld(-held)
		w.limits = make([]*limit, len(accounts))
		w.ownLimits = len(accounts)
		for i, c := range accounts {
			w.limits[i] = &c.limits[r]
		}
		w.addHeld(held)
	}
	for _, l := range old {
		l.account.close()
	}
	if w := &waiters[Calls]; w.group != nil {
		// A group that cannot reconcile must step aside for the others' async slots too.
		w.limits = append(w.limits, waiters[Reconciles].limits...)
	}
}

// blocker returns the first limit that does not admit the waiter, or nil.
func (w *waiter) blocker() *limit {
	for _, l := range w.limits {
		if !l.admits(w) {
			return l
		}
	}
	return nil
}

// room returns the number of slots that are free in all the limits on the resource.
func (w *waiter) room() int {
	room := unlimited
	for _, l := range w.limits[:w.ownLimits] {
		room = min(room, l.room())
	}
	return room
}

// acquire takes a slot and a token from every limit on the resource.
func (w *waiter) acquire() {
	w.addHeld(1)
	for _, l := range w.limits[:w.ownLimits] {
		if l.tokens != nil {
			l.tokens.ReserveN(timeOf(w.queue.allocator.Now), 1)
		}
	}
}

// addHeld changes the number of slots held, whether or not there is room.
func (w *waiter) addHeld(slots int) {
	w.held += slots
	for _, l := range w.limits[:w.ownLimits] {
		l.used += slots
		if slots < 0 {
			w.queue.allocator.markOpened(l)
		}
	}
}

// countKeys is for a group's waiter.
func (w *waiter) countKeys(change int) {
	w.keys += change
	w.queue.waiters[w.resource].keys += change
	if w.blockedBy == nil {
		w.queue.eligible[w.resource] += change
	}
}

// block has the waiter wait for room in a limit.
func (w *waiter) block(l *limit) {
	a := w.queue.allocator
	w.lastWait = w.waitFor(l)
	if isStop(w.lastWait) {
		// A reservation would not help it.
		w.resetStarvation()
	}
	w.blockedBy = l
	if a.hasReservation(w) {
		l.waiters.PushFront(&w.link, w)
	} else {
		l.waiters.PushBack(&w.link, w)
	}
	// Step then sets the limit's timer.
	a.markOpened(l)
	if w.group != nil {
		w.queue.eligible[w.resource] -= w.keys
		w.group.updatePlaces(w.resource)
	}
}

// isStop reports whether a wait goes on however many slots are free.
func isStop(wait Wait) bool {
	return wait.Reason == waits.Paused || wait.Reason == waits.Throttled
}

// blockIfStopped blocks a waiter that is paused or throttled, and reports whether it is.
func (w *waiter) blockIfStopped() bool {
	l := w.blocker()
	if l == nil || !isStop(w.waitFor(l)) {
		return false
	}
	w.block(l)
	return true
}

func (w *waiter) unblock() {
	a := w.queue.allocator
	l := w.blockedBy
	if l == nil {
		return
	}
	w.blockedBy = nil
	w.unblockedAt = a.Now
	l.waiters.Remove(&w.link)
	if l.waiters.Len() == 0 {
		a.limitTimers.Remove(&l.timer)
		a.opened.Remove(&l.openedLink)
	}
	if w.group != nil {
		w.queue.eligible[w.resource] += w.keys
		w.group.updatePlaces(w.resource)
	}
	w.queue.markChanged()
}

// withdraw is for a waiter that wants nothing more of its limits.
func (w *waiter) withdraw() {
	w.unblock()
	w.resetStarvation()
}
