package limiter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

func (m *model) check(holds bool, format string, args ...any) {
	if !holds {
		m.t.Errorf(format, args...)
	}
}

func (m *model) recordStart(c *modelController, key string, finish chan func()) {
	m.check(c.running[key] == nil, "%s runs twice", key)
	m.check(time.Since(c.lastStart[key]) >= c.limits.MinInterval, "%s starts inside its interval", key)
	m.starts = append(m.starts, fmt.Sprint(time.Now().UnixNano(), c.name, key))
	c.running[key] = finish
	delete(c.owed, key)
	if c.limits.MinInterval > 0 {
		c.lastStart[key] = time.Now()
	}
	m.checkBounds(c, key, slots.Reconciles)
	m.checkRetryAndPoll(c, key)
}

// checkBounds checks every limit over work that has just started.
func (m *model) checkBounds(c *modelController, key string, r slots.Resource) {
	tenant := byPrefix(key).Tenant
	m.check(!c.paused(key) && !c.stopped, "%s starts while paused or stopped", key)
	m.check(!time.Now().Before(c.heldUntil[tenant]), "%s starts while its tenant is held", key)

	for _, budget := range append([]slots.Budget{{ID: c.name, Capacity: c.limits.Capacity}}, c.limits.Budgets...) {
		account := budget.ID
		prefix := ""
		sum := 0
		if budget.PerTenant {
			account += tenant
			prefix = tenant
		}
		for _, other := range m.controllers {
			if other == c || slices.Contains(other.budgets, budget.ID) {
				sum += other.count(r, func(other string) bool { return strings.HasPrefix(other, prefix) })
			}
		}
		m.checkCapacity(key, account, budget.Capacity, r, sum)
	}
	for _, rule := range c.rules {
		selects := func(key string) bool { return rule.selects[c.labels[key]] }
		if selects(key) {
			m.checkCapacity(key, rule.limit.ID, rule.limit.Capacity, r, c.count(r, selects))
		}
	}
}

func (m *model) checkCapacity(key, account string, capacity slots.Capacity, r slots.Resource, used int) {
	limit := []int{capacity.MaxReconciles, capacity.MaxCalls}[r]
	m.check(limit == 0 || used <= limit, "%s makes %d of resource %d under %s, whose limit is %d", key, used, r, account, limit)
	if r == slots.Reconciles {
		m.checkRate(key, account, capacity.Rate)
	}
}

func (m *model) checkRate(key, account string, rate slots.Rate) {
	if rate.Burst == 0 {
		return
	}
	m.spent[account] = append(m.spent[account], time.Now())
	for i, at := range m.spent[account] {
		allowed := float64(rate.Burst) + rate.PerSecond*time.Since(at).Seconds()
		m.check(float64(len(m.spent[account])-i) <= allowed+1e-6, "%s passes the rate of %s", key, account)
	}
}

func (m *model) checkRetryAndPoll(c *modelController, key string) {
	if c.undisturbed[key] && !c.usedCalls[key] && !c.config.FIFO {
		m.check(!time.Now().Before(c.pollAt[key]), "%s polls too soon", key)
		if c.retries[key] {
			m.checkRate(key, c.name+" retries", c.limits.RetryRate)
		}
	}
	c.interrupted[key] = !c.undisturbed[key]
	c.undisturbed[key] = true
	c.retries[key] = false
	c.pollAt[key] = time.Time{}
}

func (c *modelController) count(r slots.Resource, counts func(key string) bool) (sum int) {
	keys := slices.Collect(maps.Keys(c.running))
	if r == slots.Calls {
		keys = nil
		for object := range c.permits {
			keys = append(keys, object.key)
		}
	}
	for _, key := range keys {
		if counts(key) {
			sum++
		}
	}
	return sum
}

// checkNoSlotIdles fails if a key waits although all its limits have room.
func (m *model) checkNoSlotIdles() {
	m.scheduler.lock()
	defer m.scheduler.unlock()
	for _, c := range m.controllers {
		for e := range c.entries.Values() {
			reconciles := e.group.Wait(slots.Reconciles).Reason
			calls := e.group.Wait(slots.Calls).Reason
			m.check(!e.item.Waits() || reconciles != waits.None, "%s of %s waits for a start with room", e.key, c.name)
			m.check(!e.item.Waits() || !e.hasUndelivered() || reconciles != waits.AsyncSlot, "%s of %s has an undelivered outcome, and HoldQueue holds it", e.key, c.name)
			if a := e.async; a != nil {
				m.check(!a.item.Waits() || reconciles != waits.None || calls != waits.None, "%s of %s is parked with room", e.key, c.name)
				m.check(a.parking != reserved || c.running[e.key] != nil, "%s of %s has a slot reserved and does not run", e.key, c.name)
			}
		}
	}
}

// checkAsyncSlotsAreUsed goes by the model's records alone. If keys wait for an async limit, each of
// its slots must hold a call or belong to a reconcile that runs, but for one that a starving key may have.
func (m *model) checkAsyncSlotsAreUsed() {
	for _, c := range m.controllers {
		if c.stopped {
			continue
		}
		load := c.Load()
		if load.Waiting[waits.AsyncSlot] > 0 {
			used := len(c.permits) + len(c.running)
			m.check(used+1 >= c.limits.MaxCalls, "%s has keys parked, and uses %d of its %d slots", c.name, used, c.limits.MaxCalls)
		}
		for id := range load.WaitingByBudget {
			budget := m.budgets[id]
			running := 0
			permits := 0
			if budget.ID == "" {
				// A rule's, which checkNoSlotIdles covers.
				continue
			}
			for _, other := range m.controllers {
				if slices.Contains(other.budgets, id) {
					running += len(other.running)
					permits += len(other.permits)
				}
			}
			full := func(used, limit int) bool { return limit > 0 && used+1 >= limit }
			m.check(budget.Rate.Burst > 0 || full(running, budget.MaxReconciles) || full(running+permits, budget.MaxCalls),
				"%s waits for %s, under which %d reconciles and %d calls run", c.name, id, running, permits)
		}
	}
}

// checkLimitsHaveReachedEveryKey fails if a key is not where the present limits and labels would put it.
func (m *model) checkLimitsHaveReachedEveryKey() {
	m.scheduler.lock()
	defer m.scheduler.unlock()
	for _, c := range m.controllers {
		for e := range c.entries.Values() {
			if c.stopped {
				break
			}
			at, _, _ := c.nextStart(e)
			m.check(e.isDue() == (at <= m.scheduler.now), "%s of %s is due at the wrong time", e.key, c.name)
			m.check(e.group.Selection == c.inspect(e.key).Selection, "%s of %s is under old rules", e.key, c.name)
			m.check(!e.group.Retry || c.limits.RetryRate.Burst > 0, "%s of %s is under an old retry rate", e.key, c.name)
			if e.group.Wait(slots.Reconciles).Reason == waits.Paused {
				m.check(c.paused(e.key), "%s of %s is still paused", e.key, c.name)
			}
		}
	}
}
