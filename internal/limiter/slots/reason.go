package slots

import (
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// Wait is what keeps a group from getting a slot.
type Wait struct {
	Reason waits.Reason
	// Source is the ID of a budget or a cap, or the PausedBy of a Selection. Other reasons have none.
	Source string
}

// Wait returns what keeps the group from getting a slot of the resource now.
func (g *Group) Wait(r Resource) Wait {
	l := g.fullLimit(r)
	if l == nil {
		l = g.queue.holdQueueLimit()
	}
	if l == nil {
		return Wait{}
	}
	wait := g.waiters[r].waitFor(l)
	if wait.Reason != waits.Paused && g.throttled() {
		return Wait{Reason: waits.Throttled}
	}
	return wait
}

// LastWait returns the last thing that has held back the group's keys after an instant, if any.
func (g *Group) LastWait(r Resource, after clock.Instant) Wait {
	var last Wait
	for _, w := range [...]*waiter{&g.waiters[r], &g.queue.waiters[r]} {
		if w.unblockedAt > after {
			last = w.lastWait
			after = w.unblockedAt
		}
	}
	return last
}

// waitFor names a limit that has no room for the waiter.
func (w *waiter) waitFor(l *limit) Wait {
	q := w.queue
	b := l.account.budget
	switch {
	case b == &q.pause:
		return Wait{Reason: waits.Paused}
	case b == &q.selectionPause:
		return Wait{Reason: waits.Paused, Source: w.group.Selection.PausedBy}
	case b == &q.throttle || l.account.throttledUntil > q.allocator.Now:
		return Wait{Reason: waits.Throttled}
	case b == &q.retries:
		return Wait{Reason: waits.RetryRate}
	case b != &q.own:
		return Wait{Reason: waits.Budget, Source: b.ID}
	case l == &l.account.limits[Calls]:
		return Wait{Reason: waits.AsyncSlot}
	case l.room() > 0 && l.tokens != nil:
		return Wait{Reason: waits.RateLimit}
	default:
		return Wait{Reason: waits.Concurrency}
	}
}
