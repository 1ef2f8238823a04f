package slots

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
)

// A key under two busy limits could wait for ever, because they never happen to have room at the same
// time. So the next slot of each limit is reserved for a waiter that keeps missing its turn.
//
// Starving waiters get a reservation one after the other, so they cannot deadlock. A reservation runs
// out, because the work that it waits for may be hung. If that work does end and the waiter misses
// another turn, it gets one that is twice as long. Sooner or later that outlasts work of any length.

// FirstReservation is how long slots are first kept idle for a starving key.
const FirstReservation = time.Minute

// starvation is a waiter's record of the turns that it could not use, since the last that it could.
type starvation struct {
	missedTurns   int
	firstMissedAt clock.Instant
	// starving is true while the waiter has a reservation, or is in line for one.
	starving bool
	link     collections.Link[*waiter]
	// expired counts its reservations that have run out.
	expired int
	// reservedUntil is zero unless the waiter is the first in line.
	reservedUntil clock.Instant
}

// countTurn takes a turn for missed, until a start resets the count.
func (w *waiter) countTurn() {
	if w.starvation.missedTurns == 0 {
		w.starvation.firstMissedAt = w.queue.allocator.Now
	}
	w.starvation.missedTurns++
}

// checkStarvation is for a waiter whose turn has ended.
func (a *Allocator) checkStarvation(w *waiter) {
	s := &w.starvation
	if s.missedTurns == 0 || s.starving {
		return
	}
	// With slow work, nine turns would take too long.
	if s.missedTurns >= Patience || a.Now.Sub(s.firstMissedAt) >= FirstReservation {
		s.starving = true
		a.starving.PushBack(&s.link, w)
		a.updateReservation()
	}
}

// updateReservation reserves slots for the first starving waiter. Its key needs the limits of the
// whole queue too, so the queue's own waiters share the reservation if they starve.
func (a *Allocator) updateReservation() {
	for _, w := range a.reserved {
		for _, l := range w.limits {
			a.markOpened(l)
		}
	}
	a.reserved = nil
	if a.starving.Len() == 0 {
		return
	}
	first := a.starving.Front()
	if s := &first.starvation; s.reservedUntil == 0 {
		s.reservedUntil = a.Now.Add(FirstReservation << s.expired)
	}
	for _, w := range [...]*waiter{first, &first.queue.waiters[Reconciles], &first.queue.waiters[Calls]} {
		if w.starvation.starving && !a.hasReservation(w) {
			a.reserveFor(w)
		}
	}
}

func (a *Allocator) reserveFor(w *waiter) {
	a.reserved = append(a.reserved, w)
	if l := w.blockedBy; l != nil {
		l.waiters.Remove(&w.link)
		l.waiters.PushFront(&w.link, w)
		a.markOpened(l)
	}
}

func (a *Allocator) hasReservation(w *waiter) bool {
	return slices.Contains(a.reserved, w)
}

// reservedForOthers returns how many of a limit's slots the waiter must leave free.
func (a *Allocator) reservedForOthers(l *limit, w *waiter) int {
	for _, other := range a.reserved {
		if other != w && slices.Contains(other.limits, l) {
			return 1
		}
	}
	return 0
}

// reservationEnd returns Never if there is no reservation.
func (a *Allocator) reservationEnd() clock.Instant {
	if a.starving.Len() == 0 {
		return clock.Never
	}
	return a.starving.Front().starvation.reservedUntil
}

func (a *Allocator) expireReservation() {
	w := a.starving.Front()
	w.starvation.expired++
	w.stopStarving()
}

func (w *waiter) stopStarving() {
	a := w.queue.allocator
	s := &w.starvation
	if s.starving {
		s.starving = false
		s.reservedUntil = 0
		a.starving.Remove(&s.link)
		a.updateReservation()
	}
}

func (w *waiter) resetStarvation() {
	if w.starvation.missedTurns > 0 {
		w.stopStarving()
		w.starvation = starvation{}
	}
}
