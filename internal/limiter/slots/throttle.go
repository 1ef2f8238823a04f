package slots

import (
	"slices"
	"time"
)

// Throttle lets nothing of the group's tenant start for a time, in its queue and in all those with
// which it shares a budget for each tenant.
func (g *Group) Throttle(duration time.Duration) {
	now := g.queue.allocator.Now
	if longest := g.queue.maxThrottle; longest > 0 {
		duration = min(duration, longest)
	}
	for _, l := range g.waiters[Reconciles].limits {
		if c := l.account; c.budget.PerTenant && duration > 0 {
			c.throttledAt = now
			c.throttledUntil = max(c.throttledUntil, now.Add(duration))
		}
	}
}

func (g *Group) throttled() bool {
	return slices.ContainsFunc(g.waiters[Reconciles].limits, func(l *limit) bool {
		return l.account.throttledUntil > g.queue.allocator.Now
	})
}

// SetMaxThrottle bounds each Throttle of the queue, those in force included. Zero is no bound.
func (q *Queue) SetMaxThrottle(longest time.Duration) {
	if longest != q.maxThrottle {
		q.maxThrottle = longest
		q.throttle.updateAccounts()
	}
}

// shortenThrottle applies maxThrottle to one tenant, also in the budgets that this queue has throttled.
func (q *Queue) shortenThrottle(own *account) {
	old := own.throttledUntil
	shorter := own.throttledAt.Add(q.maxThrottle)
	if q.maxThrottle == 0 || old <= shorter {
		return
	}
	own.throttledUntil = shorter
	for _, b := range q.budgets {
		if c := b.byTenant.Get(own.tenant); c != nil && c.throttledUntil == old {
			c.throttledUntil = shorter
			c.markOpened()
		}
	}
}
