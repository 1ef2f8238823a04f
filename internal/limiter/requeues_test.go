package limiter

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func allAre(readiness Readiness) func(*Config[string]) {
	return func(c *Config[string]) {
		c.Readiness = func(string) Readiness { return readiness }
	}
}

func onBothQueues(t *testing.T, test func(t *testing.T, g *WithT, queue func(*Config[string]))) {
	for name, fifo := range map[string]bool{"priority queue": false, "FIFO": true} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) { test(t, g, func(c *Config[string]) { c.FIFO = fifo }) })
		})
	}
}

// asksFor returns each of the waits in turn, and then none.
func asksFor(waits ...float64) reconciler {
	return func(r *rig, key string) ending {
		if done := len(r.timesOf(key)) - 1; done < len(waits) {
			return ending{after: seconds(waits[done])[0]}
		}
		return ending{}
	}
}

func countsAsFailed(reconcile reconciler) reconciler {
	return func(r *rig, key string) ending {
		r.CountAsFailed(key)
		return reconcile(r, key)
	}
}

func TestPollingLeavesRetriesAlone(t *testing.T) {
	onBothQueues(t, func(t *testing.T, g *WithT, queue func(*Config[string])) {
		for _, interval := range []time.Duration{10 * time.Minute, 15 * second} {
			for name, r := range map[string]*rig{
				"not ready":         newRig(t, polling(interval, 0.5), pollsEvery(30*second), queue, allAre(NotReady)),
				"not known":         newRig(t, polling(interval, 0.5), pollsEvery(30*second), queue, allAre(ReadinessUnknown)),
				"counted as failed": newRig(t, polling(interval, 0.5), countsAsFailed(pollsEvery(30*second)), queue),
			} {
				r.began = time.Now()
				r.Add("key")
				pass(2 * time.Minute)
				g.Expect(r.timesOf("key")).To(Equal(seconds(0, 30, 60, 90, 120)), name)
				g.Expect(r.Load().RecentPolls.Count()).To(BeZero(), name)
			}
		}
	})
}

func TestReadinessIsReadWhenTheWaitIsOverBecauseTheCacheLagsBehindTheReconcile(t *testing.T) {
	for name, c := range map[string]struct {
		atReturn, later Readiness
		starts          []time.Duration
	}{
		"it has become ready": {NotReady, Ready, seconds(0, 30, 630)},
		"it marks its work":   {ReadinessUnknown, Ready, seconds(0, 30, 630)},
		"it has broken":       {Ready, NotReady, seconds(0, 30, 60)},
	} {
		bubble(t, func(t *testing.T, g *WithT) {
			var reconciledAt atomic.Int64
			r := newRig(t, polling(10*time.Minute, 0), func(r *rig, key string) ending {
				reconciledAt.Store(time.Now().UnixNano())
				return asksFor(30, 30)(r, key)
			}, func(config *Config[string]) {
				config.Readiness = func(string) Readiness {
					if time.Now().UnixNano() == reconciledAt.Load() {
						return c.atReturn
					}
					return c.later
				}
			})
			r.Add("key")
			pass(time.Hour)
			g.Expect(r.timesOf("key")).To(Equal(c.starts), name)
			expectEmpty(g, r.Queue)
		})
	}
}

func TestOnlyAWaitThatRepeatsIsMadeLonger(t *testing.T) {
	onBothQueues(t, func(t *testing.T, g *WithT, queue func(*Config[string])) {
		for name, c := range map[string]struct{ waits, starts []float64 }{
			"a deadline":               {[]float64{60}, []float64{0, 60}},
			"steps that grow":          {[]float64{20, 30, 60}, []float64{0, 20, 50, 110}},
			"a poll":                   {[]float64{60, 60}, []float64{0, 60, 660}},
			"a poll with jitter":       {[]float64{54, 66, 54}, []float64{0, 54, 654, 1254}},
			"a step after a poll":      {[]float64{60, 60, 20}, []float64{0, 60, 660, 680}},
			"a long wait is shortened": {[]float64{3600}, []float64{0, 600}},
		} {
			r := newRig(t, polling(10*time.Minute, 0), asksFor(c.waits...), queue, allAre(Ready))
			r.Add("key")
			pass(2 * time.Hour)
			g.Expect(r.timesOf("key")).To(Equal(seconds(c.starts...)), name)
		}
	})
}

func TestJitterMakesNoDeadlineLate(t *testing.T) {
	for _, interval := range []time.Duration{0, 59 * second} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := newRig(t, polling(interval, 0.1), asksFor(60))
			r.addMany("key", 100)
			pass(time.Hour)
			g.Expect(r.timesOf("")).To(HaveLen(200))
			g.Expect(slices.Max(r.timesOf(""))).To(Equal(time.Minute))
		})
	}
}

func TestAskingForWhatIsLeftOfADeadlineDoesNotMakeItAPoll(t *testing.T) {
	onBothQueues(t, func(t *testing.T, g *WithT, queue func(*Config[string])) {
		r := newRig(t, polling(time.Hour, 0), func(r *rig, _ string) ending {
			return ending{after: 100*second - time.Since(r.began)}
		}, queue)
		for range 3 {
			r.Add("key")
			pass(second)
		}
		pass(2 * time.Hour)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 2, 100)))
	})
}

