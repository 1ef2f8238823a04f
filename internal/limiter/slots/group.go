package slots

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/limiter/collections"
)

// GroupKey is all that decides which gates a key is under.
type GroupKey struct {
	Tenant string
	// Selection is nil for most keys. Keys that are selected alike must have the same pointer.
	Selection *Selection
	// Retry puts the keys under the queue's rate for retries.
	Retry bool
}

// Selection is what applies to some keys of a queue and not to the others. It never changes.
type Selection struct {
	// Budgets are the IDs of Selective budgets of the queue.
	Budgets []string
	// PausedBy, if not empty, pauses the keys, and names who did.
	PausedBy string
	// Resumed lets the keys start although the queue is paused.
	Resumed bool
}

// Group is the keys of one queue that are under the same gates. It lives as long as it has members.
type Group struct {
	// GroupKey is for reading only.
	GroupKey

	queue   *Queue
	members int
	waiters [Resources]waiter
	// lanes are never empty. Those in Top are in their levels, unless the group waits at a gate.
	lanes [Resources]collections.Ranking[lane]
	link  collections.Link[*Group]
}

// Join returns a group, with one more member. Each call needs a call of Leave.
func (q *Queue) Join(key GroupKey) *Group {
	g := q.defaultGroup
	if key != (GroupKey{}) {
		if g = q.byKey.Get(key); g == nil {
			g = q.newGroup(key)
		}
	}
	g.members++
	return g
}

// Leave is for a member that has no item in the group and holds no slot.
func (g *Group) Leave() {
	if g.members--; g.members == 0 {
		setAccounts(&g.waiters, nil)
		g.queue.byKey.Remove(g.GroupKey)
		g.queue.groups.Remove(&g.link)
	}
}

func (q *Queue) newGroup(key GroupKey) *Group {
	g := &Group{GroupKey: key, queue: q}
	for r := range Resources {
		g.waiters[r] = waiter{queue: q, group: g, resource: r}
	}
	g.openAccounts()
	q.byKey.Put(key, g)
	q.groups.PushBack(&g.link, g)
	return g
}

func (g *Group) openAccounts() {
	var accounts []*account
	for _, b := range g.budgets() {
		accounts = append(accounts, b.open(g.Tenant))
	}
	setAccounts(&g.waiters, accounts)
}

// budgets returns those that the group is under, beyond the ones over its whole queue.
func (g *Group) budgets() []*budget {
	q, selection := g.queue, cmp.Or(g.Selection, &Selection{})
	budgets := make([]*budget, 0, 4)
	if selection.PausedBy != "" {
		budgets = append(budgets, &q.selectionPause)
	} else if !selection.Resumed {
		budgets = append(budgets, &q.pause)
	}
	budgets = append(budgets, &q.throttle)
	for _, b := range q.budgets {
		if b.PerTenant {
			budgets = append(budgets, b)
		}
	}
	for _, id := range selection.Budgets {
		// A key may be selected a moment before its queue is given the budget.
		if b := q.allocator.budgets.Get(id); b != nil {
			budgets = append(budgets, b)
		}
	}
	if g.Retry {
		budgets = append(budgets, &q.retries)
	}
	return budgets
}

// Len returns the number of the group's items that wait for a resource.
func (g *Group) Len(r Resource) int { return g.waiters[r].keys }

// AddHeld changes the number of slots that the group holds, whether or not there is room. It releases
// slots, and moves them between groups.
func (g *Group) AddHeld(r Resource, slots int) {
	// The queue's gates open first, so a tenant cannot keep to itself a slot that others wait for.
	g.queue.waiters[r].addHeld(slots)
	g.waiters[r].addHeld(slots)
}

func (g *Group) acquire(r Resource) {
	g.queue.Starts[r]++
	g.queue.waiters[r].acquire()
	g.waiters[r].acquire()
}

// RefundBudgetTokens gives back the token that one start took from each budget that queues share.
func (g *Group) RefundBudgetTokens() {
	a := g.queue.allocator
	for _, gate := range slices.Concat(g.queue.waiters[Reconciles].gates, g.waiters[Reconciles].gates) {
		if b := gate.account.budget; gate.tokens != nil && b.ID != "" && !b.Selective {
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
