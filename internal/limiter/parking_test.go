package limiter

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

func capped(workers, calls int) Limits {
	return Limits{Capacity: slots.Capacity{MaxReconciles: workers, MaxCalls: calls}}
}

func TestParkedKeysGetSlotsInOrderWithNoPolling(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, capped(1, 1), callsFor(second))
		r.addMany("key", 4)
		pass(0)
		g.Expect(r.Load().Waiting[waits.AsyncSlot]).To(Equal(3))
		pass(time.Hour)
		g.Expect(r.callOrder()).To(Equal([]string{"key0", "key1", "key2", "key3"}))
		g.Expect(r.callTimesOf("")).To(Equal(seconds(0, 1, 2, 3)))
		g.Expect(r.timesOf("key3")).To(Equal(seconds(0, 3, 4)))
		expectEmpty(g, r.Queue)
	})
}

func TestTheAsyncCapChangesWhileKeysAreParked(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, capped(2, 1), callsFor(second))
		r.addMany("key", 3000)
		pass(500 * ms)
		g.Expect(r.calls.peak()).To(Equal(1))
		for _, limit := range []int{8, 500, 2} {
			r.set(capped(2, limit))
			pass(2*second + 100*ms)
			g.Expect(r.calls.peak()).To(Equal(limit))
		}
	})
}

func TestAShrinkReachesKeysForWhichASlotWasFree(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, capped(1, 1), func(r *rig, key string) ending {
			if key == "slow" {
				return takes(second)(r, key)
			}
			return callsFor(time.Minute)(r, key)
		})
		r.addMany("key", 10)
		r.Add("slow")
		pass(0)
		r.set(capped(1, 10))
		g.Expect(r.Load().Reserved).To(Equal(9))
		r.set(capped(1, 3))
		pass(time.Hour)
		g.Expect(r.calls.peak()).To(Equal(3))
		g.Expect(r.callOrder()).To(HaveLen(10))
	})
}

func TestAKeyWithAReservationGoesAheadButStarvesNobody(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, capped(1, 1), func(r *rig, key string) ending {
			if strings.HasPrefix(key, "calls") {
				took := ms
				if key == "calls0" {
					took = time.Minute
				}
				r.call(key, took, nil)
			}
			return takes(100*ms)(r, key)
		})
		r.addMany("calls", 100)
		pass(time.Minute - 50*ms)
		r.addMany("plain", 10)
		pass(3 * second)
		g.Expect(r.timesOf("plain")).To(Equal(seconds(59.95, 60.95, 61.95, 62.95)))
	})
}

func TestParkingNeitherResetsNorRaisesABackoff(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := backingOff(second, time.Hour)
		limits.MaxCalls = 1
		r := newRig(t, limits, func(r *rig, key string) ending {
			if key == "hog" {
				return callsFor(100*second)(r, key)
			}
			if len(r.timesOf(key)) == 3 {
				return callsFor(second)(r, key)
			}
			return ending{err: failed{}}
		})
		r.Add("hog")
		pass(0)
		r.Add("key")
		pass(105 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 3, 100, 104)))
	})
}

func TestAnUnusedReservationIsPassedOn(t *testing.T) {
	for name, c := range map[string]struct {
		unused ending
		order  []string
	}{
		"and the place is kept after a failure": {ending{err: failed{}}, []string{"key0", "key2", "key1", "key3"}},
		"and the place is kept for a requeue":   {ending{after: 500 * ms}, []string{"key0", "key2", "key1", "key3"}},
		"and the place is given up otherwise":   {ending{}, []string{"key0", "key2", "key3"}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				r := newRig(t, capped(1, 1), func(r *rig, key string) ending {
					if key == "key1" && len(r.timesOf(key)) == 2 {
						return c.unused
					}
					return callsFor(second)(r, key)
				})
				r.addMany("key", 4)
				pass(time.Hour)
				g.Expect(r.callOrder()).To(Equal(c.order))
				g.Expect(r.callTimesOf("")).To(Equal(seconds(0, 1, 2, 3)[:len(c.order)]), "no slot idles")
				expectEmpty(g, r.Queue)
			})
		})
	}
}

func TestAParkedKeyThatPollsStillStartsAsSoonAsASlotFrees(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, capped(1, 1), func(r *rig, key string) ending {
			r.call(key, second, nil)
			return ending{after: time.Hour}
		})
		r.addMany("key", 3)
		pass(time.Minute)
		g.Expect(r.callTimesOf("")).To(Equal(seconds(0, 1, 2)))
	})
}

func TestASlotIsNotKeptForAKeyThatCannotStart(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := capped(1, 1)
		limits.MinInterval = 10 * second
		r := newRig(t, limits, callsFor(15*second))
		r.addMany("key", 3)
		pass(12 * second)
		r.Add("key1")
		pass(50 * second)
		g.Expect(r.callOrder()).To(Equal([]string{"key0", "key2", "key1"}))
		g.Expect(r.callTimesOf("")).To(Equal(seconds(0, 15, 30)))
	})
}

