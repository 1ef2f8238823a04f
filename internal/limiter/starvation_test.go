package limiter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// longWork says within how many pieces of work of each length a key under two limits must start.
var longWork = map[time.Duration]time.Duration{70 * second: 5, 5 * time.Minute: 6, time.Hour: 8}

// keepBusy gives two sets of keys a backlog, at such times that their work never ends together.
func keepBusy(left, right *rig, work time.Duration) {
	left.addMany("left", 200)
	pass(work / 2)
	right.addMany("right", 200)
	pass(0)
}

func TestAKeyUnderTwoBudgetsRunsHoweverLongTheOtherWorkTakes(t *testing.T) {
	for work, turns := range longWork {
		t.Run(work.String(), func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				left := newRig(t, under(budgetOf("left", 1)), takes(work))
				right := newRigOn(t, left.scheduler, under(budgetOf("right", 1)), takes(work))
				both := newRigOn(t, left.scheduler, under(budgetOf("left", 1), budgetOf("right", 1)), takes(second))
				keepBusy(left, right, work)
				both.Add("key")
				pass(turns * work)
				g.Expect(both.order()).To(HaveLen(1))
				g.Expect(len(left.order())).To(BeNumerically(">=", int(turns)-1), "slots are not kept idle for long")
			})
		})
	}
}

func TestAKeyUnderTwoSelectionsRunsHoweverLongTheOtherWorkTakes(t *testing.T) {
	for work, turns := range longWork {
		t.Run(work.String(), func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				left, right := capOf("left", 1), capOf("right", 1)
				selections := map[string]*slots.Selection{
					"left": {Caps: []slots.Cap{left}}, "right": {Caps: []slots.Cap{right}}, "both": {Caps: []slots.Cap{left, right}},
				}
				r := newRig(t, Limits{}, takes(work))
				r.SetInspector(func(key string) Facts { return Facts{Selection: selections[strings.TrimRight(key, "0123456789")]} })
				keepBusy(r, r, work)
				r.Add("both")
				pass(turns * work)
				g.Expect(r.timesOf("both")).To(HaveLen(1))
			})
		})
	}
}

func TestEveryControllerUnderTwoBudgetsGetsTurnsBesideQuickerOnes(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		s := NewScheduler()
		var underTwo []*rig
		for i, work := range []time.Duration{50 * second, 53 * second, 59 * second, 10 * time.Minute} {
			first, other := budgetOf(fmt.Sprint("left", i), 1), budgetOf(fmt.Sprint("right", i), 1)
			forever := func(*rig, string) ending {
				time.Sleep(work)
				return ending{after: time.Nanosecond}
			}
			keepBusy(newRigOn(t, s, under(first), forever), newRigOn(t, s, under(other), forever), work)
			both := newRigOn(t, s, under(first, other), takes(second))
			both.addMany("key", 1000)
			underTwo = append(underTwo, both)
		}
		pass(3 * time.Hour)
		for _, both := range underTwo {
			g.Expect(len(both.order())).To(BeNumerically(">=", 2))
		}
	})
}

func TestASlotIsKeptOnlyOnceForAKeyThatWaitsForHungWork(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		left := newRig(t, under(budgetOf("left", 1)), takes(second))
		right := newRigOn(t, left.scheduler, under(budgetOf("right", 1)), func(r *rig, key string) ending {
			if key == "right13" {
				return takes(2*time.Hour)(r, key)
			}
			return takes(second)(r, key)
		})
		both := newRigOn(t, left.scheduler, under(budgetOf("left", 1), budgetOf("right", 1)), takes(second))
		left.addMany("more", 4000)
		keepBusy(left, right, second)
		both.Add("key")
		pass(time.Hour)
		g.Expect(both.order()).To(BeEmpty())
		g.Expect(len(left.order())).To(BeNumerically("~", 3600-60, 2))
	})
}

func TestAKeyThatIsAlwaysRunningGetsItsSlotHoweverLongCallsTake(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		// Nine reconciles and a minute's rest take as long as a call, so each slot is freed while the key runs.
		r := newRig(t, capped(2, 1), func(r *rig, key string) ending {
			if r.call(key, 10*time.Minute, nil) == outcomes.Waiting && key == "restless" {
				r.Add(key)
				time.Sleep(time.Minute)
			}
			return ending{}
		})
		r.Add("first")
		pass(5*time.Minute + 30*second)
		r.Add("restless")
		pass(0)
		r.addMany("other", 100)
		pass(2 * time.Hour)
		g.Expect(r.callTimesOf("restless")).To(HaveLen(1))
	})
}

