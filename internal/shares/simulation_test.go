package shares

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// endless is a backlog that no test gets through.
const endless = 1 << 30

var (
	buckets = v1alpha1.Target{Group: "storage", Kind: "Bucket"}
	calls   = sumOf(buckets, v1alpha1.ResourceAsyncCalls)
	rate    = sumOf(buckets, v1alpha1.ResourceRate)
)

func sumOf(target v1alpha1.Target, resource v1alpha1.BudgetResource) v1alpha1.BudgetSum {
	return v1alpha1.BudgetSum{Budget: policy.ClusterBudgetName(&target), Resource: resource}
}

var badNetwork = faults{lost: 0.05, late: 0.05, lateBy: 15 * time.Second, watchLag: 500 * time.Millisecond}

func slots(n int32) v1alpha1.Budget { return v1alpha1.Budget{MaxInFlightAsync: &n} }

func (w *world) populate(processes int) []*process {
	for range processes {
		w.join()
	}
	return w.processes
}

// churn has each process gain or lose a backlog about once in the period. Once in each faultPeriod a
// process is killed, another joins, and the leader changes while the old one goes on for up to 10s.
func (w *world) churn(period, faultPeriod time.Duration) {
	someone := func() *process { return w.processes[w.random.IntN(len(w.processes))] }
	w.every(max(period/time.Duration(len(w.processes)), tick).Truncate(tick), func() bool {
		p := someone()
		p.backlog = 0
		p.add([]int64{0, 0, 3, endless}[w.random.IntN(4)])
		return true
	})
	w.every(faultPeriod, func() bool {
		someone().dead = true
		w.join()
		old := w.leader()
		w.after(w.upTo(10*time.Second), func() { old.stopped = true })
		w.elect()
		return true
	})
}

// meanUse runs the world and returns the mean number of slots in use.
func (w *world) meanUse(duration time.Duration) float64 {
	var sum int64
	for range duration / time.Second {
		w.run(time.Second)
		sum += w.total((*process).allRunning)
	}
	return float64(sum) / duration.Seconds()
}

func TestTwoHundredProcessesHoldTheSum(t *testing.T) {
	churning := func(w *world) {
		w.faults = badNetwork
		w.churn(time.Minute, time.Minute)
	}
	allBusy := func(w *world) {
		for _, p := range w.processes {
			p.add(endless)
		}
	}
	for _, scenario := range []struct {
		name     string
		slots    int32
		begin    func(*world)
		duration time.Duration
		// minUse is a part of the budget, and maxWrites is for each second.
		minUse, maxWrites float64
	}{
		{"idle", 500, func(*world) {}, heartbeat, 0, 7},
		{"all busy", 500, allBusy, heartbeat, 0.99, 42},
		{"all busy and taking turns", 50, allBusy, 4 * turn, 0.8, 60},
		{"moving demand and faults", 500, churning, 3 * time.Minute, 0.6, 100},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			g, w, duration := NewWithT(t), newWorld(1, slots(scenario.slots)), scenario.duration
			for _, p := range w.populate(200) {
				p.jobTime = 2 * time.Second
			}
			scenario.begin(w)
			w.run(10 * time.Second)
			w.reportWrites = 0
			w.statusWrites = 0
			use := w.meanUse(duration) / float64(scenario.slots)
			reports, statuses := float64(w.reportWrites)/duration.Seconds(), float64(w.statusWrites)/duration.Seconds()
			t.Logf("%d slots: peak %d, mean use %.0f%%, writes a second: %.1f by processes and %.1f by the operator",
				scenario.slots, w.peak[calls], 100*use, reports, statuses)

			g.Expect(max(w.peak[calls], w.peakAllowed[calls])).To(And(
				BeNumerically("<=", scenario.slots), BeNumerically(">=", scenario.slots*95/100)))
			g.Expect(use).To(BeNumerically(">=", scenario.minUse))
			g.Expect(reports + statuses).To(BeNumerically("<=", scenario.maxWrites))
		})
	}
}

// Few processes and many faults make for more races than many processes do.
func roughWorld(seed uint64) *world {
	w := newWorld(seed, v1alpha1.Budget{MaxInFlightAsync: ptr.To[int32](6), RateLimit: &v1alpha1.Rate{Count: 5}})
	w.faults = faults{lost: 0.05, late: 0.15, lateBy: 8 * time.Second, watchLag: time.Second}
	for i, p := range w.populate(4) {
		p.jobTime = time.Duration(1+2*i) * time.Second
	}
	w.churn(8*time.Second, 25*time.Second)
	return w
}

