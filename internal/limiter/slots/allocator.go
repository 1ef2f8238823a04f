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

	// These lists are Step's work, the most urgent first.
	staleBudgets collections.List[*budget]
	staleQueues  collections.List[*Queue]
	opened       collections.List[*gate]
	changed      collections.List[*Queue]

	// turn is the waiter that has just left the front of turnGate's waiters, and may pass it.
	turn     *waiter
	turnGate *gate

	// gateTimers has the gates that time alone will open for a waiter.
	gateTimers collections.Heap[clock.Instant, *gate]
	// unusedAccounts has the accounts that are kept only until they are as good as new.
	unusedAccounts collections.Heap[clock.Instant, *account]

	// starving are the waiters that slots are kept for, until starvingUntil.
	starving      []*waiter
	starvingUntil clock.Instant
}

// Step does one small piece of work, so that its caller can let go of a lock between steps. If an
// item may start, Step takes its slots and returns it with its queue. It returns false once nothing
// more can happen before WakeAt.
func (a *Allocator) Step() (queue *Queue, granted *Item, more bool) {
	switch {
	case a.staleBudgets.Len() > 0:
		a.staleBudgets.Front().updateNextAccount()
	case a.staleQueues.Len() > 0:
		a.staleQueues.Front().updateNextGroup()
	case a.turn != nil:
		queue = a.turn.queue
		granted = a.continueTurn()
	case a.gateTimers.MinRank() <= a.Now:
		g := a.gateTimers.Min()
		a.gateTimers.Remove(&g.timer)
		a.markOpened(g)
	case a.unusedAccounts.MinRank() <= a.Now:
		a.dropWhenFresh(a.unusedAccounts.Min())
	case len(a.starving) > 0 && a.starvingUntil <= a.Now:
		a.starving[0].resetStarvation()
	case a.opened.Len() > 0:
		a.beginTurn(a.opened.Front())
	case a.changed.Len() > 0:
		queue = a.changed.Rotate()
		if granted, more = queue.step(); !more {
			a.changed.Remove(&queue.changedLink)
		}
	default:
		return nil, nil, false
	}
	return queue, granted, true
}

// WakeAt returns when Step will have work again if nothing changes.
func (a *Allocator) WakeAt() clock.Instant {
	at := min(a.gateTimers.MinRank(), a.unusedAccounts.MinRank())
	if len(a.starving) > 0 {
		at = min(at, a.starvingUntil)
	}
	return at
}

// Budgets returns the number of budgets that are in use.
func (a *Allocator) Budgets() int { return a.budgets.Len() }

// updating reports whether new limits have yet to reach some tenant.
func (a *Allocator) updating() bool {
	return a.staleBudgets.Len()+a.staleQueues.Len() > 0
}

func (a *Allocator) markOpened(g *gate) {
	if g.waiters.Len() > 0 {
		a.opened.PushBack(&g.openedLink, g)
	}
}

// beginTurn gives the turn to a gate's first waiter, if there is room for it.
func (a *Allocator) beginTurn(g *gate) {
	w := g.waiters.Front()
	switch at := g.opensAt(w); {
	case at > a.Now:
		a.opened.Remove(&g.openedLink)
		if at != clock.Never {
			a.gateTimers.Put(&g.timer, g, at, 0)
		}
	case g.limit == unlimited && g.tokens == nil:
		// There is room for all, as at the end of a pause, so let the priorities decide.
		g.waiters.Back().stopWaiting()
	default:
		w.stopWaiting()
		// A grant resets this.
		w.missedTurns++
		a.turn, a.turnGate = w, g
	}
}

// continueTurn starts one key at most.
func (a *Allocator) continueTurn() *Item {
	w := a.turn
	granted, more := w.queue.step()
	if granted != nil || !more || w.waitsAt != nil {
		a.turn, a.turnGate = nil, nil
		a.checkStarvation(w)
	}
	return granted
}