func TestARefreshStaysAPollWhenItsStatusWriteAsksForWhatIsLeft(t *testing.T) {
	onBothQueues(t, func(t *testing.T, g *WithT, queue func(*Config[string])) {
		refreshed := map[string]time.Time{}
		r := newRig(t, polling(0, 0), func(r *rig, key string) ending {
			if left := 10*second - time.Since(refreshed[key]); !refreshed[key].IsZero() && left > 0 {
				return ending{after: left}
			}
			if time.Since(r.began) > time.Minute {
				// From here on the refreshes are always behind.
				time.Sleep(second)
			}
			refreshed[key] = time.Now().Add(-10 * ms)
			r.Add(key)
			return ending{after: 10 * second}
		}, queue)
		r.addMany("key", 100)
		pass(10*time.Minute + 500*ms)
		before := len(r.order())
		r.Add("new")
		pass(5 * time.Minute)
		g.Expect(slices.Index(r.order()[before:], "new")).To(BeNumerically("~", 1, 1))
	})
}

func TestTheRetryRateHoldsRequeuesThatAreRetries(t *testing.T) {
	onBothQueues(t, func(t *testing.T, g *WithT, queue func(*Config[string])) {
		for name, c := range map[string]struct {
			reconcile reconciler
			readiness Readiness
			requeues  int
		}{
			"not ready":         {pollsEvery(5 * second), NotReady, 56},
			"counted as failed": {countsAsFailed(pollsEvery(5 * second)), Ready, 56},
			"ready":             {pollsEvery(5 * second), Ready, 2400},
		} {
			r := newRig(t, withRetryRate(concurrency(1), 1), c.reconcile, queue, allAre(c.readiness))
			r.addMany("key", 200)
			pass(time.Minute)
			g.Expect(r.order()).To(HaveLen(200+c.requeues), name)
			r.ShutDown()
		}
	})
}

func TestAutoStaysWhereItIsWhileNoObjectIsReady(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, autoFrom(4), endless, allAre(NotReady))
		r.addMany("key", 200)
		g.Expect(r.autoLimits(5 * time.Minute)).To(HaveEach(4))

		control := newRig(t, autoFrom(4), endless, allAre(Ready))
		control.addMany("key", 200)
		g.Expect(control.autoLimits(2 * time.Minute)).To(ContainElement(64))
	})
}

func TestAutoRisesForHealthyWorkBesideObjectsThatAreNotReady(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, autoFrom(1), endless, func(config *Config[string]) {
			config.Readiness = func(key string) Readiness {
				if strings.HasSuffix(key, "0") || strings.HasSuffix(key, "5") {
					return Ready
				}
				return NotReady
			}
		})
		r.addMany("key", 200)
		g.Expect(r.autoLimits(10 * time.Minute)).To(ContainElement(64))
	})
}

func TestWorkThatIsOnItsWayIsNotCountedAsNotReady(t *testing.T) {
	for name, c := range map[string]struct {
		reconcile reconciler
		// The object is ready at its first reconcile, and then gets so many events.
		events, notReady int
	}{
		"an edit, and the status write that follows": {pollsEvery(time.Minute), 2, 0},
		"an async call": {func(r *rig, key string) ending {
			r.call(key, time.Hour, nil)
			return ending{after: second}
		}, 0, 0},
		"but retries after its end are": {func(r *rig, key string) ending {
			if len(r.timesOf(key)) == 1 {
				r.call(key, ms, nil)
			}
			return ending{after: second}
		}, 0, 9},
		"and so are other retries": {pollsEvery(second), 0, 10},
	} {
		bubble(t, func(t *testing.T, g *WithT) {
			var readiness atomic.Int32
			r := newRig(t, concurrency(1), c.reconcile, func(config *Config[string]) {
				config.Readiness = func(string) Readiness { return Readiness(readiness.Load()) }
			})
			r.Add("key")
			pass(0)
			readiness.Store(int32(NotReady))
			for range c.events {
				r.Add("key")
				pass(0)
			}
			pass(10 * second)
			g.Expect(r.Load().RecentNotReady.Count()).To(BeEquivalentTo(c.notReady), name)
		})
	}
}

func TestEventsForAnObjectThatStaysNotReadyAreCountedAsNotReady(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(1), pollsEvery(time.Minute), allAre(NotReady))
		for range 3 {
			r.Add("key")
			pass(second)
		}
		g.Expect(r.Load().RecentNotReady.Count()).To(BeEquivalentTo(3))
	})
}

func TestARetryThatEndsTheWorkIsNotCountedAsNotReady(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(1), asksFor(5), allAre(NotReady))
		r.Add("key")
		pass(10 * second)
		g.Expect(r.Load().RecentReconciles.Count()).To(BeEquivalentTo(2))
		g.Expect(r.Load().RecentNotReady.Count()).To(BeEquivalentTo(1))
	})
}

func TestAdaptiveDoesNotRecoverThroughObjectsThatAreNotReady(t *testing.T) {
	for readiness, limit := range map[Readiness]int{NotReady: 6, Ready: 0} {
		bubble(t, func(t *testing.T, g *WithT) {
			limits := concurrency(8)
			limits.AdaptiveFloor = 1
			r := newRig(t, limits, endless, allAre(readiness))
			r.addMany("key", 200)
			pass(500 * ms)
			r.Refused("key0")
			pass(5 * time.Minute)
			g.Expect(r.Load().AdaptiveReconciles).To(Equal(limit))
		})
	}
}
