package limiter

import (
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/waits"
)

func backingOff(base, longest time.Duration) Limits {
	return Limits{Timing: Timing{Backoff: backoff.Bounds{BaseDelay: base, MaxDelay: longest}}}
}

func codeBackoff(base, longest time.Duration) func(*Config[string]) {
	return func(c *Config[string]) {
		c.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[string](base, longest)
	}
}

func TestBackoffDoublesUpToMaxDelay(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, backingOff(second, 10*second), fails)
		r.Add("key")
		pass(40 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 3, 7, 15, 25, 35)))
		g.Expect(r.Load().Waiting[waits.Backoff]).To(Equal(1))
	})
}

func TestASuccessResetsTheBackoffOfAKeyThatStaysQueued(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		var attempts atomic.Int32
		r := newRig(t, backingOff(second, time.Hour), func(r *rig, key string) ending {
			if attempts.Add(1) == 4 {
				return ending{after: 10 * second}
			}
			return fails(r, key)
		})
		r.Add("key")
		pass(21 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 3, 7, 17, 18, 20)))
	})
}

func TestALowerMaxDelayReachesAWaitingKeyWhichKeepsItsCount(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{}, fails, codeBackoff(500*second, 1000*second))
		r.Add("key")
		pass(510 * second)
		r.set(backingOff(0, 30*second))
		pass(25 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 500, 530)))

		// After three failures the wait is four times the base.
		r.set(backingOff(10*second, time.Hour))
		pass(40 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 500, 530, 570)))
	})
}

func TestRemovingTheBackoffLeavesAKeyWhereTheCodeAloneWouldHaveIt(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, backingOff(second, second), fails, codeBackoff(second, time.Hour))
		r.Add("key")
		pass(3 * second)
		r.set(Limits{})
		pass(20 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 2, 3, 7, 15)))
	})
}

func TestKeysThatAChangeMakesDueKeepTheirOrder(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := backingOff(time.Hour, time.Hour)
		limits.MaxReconciles = 1
		r := newRig(t, limits, fails)
		r.addMany("key", 3000)
		pass(time.Minute)
		first := r.order()
		limits.Backoff = backoff.Bounds{BaseDelay: 30 * second, MaxDelay: time.Hour}
		r.set(limits)
		pass(0)
		g.Expect(r.order()[len(first):]).To(Equal(first))
	})
}

func TestMaxDelayAloneNeverMakesRetriesFaster(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, backingOff(0, 5*time.Minute), fails, codeBackoff(second, time.Minute))
		r.Add("key")
		pass(190 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 3, 7, 15, 31, 63, 123, 183)))
	})
}

func TestAnEventEndsAWaitWithoutRaisingTheExponent(t *testing.T) {
	for _, fifo := range []bool{false, true} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := newRig(t, backingOff(10*second, time.Hour), fails, func(c *Config[string]) { c.FIFO = fifo })
			for range 3 {
				r.Add("key")
				pass(second)
			}
			pass(40 * second)
			g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 2, 12, 32)))
		})
	}
}

func TestRequeueAfterIsNotBackoff(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, backingOff(second, second), func(*rig, string) ending { return ending{after: time.Minute} })
		r.Add("key")
		pass(30 * second)
		r.set(backingOff(ms, ms))
		pass(time.Minute)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 60)))
		g.Expect(r.Load().Waiting[waits.Scheduled]).To(Equal(1))
	})
}

func TestAPauseNeitherResetsNorRaisesABackoff(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := backingOff(second, time.Hour)
		r := newRig(t, limits, fails)
		r.Add("key")
		pass(2 * second)
		limits.Paused = true
		r.set(limits)
		pass(98 * second)
		limits.Paused = false
		r.set(limits)
		pass(5 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 100, 104)))
	})
}

// failsAndWritesStatus returns a rig under SpecChange whose every failure causes an event.
func failsAndWritesStatus(t *testing.T, revision *atomic.Uint32) *rig {
	limits := backingOff(5*second, 30*second)
	limits.SpecChangeOnly = true
	r := newRig(t, limits, func(r *rig, key string) ending {
		if len(r.order()) < 50 {
			r.Add(key)
		}
		return ending{err: failed{}}
	})
	r.SetInspector(func(string) Facts { return Facts{Revision: revision.Load()} })
	r.Add("key")
	return r
}

func TestUnderSpecChangeOnlyAnEditEndsAWait(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		var revision atomic.Uint32
		revision.Store(1)
		r := failsAndWritesStatus(t, &revision)
		pass(70 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 5, 15, 35, 65)))
		g.Expect(r.Load().Waiting[waits.SpecChange]).To(Equal(1))

		revision.Store(2)
		r.Add("key")
		pass(second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 5, 15, 35, 65, 70)))

		r.set(backingOff(5*second, 30*second))
		pass(0)
		g.Expect(r.timesOf("key")[6]).To(Equal(71*second), "without SpecChange the held event goes through")
	})
}

func TestAKindWithoutGenerationsKeepsAnyEvent(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := failsAndWritesStatus(t, new(atomic.Uint32))
		pass(0)
		g.Expect(r.order()).To(HaveLen(50))
	})
}
