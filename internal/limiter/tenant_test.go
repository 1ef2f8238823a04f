package limiter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

func under(budgets ...slots.Budget) Limits { return Limits{Budgets: budgets} }

func budgetOf(id string, n int) slots.Budget {
	return slots.Budget{ID: id, Capacity: slots.Capacity{MaxReconciles: n}}
}

func withTenants(r *rig) *rig {
	r.SetInspector(byPrefix)
	return r
}

// measuredBy has a reconciler count towards a gauge that several rigs share.
func measuredBy(sum *gauge, reconcile reconciler) reconciler {
	return func(r *rig, key string) ending {
		sum.add(1)
		defer sum.add(-1)
		return reconcile(r, key)
	}
}

func TestALateTenantGetsOneOfTheNextTwoSlots(t *testing.T) {
	for tenancy, position := range map[bool]int{true: 5, false: 1000} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := newRig(t, concurrency(4), takes(2*second))
			for i := range 1000 {
				// Apart, so that no two slots are freed at one instant.
				r.Add(fmt.Sprint("a/", i))
				pass(ms)
			}
			g.Expect(r.running.peak()).To(Equal(4), "one tenant alone uses everything")
			if tenancy {
				withTenants(r)
			}
			r.Add("b/0")
			pass(time.Hour)
			g.Expect(slices.Index(r.order(), "b/0")).To(Equal(position))
			expectEmpty(g, r.Queue)
		})
	}
}

func TestEachWaitingTenantGetsOneAsyncSlotARound(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := withTenants(newRig(t, Limits{Paused: true}, callsFor(second)))
		for namespace := range 51 {
			r.addMany(fmt.Sprint(namespace, "/"), 100)
		}
		r.set(capped(1, 32))
		pass(time.Hour)
		g.Expect(r.calls.peak()).To(Equal(32))
		g.Expect(r.callOrder()).To(HaveLen(5100))
		served := make([]int, 51)
		for together := range slices.Chunk(r.callOrder(), 32) {
			for _, key := range together {
				namespace, _ := strconv.Atoi(byPrefix(key).Tenant)
				served[namespace]++
			}
			g.Expect(slices.Max(served) - slices.Min(served)).To(BeNumerically("<=", 1))
		}
	})
}

func TestControllersThatShareABudgetTakeTurns(t *testing.T) {
	for limit, peak := range map[int]int{1: 1, 0: 40} {
		bubble(t, func(t *testing.T, g *WithT) {
			s := NewScheduler()
			sum := new(gauge)
			var rigs []*rig
			for range 4 {
				rigs = append(rigs, newRigOn(t, s, under(budgetOf("all", limit)), measuredBy(sum, takes(second))))
			}
			for _, r := range rigs {
				go r.addMany("key", 10)
			}
			pass(20*second - ms)
			g.Expect(sum.peak()).To(Equal(peak))
			if limit == 1 {
				for _, r := range rigs {
					g.Expect(len(r.order())).To(BeNumerically("~", 5, 1))
					g.Expect(r.Load().WaitingByBudget).To(HaveKeyWithValue("all", 10-len(r.order())))
				}
			}
		})
	}
}

func TestRunningWorkCountsTowardsANewBudget(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		busy := newRig(t, Limits{}, takes(10*second))
		late := newRigOn(t, busy.scheduler, Limits{}, takes(second))
		busy.addMany("key", 3)
		pass(second)
		busy.scheduler.Apply(map[Tunable]Limits{busy.Queue: under(budgetOf("all", 3)), late.Queue: under(budgetOf("all", 3))})
		late.Add("key")
		pass(time.Minute)
		g.Expect(late.timesOf("key")).To(Equal(seconds(10)))
	})
}

func TestAKeyTakesAllItsBudgetsOrNone(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		hog := newRig(t, under(budgetOf("second", 1)), takes(time.Minute))
		both := newRigOn(t, hog.scheduler, under(budgetOf("first", 1), budgetOf("second", 1)), takes(second))
		first := newRigOn(t, hog.scheduler, under(budgetOf("first", 1)), takes(second))
		for _, r := range []*rig{hog, both, first} {
			r.Add("key")
		}
		pass(time.Hour)
		g.Expect(first.timesOf("key")).To(Equal(seconds(0)))
		g.Expect(both.timesOf("key")).To(Equal(seconds(60)))
	})
}