func TestAKeyThatIsAlwaysRunningStillGetsItsSlot(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, capped(2, 1), func(r *rig, key string) ending {
			if r.call(key, 10*second, nil) == outcomes.Waiting && key == "restless" {
				r.Add(key)
				time.Sleep(2900 * ms)
			}
			return ending{}
		})
		r.Add("first")
		pass(0)
		r.Add("restless")
		pass(0)
		r.addMany("other", 100)
		pass(time.Minute)
		g.Expect(r.callOrder()[:5]).To(Equal([]string{"first", "other0", "other1", "restless", "other2"}))
		g.Expect(r.callTimesOf("")[:5]).To(Equal(seconds(0, 10, 20, 30, 40)), "no slot idles")
	})
}

func TestHoldQueueReconcilesOnlyReservationsAndOutcomesWhileFull(t *testing.T) {
	for hold, plainStart := range map[bool]float64{true: 20, false: 0} {
		bubble(t, func(t *testing.T, g *WithT) {
			limits := capped(1, 1)
			limits.HoldQueue = hold
			r := newRig(t, limits, func(r *rig, key string) ending {
				if key != "plain" {
					r.call(key, 10*second, nil)
				}
				return ending{}
			})
			r.addMany("key", 2)
			r.Add("plain")
			pass(time.Minute)
			g.Expect(r.timesOf("plain")).To(Equal(seconds(plainStart)))
			g.Expect(r.timesOf("key0")).To(Equal(seconds(0, 10)))
			g.Expect(r.callTimesOf("")).To(Equal(seconds(0, 10)))
		})
	}
}

func TestAPauseStartsNoCallAndKeepsNoSharedSlot(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := Limits{Capacity: slots.Capacity{MaxReconciles: 1}, Budgets: []slots.Budget{{ID: "all", Capacity: slots.Capacity{MaxCalls: 1}}}}
		r := newRig(t, limits, func(r *rig, key string) ending {
			if key == "slow" {
				time.Sleep(10 * second)
			}
			return callsFor(second)(r, key)
		})
		other := newRigOn(t, r.scheduler, limits, callsFor(second))
		r.addMany("key", 2)
		r.Add("slow")
		pass(2 * second)
		other.Add("key")
		pass(second)
		limits.Paused = true
		r.set(limits)
		pass(17 * second)
		g.Expect(other.callTimesOf("")).To(Equal(seconds(2)))
		limits.Paused = false
		r.set(limits)
		pass(time.Minute)
		g.Expect(r.callOrder()).To(Equal([]string{"key0", "key1", "slow"}))
		g.Expect(r.callTimesOf("")).To(Equal(seconds(0, 20, 31)))
	})
}

func TestACallThatIgnoresItsTimeoutKeepsItsSlotAndIsOverdue(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := capped(1, 1)
		limits.CallTimeout = second
		r := newRig(t, limits, callsFor(time.Minute))
		r.addMany("key", 2)
		pass(second)
		g.Expect(r.Load().Overdue).To(BeZero())
		limits.CallTimeout = 0
		r.set(limits)
		pass(ms)
		g.Expect(r.Load().Overdue).To(Equal(1))
		pass(time.Hour)
		g.Expect(r.callTimesOf("")).To(Equal(seconds(0, 60)))
	})
}

func TestStopStartsNothingAndDrainsBeforeItCancels(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		var started atomic.Int32
		ended := make(chan time.Duration, 53)
		r := newRig(t, capped(1, 3), func(r *rig, key string) ending {
			if _, ctx, permit := r.Call(t.Context(), key, object(key), "call"); permit != nil {
				took := time.Duration(started.Add(1)) * 5 * second
				r.work.Go(func() {
					select {
					case <-time.After(took):
					case <-ctx.Done():
					}
					ended <- time.Since(r.began)
					permit.End(nil, ctx.Err())
				})
			}
			return ending{}
		})
		r.addMany("key", 53)
		pass(0)
		drain, cancel := context.WithTimeout(t.Context(), 8*second)
		defer cancel()
		r.scheduler.Stop(drain)
		<-r.scheduler.Idle()
		pass(time.Minute)

		g.Expect(started.Load()).To(BeEquivalentTo(3))
		g.Expect([]time.Duration{<-ended, <-ended, <-ended}).To(Equal(seconds(5, 8, 8)))
		g.Expect(slices.Max(r.timesOf(""))).To(BeZero())
	})
}

func TestAKeyThatRunsOnAfterItWasRefusedKeepsNoSlot(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, capped(3, 1), func(r *rig, key string) ending {
			if r.call(key, second, nil) == outcomes.Waiting && key == "slow" {
				time.Sleep(time.Minute)
			}
			return ending{}
		})
		for _, key := range []string{"first", "slow", "next"} {
			r.Add(key)
			pass(0)
		}
		pass(3 * second)
		g.Expect(r.Load().Waiting).To(BeZero())
		status, _ := r.Explain("slow")
		g.Expect(status.Waiting).To(BeFalse())
		pass(time.Hour)
		g.Expect(r.callTimesOf("next")).To(Equal(seconds(1)))
		g.Expect(r.callTimesOf("slow")).To(Equal(seconds(60)))
	})
}

