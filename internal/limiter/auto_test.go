package limiter

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/slots"
)

func autoFrom(start int) Limits {
	limits := concurrency(start)
	limits.Auto = Auto{Min: 1, Max: 64}
	return limits
}

// endless takes a second, and asks for the next reconcile at once.
func endless(*rig, string) ending {
	time.Sleep(second)
	return ending{after: time.Nanosecond}
}

// autoLimits returns the limit at each second of a time.
func (r *rig) autoLimits(d time.Duration) (limits []int) {
	for range d / second {
		pass(second)
		limits = append(limits, r.Load().AutoLimit)
	}
	return limits
}

func TestAutoDoesNotRiseWhileKeysWaitForAnotherLimit(t *testing.T) {
	for name, add := range map[string]func(*Limits){
		"a budget": func(l *Limits) { l.Budgets = []slots.Budget{{ID: "b", Capacity: slots.Capacity{MaxReconciles: 5}}} },
		"a rate":   func(l *Limits) { l.Rate = slots.Rate{PerSecond: 5, Burst: 1} },
	} {
		bubble(t, func(t *testing.T, g *WithT) {
			limits := autoFrom(16)
			add(&limits)
			r := newRig(t, limits, endless)
			r.addMany("key", 100)
			g.Expect(r.autoLimits(5*time.Minute)).To(HaveEach(BeNumerically("<=", 16)), name)
			g.Expect(r.Load().Starts).To(BeNumerically(">", 0.9*5*300), name)

			r.set(autoFrom(16))
			g.Expect(r.autoLimits(3*time.Minute)).To(ContainElement(64), name)
		})
	}
}

func TestAutoIsWhereItWasAfterAPause(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := autoFrom(1)
		r := newRig(t, limits, endless)
		r.addMany("key", 100)
		pass(2 * time.Minute)
		limits.Paused = true
		r.set(limits)
		pass(time.Hour)
		r.set(autoFrom(1))
		after := r.autoLimits(time.Minute)
		g.Expect(after).To(HaveEach(BeNumerically(">=", 32)))
		g.Expect(after).To(ContainElement(64))
	})
}

func TestAutoAndAdaptiveTogetherStayNearAServiceThatThrottles(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		const capacity = 12
		var serving, succeeded atomic.Int64
		limits := autoFrom(1)
		limits.AdaptiveFloor = 1
		r := newRig(t, limits, func(r *rig, key string) ending {
			if serving.Add(1) > capacity {
				serving.Add(-1)
				time.Sleep(10 * ms)
				return ending{err: failed{Throttled: true}}
			}
			defer serving.Add(-1)
			defer succeeded.Add(1)
			return endless(r, key)
		})
		r.addMany("key", 100)
		pass(250 * second)
		succeeded.Store(0)
		g.Expect(r.autoLimits(300 * second)).To(HaveEach(BeNumerically("<", 2*capacity)))
		g.Expect(succeeded.Load()).To(BeNumerically(">", 0.9*capacity*300))
	})
}

func TestAutoStaysNearAServiceWhoseRefusalsTheReconcilerRequeues(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		const capacity = 12
		var serving atomic.Int64
		r := newRig(t, autoFrom(1), func(r *rig, key string) ending {
			if serving.Add(1) > capacity {
				serving.Add(-1)
				time.Sleep(100 * ms)
				r.CountAsFailed(key)
				return ending{after: time.Nanosecond}
			}
			defer serving.Add(-1)
			return endless(r, key)
		})
		r.addMany("key", 100)
		pass(250 * second)
		g.Expect(r.autoLimits(300 * second)).To(HaveEach(BeNumerically("<", 3*capacity)))
	})
}

func TestAutoKeepsWorkingBesideHungReconciles(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		release := make(chan struct{})
		defer close(release)
		r := newRig(t, autoFrom(64), func(r *rig, key string) ending {
			if strings.HasPrefix(key, "hung") {
				<-release
				return ending{}
			}
			return endless(r, key)
		})
		r.addMany("hung", 60)
		r.addMany("key", 100)
		g.Expect(r.autoLimits(10 * time.Minute)).To(HaveEach(BeNumerically(">", 60)))
		g.Expect(r.Load().Starts - 60).To(BeNumerically(">", 0.8*4*600))
	})
}
