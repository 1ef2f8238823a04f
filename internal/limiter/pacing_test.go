package limiter

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

func debounce(quiet, longest time.Duration) Limits {
	return Limits{Timing: Timing{QuietPeriod: quiet, MaxWait: longest}}
}

func interval(d time.Duration) Limits { return Limits{Timing: Timing{MinInterval: d}} }

func rated(perSecond float64, burst int) Limits {
	return Limits{Capacity: slots.Capacity{Rate: slots.Rate{PerSecond: perSecond, Burst: burst}}}
}

// expectRate checks every window: at most burst + perSecond × t starts in any t seconds.
func expectRate(g *WithT, times []time.Duration, perSecond float64, burst int) {
	excess := 0.0
	for i := range times {
		for j := i; j < len(times); j++ {
			excess = max(excess, float64(j-i+1-burst)-perSecond*(times[j]-times[i]).Seconds())
		}
	}
	g.ExpectWithOffset(1, excess).To(BeNumerically("<", 1e-6))
}

func TestDebounceMergesABurstOnOwnedObjects(t *testing.T) {
	for quiet, reconciles := range map[time.Duration]int{second: 10, 0: 100} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := newRig(t, debounce(quiet, 10*quiet), takes(0))
			for range 10 {
				r.addMany("owner", 10)
				pass(10 * ms)
			}
			pass(time.Minute)
			g.Expect(r.order()).To(HaveLen(reconciles))
			g.Expect(r.timesOf("owner")[reconciles-1]).To(Equal(90*ms + quiet))
		})
	}
}

func TestMaxWaitBoundsTheWaitOfAnEvent(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, debounce(second, 5*second), takes(0))
		for range 321 {
			r.Add("key")
			pass(100 * ms)
		}
		g.Expect(r.Load().Waiting[waits.Debounce]).To(Equal(1))
		pass(time.Minute)
		g.Expect(r.timesOf("key")).To(Equal(seconds(5, 10, 15, 20, 25, 30, 33)))
	})
}

func TestRequeuesRetriesAndCompletionsAreNotDebounced(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := debounce(10*second, time.Minute)
		limits.Backoff = backoff.Bounds{BaseDelay: second, MaxDelay: second}
		r := newRig(t, limits, func(r *rig, key string) ending {
			if len(r.timesOf(key)) > 1 {
				return ending{}
			}
			// Even with an event of its own pending, as after a status write.
			r.Add(key)
			switch key {
			case "requeues":
				return ending{after: second}
			case "fails":
				return ending{err: failed{}}
			default:
				return callsFor(second)(r, key)
			}
		})
		for _, key := range []string{"requeues", "fails", "calls"} {
			r.Add(key)
		}
		pass(time.Minute)
		for _, key := range []string{"requeues", "fails", "calls"} {
			g.Expect(r.timesOf(key)).To(Equal(seconds(10, 11)), key)
		}
	})
}

func TestMinIntervalCalmsTwoControllersThatUndoEachOther(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, interval(second), func(r *rig, key string) ending {
			if key == "contested" {
				r.Add(key)
			}
			return ending{}
		})
		r.Add("contested")
		pass(30*second + 500*ms)
		r.Add("other")
		pass(29*second + 500*ms)
		g.Expect(r.timesOf("contested")).To(HaveLen(61))
		g.Expect(r.timesOf("other")).To(Equal(seconds(30.5)))
		g.Expect(r.Load().Waiting[waits.MinInterval]).To(Equal(1))
	})
}

func TestMinIntervalHoldsForAKeyThatWasIdleAndThenForgetsIt(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, interval(10*second), takes(0))
		r.Add("key")
		pass(3 * second)
		r.Add("key")
		pass(2 * time.Minute)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 10)))
		expectEmpty(g, r.Queue)
	})
}

