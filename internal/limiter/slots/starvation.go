package slots

import (
	"slices"
	"time"
)

const (
	// Patience is how many times in a row something is passed over before it goes next.
	Patience = 9
	// StarvationLimit bounds how long a slot is kept idle for a waiter, in case other work hangs.
	StarvationLimit = time.Minute
)

// checkStarvation has the next slot of each of a waiter's gates kept for it, once it has missed too
// many turns. Without that, a key that needs two busy budgets could wait for ever, because they never
// happen to have room at the same time.
//
// Slots are kept for one queue and one of its groups at most, so waiters cannot deadlock.
func (a *Allocator) checkStarvation(w *waiter) {
	if w.missedTurns < Patience || slices.ContainsFunc(a.starving, func(other *waiter) bool {
		return other == w || other.queue != w.queue || (other.group != nil && w.group != nil)
	}) {
		return
	}
	a.starving, a.starvingUntil = append(a.starving, w), a.Now.Add(StarvationLimit)
	if g := w.waitsAt; g != nil {
		g.waiters.Remove(&w.link)
		g.waiters.PushFront(&w.link, w)
		a.markOpened(g)
	}
}

func (a *Allocator) isStarving(w *waiter) bool {
	return slices.Contains(a.starving, w)
}

// keptForOthers returns how many of a gate's slots the waiter must leave free.
func (a *Allocator) keptForOthers(g *gate, w *waiter) int {
	for _, other := range a.starving {
		if other != w && slices.Contains(other.gates, g) {
			return 1
		}
	}
	return 0
}

func (w *waiter) resetStarvation() {
	if w.missedTurns > 0 {
		w.missedTurns = 0
		w.queue.allocator.stopKeeping(w)
	}
}

func (a *Allocator) stopKeeping(w *waiter) {
	if i := slices.Index(a.starving, w); i >= 0 {
		a.starving = slices.Delete(a.starving, i, i+1)
		for _, g := range w.gates {
			a.markOpened(g)
		}
	}
}