func TestSumsHoldOnARoughNetwork(t *testing.T) {
	var starts uint64
	for seed := range uint64(30) {
		g, w := NewWithT(t), roughWorld(seed)
		// Too short for a process to give up waiting, which would take it outside the sum.
		w.run(fallbackAfter)
		g.Expect(w.peakAllowed[calls]).To(BeNumerically("<=", 6), "seed %d", seed)
		g.Expect(w.peakAllowed[rate]).To(BeNumerically("<=", 5*OnePerSecond), "seed %d", seed)
		for _, p := range w.processes {
			starts += p.starts
		}
	}
	NewWithT(t).Expect(starts).To(BeNumerically(">", 30*20))
}

func TestTheSimulationCatchesABrokenRule(t *testing.T) {
	for name, tamper := range map[string]func(*v1alpha1.ConcurrencyReport){
		"no wait for the acknowledgement": func(r *v1alpha1.ConcurrencyReport) { r.Spec.ClusterBudgets.Acknowledged = r.Status.Revision },
		"no wait for the drain": func(r *v1alpha1.ConcurrencyReport) {
			for i := range r.Spec.ClusterBudgets.Claims {
				r.Spec.ClusterBudgets.Claims[i].Held = 0
			}
		},
	} {
		var peak int64
		for seed := uint64(0); seed < 30 && peak <= 6; seed++ {
			w := roughWorld(seed)
			w.tamper = tamper
			w.run(fallbackAfter)
			peak = w.peakAllowed[calls]
		}
		NewWithT(t).Expect(peak).To(BeNumerically(">", 6), name)
	}
}

func TestALoneBusyProcessGetsTheBudgetWithinTenSeconds(t *testing.T) {
	for _, processes := range []int{3, 200} {
		t.Run(fmt.Sprint(processes, " processes"), func(t *testing.T) {
			g, w := NewWithT(t), newWorld(1, slots(100))
			all := w.populate(processes)
			w.run(10 * time.Second)
			for _, p := range all[:2] {
				all[0].backlog = 0
				p.add(endless)
				began := w.now
				for p.running < 90 && w.now.Sub(began) < time.Minute {
					w.run(tick)
				}
				t.Log("90% after", w.now.Sub(began))
				g.Expect(w.now.Sub(began)).To(BeNumerically("<=", 10*time.Second))
				w.run(10 * time.Second)
			}
			g.Expect(w.peak[calls]).To(BeEquivalentTo(100))
		})
	}
}

func TestMoreBusyProcessesThanSlotsTakeTurns(t *testing.T) {
	for name, budget := range map[string]v1alpha1.Budget{
		"one sum":                  slots(2),
		"two sums that jobs share": {MaxInFlightAsync: ptr.To[int32](1), MaxConcurrentReconciles: ptr.To[int32](1)},
	} {
		g, w := NewWithT(t), newWorld(1, budget)
		for _, p := range w.populate(7) {
			p.add(endless)
			w.run(3 * time.Second)
		}
		w.run(5 * time.Minute)
		mean := w.total(func(p *process) int64 { return int64(p.starts) }) / 7
		for _, p := range w.processes {
			g.Expect(p.starts).To(BeNumerically("~", mean, mean/3), name)
		}
		g.Expect(w.peak[calls]).To(BeEquivalentTo(*budget.MaxInFlightAsync), "a share of zero is an answer, so none falls back")
	}
}

func TestALongCallDoesNotStopOthersTakingTurns(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(2))
	all := w.populate(3)
	all[0].jobTime = 10 * time.Hour
	all[0].add(1)
	w.run(5 * time.Second)
	all[1].add(endless)
	all[2].add(endless)
	w.run(5 * time.Minute)
	g.Expect(min(all[1].starts, all[2].starts)).To(BeNumerically(">", 80))
	g.Expect(w.peak[calls]).To(BeEquivalentTo(2))
}

func TestSporadicWorkStartsAtOnce(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(4))
	all := w.populate(4)
	all[3].role = v1alpha1.RoleStandby
	all[0].add(40)
	w.run(30 * time.Second)
	w.resetCounts()
	for i := range 30 {
		p := all[i%3]
		p.add(1)
		g.Expect(p.backlog).To(BeZero())
		w.run(7 * time.Second)
	}
	g.Expect(all[3].allowances[calls].Amount).To(BeZero())
	g.Expect(w.statusWrites).To(BeZero())
}

