package shares

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
)

// forge stores a report with the claim every 10s, as someone who follows no protocol would. If
// anew is true, it deletes the report first each time.
func (w *world) forge(claim v1alpha1.BudgetClaim, acknowledged string, anew bool) *process {
	p := w.join()
	p.dead = true
	write := func() bool {
		if anew {
			w.store(p, nil)
		}
		w.applySpec(p, v1alpha1.ConcurrencyReportSpec{ClusterBudgets: v1alpha1.ClusterBudgets{
			Request: 1, Acknowledged: acknowledged, Claims: []v1alpha1.BudgetClaim{claim},
		}})
		return true
	}
	write()
	w.every(10*time.Second, write)
	return p
}

// longestWait runs the world, and returns the longest time for which one of the processes started nothing.
func (w *world) longestWait(duration time.Duration, processes ...*process) (longest time.Duration) {
	starts, waited := map[*process]uint64{}, map[*process]time.Duration{}
	for range duration / time.Second {
		w.run(time.Second)
		for _, p := range processes {
			waited[p] += time.Second
			if p.starts > starts[p] {
				starts[p] = p.starts
				waited[p] = 0
			}
			longest = max(longest, waited[p])
		}
	}
	return longest
}

func TestAFalseClaimStopsNoProcessForAMinute(t *testing.T) {
	for name, c := range map[string]struct {
		limit        int32
		claim        v1alpha1.BudgetClaim
		acknowledged string
		anew         bool
	}{
		"all of the budget":           {limit: 10, claim: v1alpha1.BudgetClaim{BudgetSum: calls, Held: 10}},
		"more than there is":          {limit: 10, claim: v1alpha1.BudgetClaim{BudgetSum: calls, Held: maxAmount, Wanted: maxAmount}},
		"the only slot":               {limit: 1, claim: v1alpha1.BudgetClaim{BudgetSum: calls, Held: 1, Wanted: 1}},
		"a made-up acknowledgement":   {limit: 1, claim: v1alpha1.BudgetClaim{BudgetSum: calls, Held: 1, Wanted: 1}, acknowledged: "7"},
		"a fallback":                  {limit: 1, claim: v1alpha1.BudgetClaim{BudgetSum: calls, Held: 1, State: v1alpha1.ClaimNoAnswer}},
		"a new report each time":      {limit: 10, claim: v1alpha1.BudgetClaim{BudgetSum: calls, Held: 10}, anew: true},
		"the rate":                    {limit: 10, claim: v1alpha1.BudgetClaim{BudgetSum: rate, Held: maxAmount}},
		"demand that it never serves": {limit: 1, claim: v1alpha1.BudgetClaim{BudgetSum: calls, Wanted: 1}, acknowledged: "7"},
	} {
		for order, honestFirst := range map[string]bool{"before work": false, "during work": true} {
			t.Run(name+" "+order, func(t *testing.T) {
				budget := slots(c.limit)
				budget.RateLimit = &v1alpha1.Rate{Count: 5000}
				g, w := NewWithT(t), newWorld(1, budget)
				honest := w.populate(2)
				begin := func() {
					honest[0].add(endless)
					honest[1].add(endless)
				}
				if honestFirst {
					begin()
				}
				w.run(10 * time.Second)
				c.claim.Limit = int64(c.limit)
				forger := w.forge(c.claim, c.acknowledged, c.anew)
				if !honestFirst {
					w.run(5 * time.Second)
					begin()
				}

				g.Expect(w.longestWait(3*time.Minute, honest...)).To(BeNumerically("<", time.Minute))
				w.expectSumsHeld(g)
				g.Expect(w.reports[forger.name].Status.Shares).To(HaveExactElements(And(
					HaveField("Amount", BeZero()), HaveField("Ungranted", c.claim.Held > 0))))
				g.Expect(w.reports[honest[0].name].Status.Shares).To(HaveEach(HaveField("Ungranted", false)))
			})
		}
	}
}

func TestLongCallsFromBeforeABudgetLeaveEachOtherProcessOneSlot(t *testing.T) {
	for running, others := range map[int]int64{7: 3, 12: 2} {
		g, w := NewWithT(t), newWorld(1, slots(10))
		all := w.populate(3)
		for range running {
			all[0].begin(5 * time.Minute)
		}
		for _, p := range all {
			p.add(endless)
		}
		w.run(2 * time.Minute)
		g.Expect(all[0].starts).To(BeZero())
		g.Expect(all[1].running + all[2].running).To(Equal(others))
		g.Expect(w.peak[calls]).To(Equal(int64(running)+others), "the sum is passed only to let each start something")

		w.run(4 * time.Minute)
		w.resetCounts()
		g.Expect(w.expectAllToStart(g, time.Minute)).To(BeEquivalentTo(10))
		w.expectSumsHeld(g)
		g.Expect(w.reports[all[0].name].Status.Shares).To(HaveEach(HaveField("Ungranted", false)))
	}
}

func TestLongCallsUnderAShareCountUntilTheyEnd(t *testing.T) {
	g, w := NewWithT(t), newWorld(1, slots(10))
	all := w.populate(2)
	all[0].jobTime = time.Hour
	all[0].add(endless)
	w.run(10 * time.Second)
	all[1].add(endless)
	w.run(2 * time.Minute)
	w.leader().stopped = true
	w.elect()
	w.run(2 * time.Minute)
	g.Expect(all[1].starts).To(BeZero())
	g.Expect(w.peak[calls]).To(BeEquivalentTo(10))
	g.Expect(w.reports[all[0].name].Status.Shares).To(HaveEach(HaveField("Ungranted", false)))
}
