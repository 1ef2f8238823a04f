package shares

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
)

var (
	shop        = v1alpha1.Target{Group: "*", Kind: "*", Operator: "shop"}
	shopBuckets = v1alpha1.Target{Group: "storage", Kind: "Bucket", Operator: "shop"}
	shopTopics  = v1alpha1.Target{Group: "messaging", Kind: "Topic", Operator: "shop"}
)

// joinLong starts a process whose controllers each have an endless backlog of jobs of about that length.
func (w *world) joinLong(jobTime time.Duration, kinds ...v1alpha1.Target) *process {
	p := w.join(kinds...)
	for _, c := range p.controllers {
		c.jobTime = jobTime
		c.add(endless)
	}
	return p
}

func TestWorkUnderTwoBudgetsRunsWithinAFewTurnsOfAnyLength(t *testing.T) {
	for _, jobTime := range []time.Duration{70 * time.Second, 5 * time.Minute} {
		// In the second case the process has other work too, which needs only one of the budgets.
		for _, kinds := range [][]v1alpha1.Target{{shopBuckets}, {shopBuckets, shopTopics}} {
			t.Run(fmt.Sprint(jobTime, " with ", len(kinds), " kinds"), func(t *testing.T) {
				g := NewWithT(t)
				w := newWorld(1, slots(1))
				w.apply(shop, slots(1))
				for _, kind := range []v1alpha1.Target{buckets, shopTopics, buckets, shopTopics} {
					w.joinLong(jobTime, kind)
					w.run(turn / 2)
				}
				w.joinLong(jobTime, kinds...)
				for range 2 {
					w.expectAllToStart(g, 12*jobTime)
				}
				w.expectSumsHeld(g)
			})
		}
	}
}

func TestHungWorkUnderOneBudgetDoesNotStopTheOther(t *testing.T) {
	w := newWorld(1, slots(1))
	w.apply(shop, slots(1))
	w.joinLong(100*time.Hour, buckets)
	w.run(5 * time.Second)
	w.joinBusy(shopBuckets)
	others := w.joinBusy(shopTopics)
	// Each of these is a gap and the reservation that follows it.
	for _, period := range []time.Duration{2 * time.Minute, 4 * time.Minute, 8 * time.Minute} {
		before := others.starts
		w.run(period)
		NewWithT(t).Expect(others.starts-before).To(BeNumerically(">", period.Seconds()/5), "jobs take a second")
	}
}

func TestStatusSaysWhenOthersWaitForAProcessThatMayBeDead(t *testing.T) {
	g := NewWithT(t)
	w := newWorld(1, slots(2))
	unresponsive := func(p *process) bool { return w.reports[p.name].Status.Unresponsive }
	slow := w.joinLong(10*time.Hour, buckets)
	w.run(10 * time.Second)
	waiting := w.joinBusy()
	for range 120 {
		w.run(time.Second)
		g.Expect(slices.ContainsFunc(w.processes, unresponsive)).To(BeFalse(), "long work is no sign of death")
	}

	slow.cutOff = true
	w.setBudget(slots(1))
	w.run(30 * time.Second)
	g.Expect(unresponsive(slow)).To(BeTrue())
	g.Expect(unresponsive(waiting)).To(BeFalse())

	slow.cutOff = false
	slow.see(w.reports[slow.name])
	w.run(10 * time.Second)
	g.Expect(unresponsive(slow)).To(BeFalse())
}