func TestASharedSlotIsKeptOnlyForAKeyThatCanStartNow(t *testing.T) {
	shared := slots.Budget{ID: "calls", Capacity: slots.Capacity{MaxCalls: 10}}
	rate := slots.Rate{PerSecond: 1.0 / 60, Burst: 1}
	for name, holdBack := range map[string]func(*Limits){
		"its rate":     func(l *Limits) { l.Rate = rate },
		"busy workers": func(l *Limits) { l.MaxReconciles = 1 },
		"a pause":      func(l *Limits) { l.Paused = true },
		"an interval":  func(l *Limits) { l.MinInterval = time.Hour },
		"a budget":     func(l *Limits) { l.Budgets = append(l.Budgets, budgetOf("narrow", 1)) },
		"a tenant's rate": func(l *Limits) {
			l.Budgets = append(l.Budgets, slots.Budget{ID: "each", PerTenant: true, Capacity: slots.Capacity{Rate: rate}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				limits := under(shared)
				held := newRig(t, limits, func(r *rig, key string) ending {
					if key == "hangs" {
						return takes(time.Minute)(r, key)
					}
					return callsFor(second)(r, key)
				})
				other := newRigOn(t, held.scheduler, under(shared), callsFor(ms))
				held.addMany("key", 100)
				held.Add("hangs")
				pass(0)
				g.Expect(held.Load().Parked).To(Equal(90))
				holdBack(&limits)
				held.set(limits)
				pass(2 * second)

				other.addMany("key", 100)
				pass(10 * ms)
				g.Expect(other.callOrder()).To(HaveLen(100))
				g.Expect(other.calls.peak()).To(Equal(10))
				held.set(under(shared))
				pass(time.Hour)
				g.Expect(held.callOrder()).To(HaveLen(100))
			})
		})
	}
}

func TestAControllerWhoseWorkersAreAlwaysBusyStillGetsSharedSlots(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := under(slots.Budget{ID: "calls", Capacity: slots.Capacity{MaxCalls: 1}})
		idle := newRig(t, limits, callsFor(second))
		limits.MaxReconciles = 1
		busy := newRigOn(t, idle.scheduler, limits, func(r *rig, key string) ending {
			if key == "calls" {
				return callsFor(second)(r, key)
			}
			time.Sleep(73 * ms)
			return ending{after: time.Nanosecond}
		})
		idle.addMany("key", 1000)
		pass(ms)
		busy.Add("calls")
		busy.addMany("polls", 3)
		pass(30 * second)
		g.Expect(busy.callOrder()).To(HaveLen(1))
		g.Expect(len(idle.callOrder())).To(BeNumerically(">=", 29))
	})
}

func TestAParkedKeyCanStartAtNoCostInABudgetsTokens(t *testing.T) {
	for free, lastCall := range map[bool]float64{true: 110, false: 120} {
		bubble(t, func(t *testing.T, g *WithT) {
			limits := capped(1, 1)
			limits.Budgets = []slots.Budget{{ID: "rate", Capacity: slots.Capacity{Rate: slots.Rate{PerSecond: 0.1, Burst: 1}}}}
			permits := make(chan *Permit, 1)
			r := newRig(t, limits, func(r *rig, key string) ending {
				if permit := r.Acquire(key, object(key)); permit != nil {
					r.record(&r.callsMade, key)
					permits <- permit
				}
				return ending{}
			}, func(c *Config[string]) { c.FreeParkedStarts = free })
			r.addMany("key", 4)
			pass(100 * second)
			r.Add("next")
			pass(0)
			for range 4 {
				(<-permits).Cancel()
			}
			g.Expect(r.callTimesOf("key1")).To(Equal(seconds(110)))
			g.Expect(r.callTimesOf("key2")).To(Equal(seconds(lastCall)))
		})
	}
}

func TestAKeyThatFailsAndRunsBackToBackTakesAFreeSlot(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, capped(2, 1), func(r *rig, key string) ending {
			if r.call(key, 2*second, nil) != outcomes.Waiting {
				return ending{}
			}
			r.Add(key)
			time.Sleep(10 * ms)
			return ending{err: failed{}}
		})
		r.Add("first")
		pass(0)
		r.Add("restless")
		pass(time.Hour)
		g.Expect(r.callTimesOf("restless")).To(Equal(seconds(2)))
	})
}

func TestAParkedKeyThatOnlyPollsGivesUpItsPlace(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := polling(0, 0)
		limits.MaxCalls = 1
		r := newRig(t, limits, func(r *rig, key string) ending {
			if len(r.timesOf(key)) == 1 {
				r.call(key, second, nil)
			}
			return ending{after: 30 * second}
		})
		r.addMany("key", 2)
		pass(time.Hour)
		g.Expect(r.Load().CallStarts).To(BeEquivalentTo(2), "one call, and one slot that went unused")
	})
}