func TestAKeyThatNeedsTwoBusyBudgetsDoesNotStarve(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		left := newRig(t, under(budgetOf("left", 1)), takes(second))
		right := newRigOn(t, left.scheduler, under(budgetOf("right", 1)), takes(second))
		both := newRigOn(t, left.scheduler, under(budgetOf("left", 1), budgetOf("right", 1)), takes(second))
		left.addMany("key", 1000)
		pass(500 * ms)
		right.addMany("key", 1000)
		both.Add("key")
		pass(20 * second)
		g.Expect(both.timesOf("key")).To(Equal(seconds(14.5)))
		g.Expect(len(left.order())).To(BeNumerically(">=", 19))
	})
}

func TestATenantsBudgetSpansKindsAndHoldsUpNoOtherTenant(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := under(slots.Budget{ID: "account", PerTenant: true, Capacity: slots.Capacity{Rate: slots.Rate{PerSecond: 5, Burst: 5}}})
		limits.MaxReconciles = 2
		one := withTenants(newRig(t, limits, takes(0)))
		two := withTenants(newRigOn(t, one.scheduler, limits, takes(0)))
		for _, r := range []*rig{one, two} {
			r.addMany("a/", 3000)
			r.addMany("b/", 5)
		}
		pass(time.Minute)

		a := slices.Sorted(slices.Values(append(one.timesOf("a/"), two.timesOf("a/")...)))
		g.Expect(a).To(HaveLen(5 + 5*60))
		expectRate(g, a, 5, 5)
		g.Expect(len(two.timesOf("a/"))).To(BeNumerically("~", 150, 5))
		b := append(one.timesOf("b/"), two.timesOf("b/")...)
		g.Expect(b).To(HaveLen(10))
		g.Expect(slices.Max(b)).To(Equal(second))
	})
}

func TestATenantCannotRefillItsBucketByHavingNoKeys(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := withTenants(newRig(t, under(slots.Budget{ID: "account", PerTenant: true, Capacity: slots.Capacity{Rate: slots.Rate{PerSecond: 0.1, Burst: 1}}}), takes(0)))
		r.Add("a/0")
		pass(second)
		r.Add("a/1")
		pass(2 * time.Minute)
		g.Expect(r.timesOf("a/")).To(Equal(seconds(0, 10)))
		expectEmpty(g, r.Queue)
	})
}

func throttledOnce(r *rig, key string) ending {
	if strings.HasSuffix(key, "refused") && len(r.timesOf(key)) == 1 {
		return ending{err: failed{Throttled: true, RetryAfter: 303 * second}}
	}
	return ending{}
}

func TestThrottledHoldsATenantAcrossTheKindsOfItsBudget(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := backingOff(second, time.Minute)
		apart := withTenants(newRig(t, limits, throttledOnce))
		limits.Budgets = []slots.Budget{{ID: "account", PerTenant: true, Capacity: slots.Capacity{MaxReconciles: 10}}}
		one := withTenants(newRigOn(t, apart.scheduler, limits, throttledOnce))
		two := withTenants(newRigOn(t, apart.scheduler, limits, throttledOnce))
		one.Add("a/refused")
		for range 3 {
			pass(100 * second)
			for _, r := range []*rig{one, two, apart} {
				r.Add("a/other")
				r.Add("b/other")
			}
		}
		g.Expect(one.Load().Waiting[waits.Throttled]).To(Equal(2))
		pass(time.Minute)
		g.Expect(one.timesOf("a/")).To(Equal(seconds(0, 303, 303)))
		g.Expect(two.timesOf("a/")).To(Equal(seconds(303)))
		g.Expect(two.timesOf("b/")).To(Equal(seconds(100, 200, 300)))
		g.Expect(apart.timesOf("a/")).To(Equal(seconds(100, 200, 300)))
	})
}

func TestWithoutTenancyThrottledHoldsTheController(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{}, throttledOnce)
		r.Add("a/refused")
		pass(second)
		r.Add("b/other")
		pass(time.Hour)
		g.Expect(r.timesOf("")).To(Equal(seconds(0, 303, 303)))
	})
}

