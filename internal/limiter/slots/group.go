package slots

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/limiter/collections"
)

// GroupKey is all that decides which limits a key is under.
type GroupKey struct {
	Tenant string
	// Selection is nil for most keys. Keys that are selected alike must have the same pointer.
	Selection *Selection
	// Retry puts the keys under the queue's rate for retries.
	Retry bool
}

// Group is the keys of one queue that are under the same limits. It lives as long as it has members.
type Group struct {
	// GroupKey is for reading only.
	GroupKey

	queue    *Queue
	members  int
	waiters  [Resources]waiter
	backlogs [classes]backlog
	link     collections.Link[*Group]
}

// Join returns a group, with one more member. Each call needs a call of Leave.
func (q *Queue) Join(key GroupKey) *Group {
	g := q.defaultGroup
	if key != (GroupKey{}) {
		g = q.byKey.Get(key)
	}
	if g == nil {
		g = q.newGroup(key)
	}
	g.members++
	return g
}

// Leave is for a member that has no item in the group and holds no slot.
func (g *Group) Leave() {
	g.members--
	if g.members > 0 {
		return
	}
	q := g.queue
	setAccounts(&g.waiters, nil)
	q.byKey.Remove(g.GroupKey)
	q.groups.Remove(&g.link)
	if g.Tenant != "" {
		q.tenantGroups--
	}
}

func (q *Queue) newGroup(key GroupKey) *Group {
	g := &Group{GroupKey: key, queue: q}
	for r := range Resources {
		g.waiters[r] = waiter{queue: q, group: g, resource: r}
	}
	for c := range classes {
		b := &g.backlogs[c]
		*b = backlog{waiter: &g.waiters[c.resource()], class: c}
		b.member.value = b
	}
	g.openAccounts()
	q.byKey.Put(key, g)
	q.groups.PushBack(&g.link, g)
	if key.Tenant != "" {
		q.tenantGroups++
	}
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
	q := g.queue
	selection := cmp.Or(g.Selection, &Selection{})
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
	for _, spec := range selection.Caps {
		budgets = append(budgets, q.capBudget(spec))
	}
	if g.Retry {
		budgets = append(budgets, &q.retries)
	}
	return budgets
}

// updatePlaces is for a group that has been blocked or unblocked.
func (g *Group) updatePlaces(r Resource) {
	for b := range g.backlogsFor(r) {
		b.updatePlace()
	}
}

// Len returns the number of the group's items that wait for a resource.
func (g *Group) Len(r Resource) int { return g.waiters[r].keys }

// AddHeld changes the number of slots that the group holds, whether or not there is room. It releases
// slots, and moves them between groups.
func (g *Group) AddHeld(r Resource, slots int) {
	// The queue's limits open first, so a tenant cannot keep to itself a slot that others wait for.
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
	for _, l := range slices.Concat(g.queue.waiters[Reconciles].limits, g.waiters[Reconciles].limits) {
		if b := l.account.budget; l.tokens != nil && b.ID != "" && b.capOf == nil {
			l.tokens.ReserveN(timeOf(a.Now), -1)
			a.markOpened(l)
		}
	}
}

// TryCall takes an async slot for a key that already runs, if one is left after those that the
// waiting keys need.
func (g *Group) TryCall() bool {
	q := g.queue
	ofQueue, ofGroup := &q.waiters[Calls], &g.waiters[Calls]
	if g.fullLimit(Calls) != nil || ofQueue.room() <= q.eligible[Calls] || ofGroup.room() <= ofGroup.keys {
		return false
	}
	g.acquire(Calls)
	return true
}

// CallsFit reports whether the async slots that are held are still allowed. After a shrink, a pause
// or a Throttle they may not be.
func (g *Group) CallsFit() bool {
	q := g.queue
	return !g.throttled() && q.waiters[Calls].room() >= 0 && g.waiters[Calls].room() >= 0
}

// fullLimit returns the first limit on the resource that has no room for the group, or nil.
func (g *Group) fullLimit(r Resource) *limit {
	for _, w := range [...]*waiter{&g.waiters[r], &g.queue.waiters[r]} {
		for _, l := range w.limits[:w.ownLimits] {
			if l.opensAt(w) > g.queue.allocator.Now {
				return l
			}
		}
	}
	return nil
}
