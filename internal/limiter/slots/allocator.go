package slots

import (
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
)

// Allocator hands out the slots of queues that may share budgets. The zero value works.
type Allocator struct {
	// Now is set by the caller, and never goes back.
	Now clock.Instant

	budgets collections.Table[string, *budget]

	// opened has the limits that may have room for a waiter, and changed the queues that may have a
	// key to start. They are Step's work.
	opened  collections.List[*limit]
	changed collections.List[*Queue]
	turn    turn

	// limitTimers has the limits that time alone will open for a waiter.
	limitTimers collections.Heap[clock.Instant, *limit]
	// unusedAccounts has the accounts that are kept only until they are as good as new.
	unusedAccounts collections.Heap[clock.Instant, *account]

	// starving is the line for a reservation, and reserved has those for which slots are kept now.
	starving collections.List[*waiter]
	reserved []*waiter
}

// turn lets a waiter that has just left the front of a limit's waiters go ahead of the others there.
type turn struct {
	waiter *waiter
	limit  *limit
}

// Step does one small piece of work. If an item may start, Step takes its slots and returns it with
// its queue. It returns false once nothing more can happen before WakeAt.
func (a *Allocator) Step() (queue *Queue, granted *Item, more bool) {
	switch {
	case a.turn.waiter != nil:
		queue = a.turn.waiter.queue
		granted = a.continueTurn()
	case a.limitTimers.MinRank() <= a.Now:
		l := a.limitTimers.Min()
		a.limitTimers.Remove(&l.timer)
		a.markOpened(l)
	case a.unusedAccounts.MinRank() <= a.Now:
		a.dropWhenFresh(a.unusedAccounts.Min())
	case a.reservationEnd() <= a.Now:
		a.expireReservation()
	case a.opened.Len() > 0:
		a.beginTurn(a.opened.Front())
	case a.changed.Len() > 0:
		queue = a.changed.Rotate()
		granted, more = queue.step()
		if !more {
			a.changed.Remove(&queue.changedLink)
		}
	default:
		return nil, nil, false
	}
	return queue, granted, true
}

// WakeAt returns when Step will have work again if nothing changes.
func (a *Allocator) WakeAt() clock.Instant {
	return min(a.limitTimers.MinRank(), a.unusedAccounts.MinRank(), a.reservationEnd())
}

// Budgets returns the number of budgets that are in use.
func (a *Allocator) Budgets() int { return a.budgets.Len() }

func (a *Allocator) markOpened(l *limit) {
	if l.waiters.Len() > 0 {
		a.opened.PushBack(&l.openedLink, l)
	}
}

// beginTurn gives the turn to a limit's first waiter, if there is room for it.
func (a *Allocator) beginTurn(l *limit) {
	w := l.waiters.Front()
	switch at := l.opensAt(w); {
	case at > a.Now:
		a.opened.Remove(&l.openedLink)
		if at != clock.Never {
			a.limitTimers.Put(&l.timer, l, at, 0)
		}
	case l.slots == unlimited && l.tokens == nil:
		// There is room for all, as at the end of a pause, so let the priorities decide.
		w.unblock()
	default:
		w.unblock()
		w.countTurn()
		a.turn = turn{w, l}
	}
}

// continueTurn starts one key at most.
func (a *Allocator) continueTurn() *Item {
	w := a.turn.waiter
	granted, more := w.queue.step()
	if granted != nil || !more || w.blockedBy != nil {
		a.turn = turn{}
		a.checkStarvation(w)
	}
	return granted
}
