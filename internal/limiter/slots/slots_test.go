package slots

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// bench is an allocator whose items are owned by their names.
type bench struct {
	Allocator

	sequence int64
}

func newBench() *bench { return &bench{Allocator: Allocator{Now: clock.Start}} }

func (b *bench) queue(capacity Capacity, budgets ...Budget) *Queue {
	q := b.NewQueue(nil)
	q.SetCapacity(capacity)
	q.SetBudgets(budgets)
	q.SetEnabled(true)
	return q
}

func (b *bench) put(g *Group, r Resource, priority int, names ...string) {
	for _, name := range names {
		b.sequence++
		g.Put(&Item{Owner: name, Sequence: b.sequence}, r, priority)
	}
}

// run returns what is granted until nothing more can be, and the steps that it took.
func (b *bench) run() (granted []string, steps int) {
	for _, item, more := b.Step(); more; _, item, more = b.Step() {
		steps++
		if item != nil {
			granted = append(granted, item.Owner.(string))
		}
	}
	return granted, steps
}

func (b *bench) granted() []string {
	granted, _ := b.run()
	return granted
}

func TestHigherPrioritiesGoFirstAndTenantsTakeTurns(t *testing.T) {
	b := newBench()
	q := b.queue(Capacity{})
	b.put(q.Join(GroupKey{Tenant: "a"}), Reconciles, -100, "low")
	b.put(q.Join(GroupKey{Tenant: "a"}), Reconciles, 0, "a1", "a2", "a3")
	b.put(q.Join(GroupKey{Tenant: "b"}), Reconciles, 0, "b1")
	NewWithT(t).Expect(b.granted()).To(Equal([]string{"a1", "b1", "a2", "a3", "low"}))
}

func TestAnItemThatComesBackKeepsItsPlace(t *testing.T) {
	b := newBench()
	g := b.queue(Capacity{}).Join(GroupKey{})
	b.put(g, Reconciles, 0, "second", "third")
	g.Put(&Item{Owner: "first"}, Reconciles, 0)
	NewWithT(t).Expect(b.granted()).To(Equal([]string{"first", "second", "third"}))
}

func TestQueuesTakeTurnsAtABudget(t *testing.T) {
	b := newBench()
	budget := Budget{ID: "all", Capacity: Capacity{MaxReconciles: 3}}
	one, two := b.queue(Capacity{}, budget).Join(GroupKey{}), b.queue(Capacity{}, budget).Join(GroupKey{})
	b.put(one, Reconciles, 0, "a1", "a2", "a3", "a4")
	b.put(two, Reconciles, 0, "b1", "b2")
	g := NewWithT(t)
	g.Expect(b.granted()).To(Equal([]string{"a1", "b1", "a2"}))
	one.AddHeld(Reconciles, -2)
	g.Expect(b.granted()).To(Equal([]string{"b2", "a3"}))
	g.Expect(one.Wait(Reconciles)).To(Equal(Wait{waits.Budget, "all"}))
}

func TestARateSaysWhenToAskAgain(t *testing.T) {
	b := newBench()
	g := NewWithT(t)
	b.put(b.queue(Capacity{Rate: Rate{PerSecond: 2, Burst: 1}}).Join(GroupKey{}), Reconciles, 0, "first", "second")
	g.Expect(b.granted()).To(Equal([]string{"first"}))
	g.Expect(b.WakeAt()).To(Equal(clock.Start.Add(500 * time.Millisecond)))
	b.Now = b.WakeAt()
	g.Expect(b.granted()).To(Equal([]string{"second"}))
	g.Expect(b.WakeAt()).To(Equal(clock.Never))
}

func TestAnAsyncSlotIsGrantedOnlyTogetherWithAStart(t *testing.T) {
	b := newBench()
	g := NewWithT(t)
	q := b.queue(Capacity{MaxReconciles: 1, MaxCalls: 5})
	group := q.Join(GroupKey{})
	b.put(group, Reconciles, 0, "due")
	b.put(group, Calls, 0, "parked1", "parked2")
	g.Expect(b.granted()).To(Equal([]string{"parked1"}))
	g.Expect([]int{q.waiters[Reconciles].held, q.waiters[Calls].held}).To(Equal([]int{1, 1}))

	// One slot is left for the key that is parked.
	g.Expect([]bool{group.TryCall(), group.TryCall(), group.TryCall(), group.TryCall()}).To(Equal([]bool{true, true, true, false}))
}