func TestEveryPriorityWithABacklogGetsStarts(t *testing.T) {
	for _, priorities := range []int{3, 10, 100} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := newRig(t, Limits{Paused: true}, endless)
			for priority := range priorities {
				for i := range 3 {
					r.AddWithOpts(AddOpts{Priority: &priority}, fmt.Sprint(priority, "/", i))
				}
			}
			r.set(Limits{Capacity: slots.Capacity{MaxReconciles: 1}, FairPriorities: true})
			pass(time.Duration(20*priorities)*second - ms)
			for priority := range priorities {
				g.Expect(len(r.timesOf(fmt.Sprint(priority, "/")))).To(BeNumerically(">=", 2), "priority %d of %d", priority, priorities)
			}
			g.Expect(len(r.timesOf(fmt.Sprint(priorities-1, "/")))).To(BeNumerically(">=", 18*priorities), "the highest keeps nine in ten")
		})
	}
}

func TestEveryPriorityGetsStartsWhenEachHasItsOwnSelection(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		selections := map[string]*slots.Selection{}
		r := newRig(t, Limits{Paused: true}, endless)
		for priority := range 10 {
			selections[fmt.Sprint(priority)] = &slots.Selection{}
			for i := range 3 {
				r.AddWithOpts(AddOpts{Priority: &priority}, fmt.Sprint(priority, "/", i))
			}
		}
		r.SetInspector(func(key string) Facts { return Facts{Selection: selections[byPrefix(key).Tenant]} })
		r.set(Limits{Capacity: slots.Capacity{MaxReconciles: 1}, FairPriorities: true})
		pass(200*second - ms)
		for priority := range 10 {
			g.Expect(r.timesOf(fmt.Sprint(priority, "/"))).NotTo(BeEmpty(), "priority %d", priority)
		}
		g.Expect(len(r.timesOf("9/"))).To(BeNumerically(">=", 180))
	})
}

func TestATenantThatFloodsAfterARestartGetsHalfOfTheStarts(t *testing.T) {
	for _, others := range []int{1, 5, 50} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := withTenants(newRig(t, Limits{Paused: true}, takes(second)))
			for i := range 100 {
				r.addLow(fmt.Sprint("flood/old", i))
			}
			for i := range 100 * others {
				r.addLow(fmt.Sprint(i%others, "/", i))
			}
			r.addMany("flood/new", 400)
			r.set(Limits{Capacity: slots.Capacity{MaxReconciles: 1}, FairPriorities: true})
			pass(100*second - ms)
			g.Expect(len(r.timesOf("flood/"))).To(BeNumerically("~", 50, 1), "beside %d others", others)
			g.Expect(len(r.timesOf("flood/old"))).To(BeNumerically("~", 5, 1))

			before := len(r.order())
			r.Add("0/edited")
			pass(time.Minute)
			g.Expect(slices.Index(r.order()[before:], "0/edited")).To(BeNumerically("~", 2, 2), "an event still goes ahead of the backlog")
		})
	}
}

func TestNoSlotIsKeptForAKeyThatHasBeenPaused(t *testing.T) {
	two := []slots.Budget{budgetOf("left", 1), budgetOf("right", 1)}
	for name, pause := range map[string]func(*rig){
		"with its controller": func(r *rig) { r.set(Limits{Budgets: two, Paused: true}) },
		"by a selection": func(r *rig) {
			paused := &slots.Selection{PausedBy: "freeze"}
			r.SetInspector(func(string) Facts { return Facts{Selection: paused} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				const work = 10 * time.Minute
				left := newRig(t, under(two[0]), takes(work))
				right := newRigOn(t, left.scheduler, under(two[1]), takes(work))
				both := newRigOn(t, left.scheduler, under(two...), takes(second))
				running := func() int { return left.Load().Running + right.Load().Running }
				keepBusy(left, right, work)
				both.Add("key")
				for running() == 2 {
					pass(second)
				}

				pause(both)
				for range 200 {
					pass(0)
					g.Expect(running()).To(Equal(2))
					pass(31 * second)
				}
				g.Expect(both.order()).To(BeEmpty())
			})
		})
	}
}
