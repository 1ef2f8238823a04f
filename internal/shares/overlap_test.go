package shares

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

var (
	everything = v1alpha1.Target{Group: "*", Kind: "*"}
	storage    = v1alpha1.Target{Group: "storage", Kind: "*"}
	volumes    = v1alpha1.Target{Group: "storage", Kind: "Volume"}
	topics     = v1alpha1.Target{Group: "messaging", Kind: "Topic"}
)

// joinBusy starts a process whose controllers each have an endless backlog and 16 workers.
func (w *world) joinBusy(kinds ...v1alpha1.Target) *process {
	p := w.join(kinds...)
	for _, c := range p.controllers {
		c.ownLimit = 16
		c.add(endless)
	}
	return p
}

func (w *world) expectSumsHeld(g *WithT, description ...any) {
	for _, p := range w.policies {
		for _, limit := range LimitsOf(p) {
			g.Expect(max(w.peak[limit.BudgetSum], w.peakAllowed[limit.BudgetSum])).To(BeNumerically("<=", limit.Amount), description...)
		}
	}
}

// expectAllToStart runs the world, and expects each controller to start work meanwhile.
func (w *world) expectAllToStart(g *WithT, duration time.Duration, description ...any) (meanUse float64) {
	before := map[*controller]uint64{}
	for _, p := range w.processes {
		for _, c := range p.controllers {
			before[c] = c.starts
		}
	}
	meanUse = w.meanUse(duration)
	for c, starts := range before {
		g.Expect(c.starts).To(BeNumerically(">", starts), description...)
	}
	return meanUse
}

func TestTwoBudgetsOfOneAllowAboutAsMuchAsOne(t *testing.T) {
	starts := func(targets ...v1alpha1.Target) int64 {
		w := newEmptyWorld(1)
		for range 3 {
			w.joinBusy()
		}
		for _, target := range targets {
			w.apply(target, v1alpha1.Budget{MaxConcurrentReconciles: ptr.To[int32](1)})
			w.run(14 * time.Second)
		}
		started := func() int64 { return w.total(func(p *process) int64 { return int64(p.starts) }) }
		before := started()
		w.run(90 * time.Second)
		w.expectSumsHeld(NewWithT(t))
		return started() - before
	}
	one, two := starts(everything), starts(everything, buckets)
	t.Logf("starts in 90s: %d under one budget, %d under two", one, two)
	NewWithT(t).Expect(one).To(BeNumerically(">", 70))
	NewWithT(t).Expect(two).To(BeNumerically("~", one, one/10))
}

// applyAtRandom applies one to three nested budgets, in any order and up to 20s apart. It returns
// the slots of each, and more than all the workers for a target that gets none.
func (w *world) applyAtRandom() map[v1alpha1.Target]int32 {
	limits := map[v1alpha1.Target]int32{everything: endless, storage: endless, buckets: endless}
	for _, i := range w.random.Perm(3)[:1+w.random.IntN(3)] {
		target, amount := []v1alpha1.Target{everything, storage, buckets}[i], []int32{1, 1, 2, 3, 4, 7, 12}[w.random.IntN(7)]
		budget := slots(amount)
		if w.random.IntN(4) == 0 {
			budget.RateLimit = &v1alpha1.Rate{Count: 100}
		}
		w.run(w.upTo(20 * time.Second))
		w.apply(target, budget)
		limits[target] = amount
	}
	w.run(20 * time.Second)
	return limits
}

func TestOverlappingBudgetsAreHeldAndTheTightestIsUsed(t *testing.T) {
	g, lowest := NewWithT(t), 1.0
	for seed := range uint64(40) {
		w := newEmptyWorld(seed)
		for range 2 + w.random.IntN(7) {
			w.joinBusy()
		}
		limits := w.applyAtRandom()
		use := w.expectAllToStart(g, 2*time.Minute, "seed %d", seed) / float64(min(limits[everything], limits[storage], limits[buckets]))
		w.expectSumsHeld(g, "seed %d", seed)
		g.Expect(use).To(BeNumerically(">=", 0.8), "seed %d", seed)
		lowest = min(lowest, use)
	}
	t.Logf("lowest use: %.0f%%", 100*lowest)
}