func TestAfterAPauseThePrioritiesDecideAgain(t *testing.T) {
	b := newBench()
	g := NewWithT(t)
	q := b.queue(Capacity{})
	q.SetPaused(true)
	for i, tenant := range []string{"low", "middle", "high"} {
		b.put(q.Join(GroupKey{Tenant: tenant}), Reconciles, i, tenant)
		g.Expect(b.granted()).To(BeEmpty())
	}
	q.SetPaused(false)
	g.Expect(b.granted()).To(Equal([]string{"high", "middle", "low"}))
}

func TestAStartTakesNoMoreStepsBesideManyBlockedTenantsOrPriorities(t *testing.T) {
	stepsWith := func(count int) int {
		b := newBench()
		q := b.queue(Capacity{}, Budget{ID: "each", PerTenant: true, Capacity: Capacity{MaxReconciles: 1}})
		measured := q.Join(GroupKey{Tenant: "measured"})
		for i := range count {
			b.put(q.Join(GroupKey{Tenant: fmt.Sprint(i)}), Reconciles, 0, "runs", "waits")
			b.put(measured, Reconciles, i, fmt.Sprint("priority ", i))
		}
		b.run()
		measured.AddHeld(Reconciles, -1)
		granted, steps := b.run()
		NewWithT(t).Expect(granted).To(Equal([]string{fmt.Sprint("priority ", count-2)}))
		return steps
	}
	NewWithT(t).Expect(stepsWith(10_000)).To(Equal(stepsWith(10)))
}

func TestANewBudgetReachesEveryTenantBeforeAnythingStarts(t *testing.T) {
	b := newBench()
	g := NewWithT(t)
	q := b.queue(Capacity{})
	for i := range 100 {
		b.put(q.Join(GroupKey{Tenant: fmt.Sprint(i)}), Reconciles, 0, "first", "second", "third")
	}
	each := Budget{ID: "each", PerTenant: true}
	for _, name := range []string{"first", "second"} {
		each.MaxReconciles++
		q.SetBudgets([]Budget{each})
		g.Expect(b.granted()).To(And(HaveLen(100), HaveEach(name)))
	}
}

func TestAThrottledTenantIsRememberedWithoutKeysUntilItsTimeIsOver(t *testing.T) {
	b := newBench()
	g := NewWithT(t)
	q := b.queue(Capacity{})
	group := q.Join(GroupKey{Tenant: "a"})
	group.Throttle(time.Minute)
	group.Leave()
	b.run()
	group = q.Join(GroupKey{Tenant: "a"})
	g.Expect(group.Wait(Reconciles).Reason).To(Equal(waits.Throttled))

	group.Leave()
	b.Now = b.WakeAt()
	b.run()
	g.Expect(q.throttle.accounts.Len()).To(Equal(1), "only the default tenant's account stays")
}

func TestEachQueueCountsACapByItselfAndKeepsItOnlyUntilItsTokensAreBack(t *testing.T) {
	b := newBench()
	g := NewWithT(t)
	key := GroupKey{Selection: &Selection{Caps: []Cap{{ID: "shop", Capacity: Capacity{Rate: Rate{PerSecond: 1, Burst: 1}}}}}}
	one, two := b.queue(Capacity{}), b.queue(Capacity{})
	for _, q := range []*Queue{one, two} {
		group := q.Join(key)
		b.put(group, Reconciles, 0, "first")
		g.Expect(b.granted()).To(HaveLen(1))
		group.AddHeld(Reconciles, -1)
		group.Leave()
	}

	again := one.Join(key)
	g.Expect(again.Wait(Reconciles)).To(Equal(Wait{waits.Budget, "shop"}))
	again.Leave()
	b.Now = b.WakeAt()
	b.run()
	g.Expect(one.caps.Len() + two.caps.Len()).To(BeZero())
}

func TestAnOlderVersionOfACapDoesNotUndoANewerOne(t *testing.T) {
	b := newBench()
	q := b.queue(Capacity{})
	for _, version := range []int{1, 3, 2} {
		selection := &Selection{Caps: []Cap{{ID: "shop", Version: uint64(version), Capacity: Capacity{MaxReconciles: version}}}}
		b.put(q.Join(GroupKey{Selection: selection}), Reconciles, 0, "first", "second")
	}
	NewWithT(t).Expect(b.granted()).To(HaveLen(3))
}
