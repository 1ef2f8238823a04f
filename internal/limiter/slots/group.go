package slots

import (
	"slices"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
)

// Group is the keys of one queue that are under the same gates. It lives as long as it has members.
type Group struct {
	// Tenant is for reading only.
	Tenant string

	queue   *Queue
	members int
	waiters [Resources]waiter
	// lanes are never empty. Those in Top are in their levels, unless the group waits at a gate.
	lanes [Resources]collections.Ranking[lane]
	link  collections.Link[*Group]
}

// Join returns a tenant's group, with one more member. Each call needs a call of Leave.
func (q *Queue) Join(tenant string) *Group {
	g := q.defaultGroup
	if tenant != "" {
		if g = q.byTenant.Get(tenant); g == nil {
			g = q.newGroup(tenant)
		}
	}
	g.members++
	return g
}

// Leave is for a member that has no item in the group and holds no slot.
func (g *Group) Leave() {
	if g.members--; g.members == 0 {
		setAccounts(&g.waiters, nil)
		g.queue.byTenant.Remove(g.Tenant)
		g.queue.groups.Remove(&g.link)
	}
}

func (q *Queue) newGroup(tenant string) *Group {
	g := &Group{Tenant: tenant, queue: q}
	for r := range Resources {
		g.waiters[r] = waiter{queue: q, group: g, resource: r}
	}
	g.openAccounts()
	q.byTenant.Put(tenant, g)
	q.groups.PushBack(&g.link, g)
	return g
}

func (g *Group) openAccounts() {
	q := g.queue
	accounts := []*account{q.pause.open(g.Tenant), q.throttle.open(g.Tenant)}
	for _, b := range q.budgets {
		if b.PerTenant {
			accounts = append(accounts, b.open(g.Tenant))
		}
	}
	setAccounts(&g.waiters, accounts)
}

// Len returns the number of the group's items that wait for a resource.
func (g *Group) Len(r Resource) int { return g.waiters[r].keys }

// Hold changes the number of slots that the group holds, whether or not there is room. It releases
// slots, and moves them between groups.
func (g *Group) Hold(r Resource, slots int) {
	// The queue's gates open first, so a tenant cannot keep to itself a slot that others wait for.
	g.queue.waiters[r].hold(slots)
	g.waiters[r].hold(slots)
}

func (g *Group) acquire(r Resource) {
	g.queue.Starts[r]++
	g.queue.waiters[r].acquire()
	g.waiters[r].acquire()
}

// RefundBudgetTokens gives back the token that one start took from each budget.
func (g *Group) RefundBudgetTokens() {
	a := g.queue.allocator
	for _, gate := range slices.Concat(g.queue.waiters[Reconciles].gates, g.waiters[Reconciles].gates) {
		if gate.tokens != nil && gate.account.budget.ID != "" {
			gate.tokens.ReserveN(timeOf(a.Now), -1)
			a.markOpened(gate)
		}
	}
}

// TryCall takes an async slot for a key that already runs, if one is left after those that the
// waiting keys need.
func (g *Group) TryCall() bool {
	q := g.queue
	ofQueue, ofGroup := &q.waiters[Calls], &g.waiters[Calls]
	if q.allocator.updating() || g.closedGate(Calls) != nil || ofQueue.room() <= q.offered[Calls] || ofGroup.room() <= ofGroup.keys {
		return false
	}
	g.acquire(Calls)
	return true
}

// CallsFit reports whether the async slots that are held are still allowed. After a shrink, a pause
// or a Throttle they may not be.
func (g *Group) CallsFit() bool {
	q := g.queue
	return !q.allocator.updating() && !g.throttled() && q.waiters[Calls].room() >= 0 && g.waiters[Calls].room() >= 0
}

// Throttle lets nothing of the group's tenant start for a time, in its queue and in all those with
// which it shares a budget for each tenant.
func (g *Group) Throttle(until clock.Instant) {
	for _, gate := range g.waiters[Reconciles].gates {
		if c := gate.account; c.budget.PerTenant {
			c.throttledUntil = max(c.throttledUntil, until)
		}
	}
}

func (g *Group) throttled() bool {
	return slices.ContainsFunc(g.waiters[Reconciles].gates, func(gate *gate) bool {
		return gate.account.throttledUntil > g.queue.allocator.Now
	})
}

// closedGate returns the first gate of the resource that is closed to the group, or nil.
func (g *Group) closedGate(r Resource) *gate {
	for _, w := range [...]*waiter{&g.waiters[r], &g.queue.waiters[r]} {
		for _, gate := range w.gates[:w.ownGates] {
			if gate.opensAt(w) > g.queue.allocator.Now {
				return gate
			}
		}
	}
	return nil
}

// Obstacle is what keeps a group from getting a slot.
type Obstacle uint8

// The values of Obstacle, and their number.
const (
	NoObstacle Obstacle = iota
	Paused
	Throttled
	OverBudget
	RateLimit
	ReconcileLimit
	CallLimit
	Obstacles
)

// Obstacle returns what keeps the group from getting a slot of the resource, and for OverBudget the
// budget's ID.
func (g *Group) Obstacle(r Resource) (obstacle Obstacle, budgetID string) {
	q, gate := g.queue, g.closedGate(r)
	if gate == nil {
		gate = q.holdingGate()
	}
	switch {
	case gate == nil:
		return NoObstacle, ""
	case gate.account.budget == &q.pause:
		return Paused, ""
	case g.throttled() || gate.account.budget == &q.throttle:
		return Throttled, ""
	case gate.account.budget != &q.own:
		return OverBudget, gate.account.budget.ID
	case gate == &gate.account.gates[Calls]:
		return CallLimit, ""
	case gate.room() > 0 && gate.tokens != nil:
		return RateLimit, ""
	default:
		return ReconcileLimit, ""
	}
}
