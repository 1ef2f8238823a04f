package limiter

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

func retryingAt(perSecond float64) Limits {
	limits := backingOff(ms, ms)
	limits.RetryRate = slots.Rate{PerSecond: perSecond, Burst: 1}
	return limits
}

func TestTheRetryRateHoldsRetriesAndNeitherFirstTriesNorEvents(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := retryingAt(1)
		limits.MaxReconciles = 1
		r := newRig(t, limits, fails)
		r.addMany("key", 4)
		pass(2500 * ms)
		g.Expect(r.timesOf("")).To(Equal(seconds(0, 0, 0, 0, 0.001, 1.001, 2.001)))
		g.Expect(r.Load().Waiting[waits.RetryRate]).To(Equal(4))

		r.Add("key0")
		r.Add("new")
		pass(0)
		g.Expect(r.timesOf("")[7:]).To(Equal(seconds(2.5, 2.5)))

		r.set(backingOff(time.Hour, time.Hour))
		pass(0)
		g.Expect(r.timesOf("")[9:]).To(Equal(seconds(2.5, 2.5, 2.5)), "lifting it reaches the retries that were due")
	})
}

func TestTheRetryRateHoldsTheRetriesOfCallsAndNotTheirOutcomes(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, retryingAt(0.1), func(r *rig, key string) ending {
			r.call(key, second, failed{})
			return ending{}
		})
		r.Add("key")
		pass(15 * second)
		g.Expect(r.callTimesOf("key")).To(Equal(seconds(0, 1.001, 11.001)))
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1, 1.001, 2.001, 11.001, 12.001)))
	})
}

func TestUnderSpecChangeAStatusWriteDoesNotEscapeTheRetryRate(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := retryingAt(1)
		limits.SpecChangeOnly = true
		r := newRig(t, limits, func(r *rig, key string) ending {
			r.Add(key)
			return fails(r, key)
		})
		r.SetInspector(func(string) Facts { return Facts{Revision: 1} })
		r.Add("key")
		pass(2500 * ms)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 0.001, 1.001, 2.001)))
	})
}

func TestMaxRetryAfterCapsAThrottleAndShortensOneInForce(t *testing.T) {
	for name, c := range map[string]struct {
		before, after time.Duration
		start         float64
	}{
		"without it":        {start: 303},
		"from the start":    {time.Minute, time.Minute, 60},
		"set later":         {0, time.Minute, 60},
		"set when it is up": {0, 10 * second, 30},
		"raised later":      {time.Minute, time.Hour, 60},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				limits := under(slots.Budget{ID: "account", PerTenant: true, Capacity: slots.Capacity{MaxReconciles: 10}})
				other := withTenants(newRig(t, limits, takes(0)))
				limits.MaxRetryAfter = c.before
				r := withTenants(newRigOn(t, other.scheduler, limits, throttledOnce))
				r.Add("a/refused")
				pass(30 * second)
				other.Add("a/other")
				limits.MaxRetryAfter = c.after
				r.set(limits)
				pass(time.Hour)
				g.Expect(r.timesOf("a/")).To(Equal(seconds(0, c.start)))
				g.Expect(other.timesOf("a/")).To(Equal(seconds(c.start)))
			})
		})
	}
}

func TestACallsTimeoutCanChangeWhileItRuns(t *testing.T) {
	for name, c := range map[string]struct {
		before, after time.Duration
		end           float64
	}{
		"set":               {0, time.Minute, 60},
		"set when it is up": {0, second, 30},
		"raised":            {time.Minute, time.Hour, 3600},
		"too late":          {10 * second, time.Hour, 10},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				contexts := make(chan context.Context, 1)
				r := newRig(t, Limits{CallTimeout: c.before}, func(r *rig, key string) ending {
					_, ctx, _ := r.Call(t.Context(), key, object(key), "call")
					contexts <- ctx
					return ending{}
				})
				r.Add("key")
				ctx := <-contexts
				derived, cancel := context.WithCancel(ctx)
				defer cancel()
				time.AfterFunc(30*second, func() { r.set(Limits{CallTimeout: c.after}) })
				<-derived.Done()
				g.Expect(time.Since(r.began)).To(Equal(seconds(c.end)[0]))
				g.Expect([]error{ctx.Err(), derived.Err()}).To(HaveEach(context.DeadlineExceeded))
				_, hasDeadline := ctx.Deadline()
				g.Expect(hasDeadline).To(BeTrue())
			})
		})
	}
}

func TestADeadlineThatACallHasReadIsNotPutOff(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		contexts := make(chan context.Context, 1)
		r := newRig(t, Limits{CallTimeout: time.Minute}, func(r *rig, key string) ending {
			_, ctx, _ := r.Call(t.Context(), key, object(key), "call")
			contexts <- ctx
			return ending{}
		})
		r.Add("key")
		// This sets no timer, because it counts on the earlier deadline.
		own, cancel := context.WithTimeout(<-contexts, 2*time.Minute)
		defer cancel()
		r.set(Limits{})
		pass(time.Minute)
		g.Expect(own.Err()).To(MatchError(context.DeadlineExceeded))
	})
}