func TestTheRateCountsEveryStartWhateverQueuedIt(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := rated(10, 10)
		limits.Backoff = backoff.Bounds{BaseDelay: second, MaxDelay: time.Hour}
		r := newRig(t, limits, func(_ *rig, key string) ending {
			switch {
			case strings.HasPrefix(key, "polls"):
				return ending{after: ms}
			case key == "fails":
				return ending{err: failed{}}
			default:
				return ending{}
			}
		})
		r.Add("fails")
		r.addMany("polls", 2)
		r.addMany("event", 50)
		pass(0)
		g.Expect(r.Load().Waiting[waits.RateLimit]).To(Equal(43))
		pass(70 * second)

		expectRate(g, r.timesOf(""), 10, 10)
		g.Expect(r.order()).To(HaveLen(10 + 10*70))
		g.Expect(r.timesOf("event")).To(HaveLen(50))
		attempts := r.timesOf("fails")
		g.Expect(attempts).To(HaveLen(7))
		for i := 2; i < len(attempts); i++ {
			// Its backoff, and then its place behind the two keys that poll.
			g.Expect(attempts[i] - attempts[i-1] - second<<(i-1)).To(BeNumerically("~", 150*ms, 150*ms))
		}
	})
}

func TestDuplicatesCostNoTokens(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, rated(1, 1), takes(0))
		r.Add("first")
		for range 100 {
			r.Add("second")
		}
		r.Add("third")
		pass(time.Minute)
		g.Expect(r.timesOf("")).To(Equal(seconds(0, 1, 2)))
	})
}

func TestAChangeOfPacingRetimesTheKeyThatWaits(t *testing.T) {
	for name, c := range map[string]struct {
		before, after Limits
		// second is when the key, added again at 100 s, runs again; the limits change at 102 s.
		second float64
	}{
		"shorter quiet period": {debounce(20*second, time.Hour), debounce(5*second, time.Hour), 105},
		"longer quiet period":  {debounce(20*second, time.Hour), debounce(40*second, time.Hour), 140},
		"shorter maxWait":      {debounce(20*second, time.Hour), debounce(20*second, 3*second), 103},
		"no debounce":          {debounce(20*second, time.Hour), Limits{}, 102},
		"shorter interval":     {interval(200 * second), interval(110 * second), 110},
		"longer interval":      {interval(200 * second), interval(300 * second), 300},
		"no interval":          {interval(200 * second), Limits{}, 102},
		"higher rate":          {rated(1.0/204, 1), rated(0.1, 1), 107},
		"lower rate":           {rated(1.0/204, 1), rated(0.001, 1), 602},
		"no rate":              {rated(1.0/204, 1), Limits{}, 102},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				r := newRig(t, c.before, takes(0))
				r.Add("key")
				pass(100 * second)
				r.Add("key")
				pass(2 * second)
				r.set(c.after)
				pass(time.Hour)
				g.Expect(r.timesOf("key")[1:]).To(Equal(seconds(c.second)))
			})
		})
	}
}

func TestANewMinIntervalHoldsAKeyThatWasAlreadyDue(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{}, takes(second))
		r.Add("key")
		pass(0)
		r.Add("key")
		r.set(interval(5 * second))
		pass(time.Minute)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 5)))
	})
}

func TestBusyFailuresAreQuietOnlySoOftenInARow(t *testing.T) {
	bubble(t, func(_ *testing.T, g *WithT) {
		s := NewScheduler()
		q := NewQueue(s, Config[string]{RateLimiter: stockRateLimiter(), Observer: unobserved{}})
		defer q.ShutDown()
		q.Add("key")
		attempt := func(limits Limits, failure backoff.Failure) string {
			s.Apply(map[Tunable]Limits{q: limits})
			key, _ := q.Get()
			quiet := q.Finish(key, Result{Failed: true, Failure: failure})
			q.AddRateLimited(key)
			q.Done(key)
			return fmt.Sprint(quiet, q.Load().Waiting[waits.Busy])
		}
		two := Limits{QuietRetries: 2}
		conflicts := Limits{QuietRetries: 2, QuietConflicts: true}
		g.Expect([]string{
			attempt(two, backoff.Failure{Busy: true}), attempt(two, backoff.Failure{Busy: true}), attempt(two, backoff.Failure{Busy: true}),
			attempt(two, backoff.Failure{Conflict: true}), attempt(conflicts, backoff.Failure{Conflict: true}),
			attempt(Limits{}, backoff.Failure{Busy: true}),
		}).To(Equal([]string{"true 1", "true 1", "false 0", "false 0", "true 1", "false 0"}))
	})
}