func TestARateIsSharedInFractions(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, v1alpha1.Budget{MaxInFlightAsync: ptr.To[int32](8), RateLimit: &v1alpha1.Rate{Count: 1}})
	for _, p := range w.populate(4) {
		p.add(endless)
	}
	w.run(10 * time.Second)
	for _, p := range w.processes {
		g.Expect(p.allowances[rate].Amount).To(BeEquivalentTo(OnePerSecond / 4))
	}
}

func TestRunningWorkCountsTowardsANewOrLoweredBudget(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(4))
	all := w.populate(2)
	for range 6 {
		all[0].begin(30 * time.Second)
	}
	all[1].add(endless)
	w.run(29 * time.Second)
	g.Expect(all[1].starts).To(BeZero())
	w.run(10 * time.Second)
	g.Expect(w.peak[calls]).To(BeEquivalentTo(4))

	w.setBudget(slots(20))
	all[0].jobTime = time.Minute
	all[0].add(endless)
	w.run(10 * time.Second)
	g.Expect(w.peak[calls]).To(BeEquivalentTo(20))

	w.setBudget(slots(4))
	g.Expect(all[0].state()).To(Equal(v1alpha1.ClaimShrinking))
	w.run(time.Second)
	g.Expect(all[0].state()).To(Equal(v1alpha1.ClaimShared))
	w.resetCounts()
	w.run(3 * time.Minute)
	g.Expect(w.peak[calls]).To(BeEquivalentTo(4))
}

func TestWithoutTheOperatorSharesFreezeAndTheStarvedRunOneAtATime(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(5))
	all := w.populate(2)
	all[0].add(endless)
	w.run(time.Minute)
	w.leader().stopped = true
	all[1].add(endless)

	w.run(fallbackAfter - time.Second)
	g.Expect(all[1].starts).To(BeZero())
	w.run(2 * time.Second)
	g.Expect(all[1].running).To(BeEquivalentTo(1))
	g.Expect(w.reports["1"].Spec.ClusterBudgets.Claims[0].State).To(Equal(v1alpha1.ClaimNoAnswer))
	w.run(3 * time.Minute)
	g.Expect(all[0].running).To(BeEquivalentTo(5))
	g.Expect(w.peak[calls]).To(BeEquivalentTo(6))

	w.elect()
	w.run(time.Second)
	w.resetCounts()
	w.run(10 * time.Second)
	g.Expect(all[1].state()).To(Equal(v1alpha1.ClaimShared))
	g.Expect(all[1].running).To(BeNumerically(">=", 2))
	g.Expect(w.peak[calls]).To(BeEquivalentTo(5))
}

func TestAProcessThatLosesTheAPIServerRunsOneAtATimeBeforeItsShareIsPassedOn(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(10))
	all := w.populate(2)
	all[0].add(endless)
	all[1].add(endless)
	w.run(time.Minute)
	all[0].cutOff = true

	w.run(fallbackAfter - loadInterval - time.Second)
	g.Expect(all[0].running).To(BeEquivalentTo(5))
	w.run(10 * time.Second)
	g.Expect(all[0].state()).To(Equal(v1alpha1.ClaimDisconnected))
	g.Expect(all[0].running).To(BeEquivalentTo(1))
	w.run(reportExpiry)
	g.Expect(all[1].running).To(BeEquivalentTo(10))

	// It missed the deletion of its report, and must not take up its old share again.
	all[0].cutOff = false
	w.run(20 * time.Second)
	g.Expect(all[0].state()).To(Equal(v1alpha1.ClaimShared))
	g.Expect(all[0].running).To(BeEquivalentTo(5))
	g.Expect(w.peak[calls]).To(BeEquivalentTo(11))
}

func TestAProcessThatCannotReadItsReportTiesUpNothing(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(10))
	cannotWatch := w.join()
	cannotWatch.cannotWatch = true
	cannotWatch.add(endless)
	w.run(fallbackAfter + time.Second)
	other := w.join()
	other.add(endless)
	w.run(5 * time.Second)
	g.Expect(cannotWatch.running).To(BeEquivalentTo(1))
	g.Expect(other.running).To(BeEquivalentTo(9))
}