func TestAThrottledCallGivesItsTenantsSlotsToOthers(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := withTenants(newRig(t, capped(1, 1), func(r *rig, key string) ending {
			if key == "a/0" && len(r.callTimesOf(key)) == 0 {
				r.call(key, second, failed{Throttled: true, RetryAfter: time.Minute})
			}
			return callsFor(second)(r, key)
		}))
		for _, key := range []string{"a/0", "a/1", "b/0"} {
			r.Add(key)
		}
		pass(time.Hour)
		g.Expect(r.callTimesOf("b/")).To(Equal(seconds(1)))
		g.Expect(r.callTimesOf("a/")).To(Equal(seconds(0, 61, 62)))
	})
}

func TestAShareOfZeroStartsNothingUntilItIsRaised(t *testing.T) {
	for _, closed := range []slots.Capacity{{MaxReconciles: slots.NoSlots}, {Rate: slots.Rate{Burst: 1}}} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := newRig(t, under(slots.Budget{ID: "cluster", Capacity: closed}), takes(0))
			r.Add("key")
			pass(time.Hour)
			r.set(under(slots.Budget{ID: "cluster", Capacity: slots.Capacity{MaxReconciles: 1, Rate: slots.Rate{PerSecond: 0.5, Burst: 1}}}))
			pass(time.Hour)
			g.Expect(r.timesOf("key")).To(Equal(seconds(3600)))
		})
	}
}

func TestANarrowBudgetDoesNotKeepAWideOnesSlotToItself(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		inner := newRig(t, under(budgetOf("narrow", 1), budgetOf("wide", 1)), takes(second))
		outer := newRigOn(t, inner.scheduler, under(budgetOf("wide", 1)), takes(second))
		inner.addMany("key", 100)
		pass(0)
		outer.addMany("key", 2)
		pass(time.Hour)
		g.Expect(outer.timesOf("key")).To(Equal(seconds(1, 3)))
	})
}

func TestAHoldTakesBackTheSlotReservedForItsTenant(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := withTenants(newRig(t, capped(1, 1), func(r *rig, key string) ending {
			if key != "a/refused" {
				return callsFor(second)(r, key)
			}
			// The retry takes no time, since it may go before or after a/1 when the hold ends.
			time.Sleep(5*second - time.Since(r.began))
			return throttledOnce(r, key)
		}))
		for _, key := range []string{"a/0", "a/1", "b/0", "a/refused"} {
			r.Add(key)
			pass(0)
		}
		pass(time.Hour)
		g.Expect(r.callTimesOf("b/")).To(Equal(seconds(5)))
		g.Expect(r.callTimesOf("a/")).To(Equal(seconds(0, 308)))
	})
}

func TestALowPriorityGetsItsTurnUnderATenantsBudget(t *testing.T) {
	for name, capacity := range map[string]slots.Capacity{"of slots": {MaxReconciles: 1}, "of starts": {Rate: slots.Rate{PerSecond: 1, Burst: 1}}} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				r := withTenants(newRig(t, Limits{Paused: true}, takes(second/2)))
				r.addLow("a/low")
				r.addMany("a/", 100)
				r.set(Limits{FairPriorities: true, Budgets: []slots.Budget{{ID: "each", PerTenant: true, Capacity: capacity}}})
				pass(time.Hour)
				g.Expect(slices.Index(r.order(), "a/low")).To(Equal(slots.Patience))
			})
		})
	}
}

func TestAKeyWhoseTenantChangesWhileItRunsMovesAfterwards(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		var tenant atomic.Value
		tenant.Store("old")
		r := newRig(t, concurrency(1), func(*rig, string) ending {
			time.Sleep(second)
			return ending{after: time.Minute}
		})
		r.SetInspector(func(string) Facts { return Facts{Tenant: tenant.Load().(string)} })
		r.Add("key")
		pass(second / 2)
		tenant.Store("new")
		r.Add("key")
		status, _ := r.Explain("key")
		g.Expect(status.Tenant).To(Equal("old"), "running work stays where it was started")
		pass(second)
		status, _ = r.Explain("key")
		g.Expect(status.Tenant).To(Equal("new"))
	})
}