func TestProcessesWithDifferentKindsUseWhatOverlappingBudgetsAllow(t *testing.T) {
	g, lowest := NewWithT(t), 1.0
	mixes := [][]v1alpha1.Target{{buckets}, {buckets}, {volumes}, {topics}, {buckets, topics}, {buckets, volumes}}
	for seed := range uint64(40) {
		w, workers := newEmptyWorld(seed), map[v1alpha1.Target]int32{}
		for range 2 + w.random.IntN(7) {
			for _, c := range w.joinBusy(mixes[w.random.IntN(len(mixes))]...).controllers {
				workers[c.kind] += int32(c.ownLimit)
			}
		}
		limits := w.applyAtRandom()
		possible := min(limits[everything], workers[topics]+min(limits[storage], workers[volumes]+min(limits[buckets], workers[buckets])))
		use := w.expectAllToStart(g, 4*time.Minute, "seed %d", seed) / float64(possible)
		w.expectSumsHeld(g, "seed %d", seed)
		g.Expect(use).To(BeNumerically(">=", 0.8), "seed %d", seed)
		lowest = min(lowest, use)
	}
	t.Logf("lowest use: %.0f%%", 100*lowest)
}

func TestOverlappingSumsHoldOnARoughNetwork(t *testing.T) {
	for seed := range uint64(14) {
		w := roughWorld(seed)
		w.apply(everything, slots(int32(1+seed%7)))
		w.apply(storage, v1alpha1.Budget{MaxConcurrentReconciles: ptr.To(int32(1 + seed%3))})
		w.run(fallbackAfter)
		w.expectSumsHeld(NewWithT(t), "seed %d", seed)
	}
}

func TestAProcessThatNeedsTwoBudgetsIsNotStarvedByThoseThatNeedOne(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(1))
	w.apply(v1alpha1.Target{Group: "*", Kind: "*", Operator: "shop"}, slots(1))
	shopBuckets, shopTopics := buckets, topics
	shopBuckets.Operator = "shop"
	shopTopics.Operator = "shop"
	// The turns of the two budgets never end together.
	for _, kind := range []v1alpha1.Target{buckets, shopTopics, buckets, shopTopics, shopBuckets} {
		w.joinBusy(kind)
		w.run(turn / 2)
	}
	for range 3 {
		w.expectAllToStart(g, time.Minute)
	}
	w.expectSumsHeld(g)
}

func TestWaitingForOneBudgetDoesNotCostAProcessAnotherThatItCanUse(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(1))
	w.apply(everything, slots(13))
	// This call keeps the budget for Buckets for the whole test.
	long := w.join()
	long.jobTime = 10 * time.Hour
	long.add(1)
	w.run(5 * time.Second)
	mixed, onlyBuckets := w.joinBusy(buckets, topics), w.joinBusy()
	other := w.joinBusy(topics)
	w.run(time.Minute)
	g.Expect(mixed.starts + onlyBuckets.starts).To(BeZero())
	g.Expect([]int64{mixed.allRunning(), other.allRunning()}).To(HaveEach(BeEquivalentTo(6)))
}

func TestTheRateGoesToTheProcessesThatHaveASlot(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, v1alpha1.Budget{MaxConcurrentReconciles: ptr.To[int32](2), RateLimit: &v1alpha1.Rate{Count: 10}})
	for range 7 {
		w.joinBusy()
	}
	w.run(10 * time.Second)
	var usable []int64
	for range 120 {
		w.run(time.Second)
		usable = append(usable, w.total(func(p *process) int64 { return min(p.running, 1) * p.allowances[rate].Amount }))
	}
	slices.Sort(usable)
	g.Expect(usable[len(usable)/5]).To(BeEquivalentTo(10 * OnePerSecond))
}

// Half of the processes have a turn, under three budgets. The time should grow with their number.
func BenchmarkPlan(b *testing.B) {
	for _, processes := range []int32{200, 2000} {
		b.Run(fmt.Sprint(processes, " processes"), func(b *testing.B) {
			w := newEmptyWorld(1)
			for i, target := range []v1alpha1.Target{buckets, storage, everything} {
				w.apply(target, slots(processes/2+int32(i)))
			}
			for range processes {
				w.joinBusy()
			}
			w.run(3 * time.Second)
			reports := slices.Collect(maps.Values(w.reports))
			allocator := NewAllocator(reports[0].Status.Allocator)
			for b.Loop() {
				allocator.Plan(w.now, w.policies, reports)
			}
		})
	}
}
