package limiter

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
)

func polling(interval time.Duration, jitter float64) Limits {
	limits := concurrency(1)
	limits.Polling = Polling{Enabled: true, Threshold: 10 * second, Interval: interval, Jitter: jitter}
	return limits
}

func pollsEvery(d time.Duration) reconciler {
	return func(*rig, string) ending { return ending{after: d} }
}

func TestAnIntervalSlowsPollsDownAndAnEditRunsAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{}, pollsEvery(30*second))
		r.Add("key")
		pass(40 * second)
		r.set(polling(10*time.Minute, 0))
		pass(660 * second)
		r.Add("key")
		pass(100 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 30, 630, 700, 730)), "the first wait after an event may be a next step")

		r.set(polling(120*second, 0))
		pass(time.Minute)
		r.set(Limits{})
		pass(30 * second)
		g.Expect(r.timesOf("key")[5:]).To(Equal(seconds(850, 880)), "each change reaches the poll that waits")
	})
}

func TestARequeueUnderTheThresholdAndADelayedEventAreNoPolls(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, polling(time.Hour, 0.5), pollsEvery(9*second))
		r.AddAfter("key", time.Minute)
		pass(80 * second)
		g.Expect(r.timesOf("key")).To(Equal(seconds(60, 69, 78)))
		g.Expect(r.Load().RecentPolls.Count()).To(BeZero())
	})
}

func TestAnEditGoesAheadOfPollsThatAreAlwaysDue(t *testing.T) {
	onlyCounting := polling(0, 0)
	onlyCounting.Polling.Enabled = false
	for name, c := range map[string]struct {
		limits   Limits
		priority *int
		fifo     bool
		ahead    int
	}{
		"without polling":          {limits: onlyCounting, ahead: 128},
		"under polling":            {limits: polling(0, 0)},
		"on client-go's queue":     {limits: polling(0, 0), fifo: true},
		"with the code's priority": {limits: polling(0, 0), priority: ptr.To(0), ahead: 128},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				r := newRig(t, concurrency(1), func(*rig, string) ending {
					time.Sleep(second)
					return ending{after: 10 * second, priority: c.priority}
				}, func(config *Config[string]) { config.FIFO = c.fifo })
				r.addMany("key", 150)
				pass(320*second + 500*ms)
				r.set(c.limits)
				before := len(r.order())
				// It ran 21 s ago, and so is far back among the polls.
				r.Add("key149")
				pass(200 * second)
				g.Expect(slices.Index(r.order()[before:], "key149")).To(Equal(c.ahead))
				g.Expect(r.Load().RecentPolls.Count()).To(BeNumerically(">=", 30))
			})
		})
	}
}

func TestEventsDoNotStarveAPoll(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, polling(0, 0), func(r *rig, key string) ending {
			if key == "polls" {
				return ending{after: 10*second + 500*ms}
			}
			return takes(second)(r, key)
		})
		r.Add("polls")
		pass(10*second + 500*ms)
		r.addMany("event", 100)
		pass(30 * second)
		g.Expect(r.timesOf("polls")).To(Equal(seconds(0, 10.5, 30.5)))
	})
}

func TestJitterSpreadsPollsThatComeDueTogether(t *testing.T) {
	for jitter, distinct := range map[float64]int{0: 1, 0.1: 100} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := newRig(t, polling(0, jitter), pollsEvery(100*second))
			r.addMany("key", 100)
			pass(210 * second)
			polls := r.timesOf("")[200:]
			g.Expect(polls).To(And(HaveLen(100), HaveEach(BeNumerically(">=", 190*second))))
			g.Expect(len(slices.Compact(polls))).To(BeNumerically("~", distinct, 1))
		})
	}
}
