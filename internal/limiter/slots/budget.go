package slots

import (
	"maps"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
)

// Resource is what a slot is for.
type Resource uint8

// The values of Resource, and their number.
const (
	Reconciles Resource = iota
	Calls
	Resources
)

// NoSlots is a cap that lets nothing start. A cap of zero is no cap.
const NoSlots = -1

// Capacity is how much may run and start.
type Capacity struct {
	MaxReconciles int
	MaxCalls      int
	Rate          Rate
}

// Rate is a token bucket for reconcile starts. With no Burst it is no limit, and with a Burst but
// no PerSecond it lets nothing start.
type Rate struct {
	PerSecond float64
	Burst     int
}

// Budget is a capacity that is shared by all the queues that name its ID.
type Budget struct {
	Capacity

	// ID must differ between a budget that is PerTenant and one that is not.
	ID string
	// PerTenant gives each tenant the whole capacity.
	PerTenant bool
	// Exceptions give some tenants of such a budget another capacity. They are never modified.
	Exceptions map[string]Capacity
}

// budget is the state of a Budget: one account for each tenant, or else one for all. A queue keeps
// its own limits in budgets too, which have no ID.
type budget struct {
	Budget

	allocator *Allocator
	// queues counts those that use it.
	queues int
	// throttleOf is the queue whose throttled tenants it keeps, if that is what it is for.
	throttleOf *Queue
	// capOf is the queue whose Cap it is, if it is one, and version is that Cap's.
	capOf   *Queue
	version uint64

	byTenant collections.Table[string, *account]
	// accounts has the same ones, in a fixed order.
	accounts collections.List[*account]
}

// account is one tenant's use of a budget, or everybody's.
type account struct {
	limits [Resources]limit
	// throttledAt is the time of the last Throttle.
	throttledAt, throttledUntil clock.Instant

	budget *budget
	tenant string
	// users counts the queues and groups that are under its limits.
	users int
	link  collections.Link[*account]
	timer int32
}

// joinBudget returns the budget with the ID, which it makes or changes to match.
func (a *Allocator) joinBudget(spec Budget) *budget {
	b := a.budgets.Get(spec.ID)
	if b == nil {
		b = &budget{Budget: spec, allocator: a}
		a.budgets.Put(spec.ID, b)
	}
	b.queues++
	if b.Capacity != spec.Capacity || !maps.Equal(b.Exceptions, spec.Exceptions) {
		b.Capacity = spec.Capacity
		b.Exceptions = spec.Exceptions
		b.updateAccounts()
	}
	return b
}

func (a *Allocator) leaveBudget(b *budget) {
	b.queues--
	if b.queues == 0 {
		a.budgets.Remove(b.ID)
	}
}

func (b *budget) setCapacity(capacity Capacity) {
	if b.Capacity != capacity {
		b.Capacity = capacity
		b.updateAccounts()
	}
}

func (b *budget) updateAccounts() {
	for c := range b.accounts.All() {
		c.update()
	}
}

// update brings the limits in line with the budget's capacity.
func (c *account) update() {
	b := c.budget
	capacity, excepted := b.Exceptions[c.tenant]
	if !excepted {
		capacity = b.Capacity
	}
	c.limits[Reconciles].setSlots(capacity.MaxReconciles)
	c.limits[Reconciles].setRate(capacity.Rate, b.allocator.Now)
	c.limits[Calls].setSlots(capacity.MaxCalls)
	if b.throttleOf != nil {
		b.throttleOf.shortenThrottle(c)
	}
	c.markOpened()
}

func (c *account) markOpened() {
	for r := range c.limits {
		c.budget.allocator.markOpened(&c.limits[r])
	}
}

// open returns the account that a tenant draws on. Each call needs a call of close.
func (b *budget) open(tenant string) *account {
	if !b.PerTenant {
		tenant = ""
	}
	c := b.byTenant.Get(tenant)
	if c == nil {
		c = &account{budget: b, tenant: tenant}
		for r := range c.limits {
			c.limits[r].account = c
		}
		c.update()
		b.byTenant.Put(tenant, c)
		b.accounts.PushBack(&c.link, c)
	}
	b.allocator.unusedAccounts.Remove(&c.timer)
	c.users++
	return c
}

func (c *account) close() {
	c.users--
	if c.users == 0 {
		c.budget.allocator.dropWhenFresh(c)
	}
}

// dropWhenFresh drops an unused account, but not while it is throttled or short of tokens: a tenant
// must not escape either by having no keys for a moment.
func (a *Allocator) dropWhenFresh(c *account) {
	b := c.budget
	freshAt := c.throttledUntil
	if l := &c.limits[Reconciles]; l.tokens != nil {
		freshAt = max(freshAt, l.hasTokensAt(l.tokens.Burst(), a.Now))
	}
	if freshAt > a.Now && b.queues > 0 {
		a.unusedAccounts.Put(&c.timer, c, freshAt, 0)
		return
	}
	a.unusedAccounts.Remove(&c.timer)
	b.byTenant.Remove(c.tenant)
	b.accounts.Remove(&c.link)
	if b.capOf != nil {
		b.capOf.caps.Remove(b.ID)
	}
}
