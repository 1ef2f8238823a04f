package limiter

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/recent"
)

func TestRecentWorkCountsSuccessesAndFailuresButNotQuietRetries(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := backingOff(time.Hour, time.Hour)
		limits.QuietRetries = 1
		errs := map[string]error{"fails": failed{}, "busy": failed{Busy: true}}
		r := newRig(t, limits, func(r *rig, key string) ending {
			if name, isCall := strings.CutPrefix(key, "call "); isCall {
				r.call(key, 3*second, errs[name])
				return ending{}
			}
			time.Sleep(second)
			return ending{err: errs[key]}
		})
		for _, key := range []string{"works", "fails", "busy"} {
			r.Add(key)
		}
		pass(10 * second)
		g.Expect(r.Load().RecentReconciles).To(Equal(recent.Totals{Succeeded: 1, Failed: 1, Time: 2 * second, Span: 10 * second}))

		r.RestartRecent()
		for _, key := range []string{"call works", "call fails", "call busy"} {
			r.Add(key)
		}
		pass(5 * second)
		g.Expect(r.Load().RecentCalls).To(Equal(recent.Totals{Succeeded: 1, Failed: 1, Time: 6 * second, Span: 5 * second}))
		g.Expect(r.Load().RecentReconciles.Failed).To(BeZero())
	})
}

func TestLoadNamesTheKeysThatHaveWaitedAndRunLongest(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := withTenants(newRig(t, concurrency(2), takes(time.Hour)))
		for _, key := range []string{"a/first", "a/second", "b/low", "a/later"} {
			if key == "b/low" {
				r.addLow(key)
			} else {
				r.Add(key)
			}
			pass(8 * second)
		}
		load := r.Load()
		g.Expect(load.LongestRunning).To(Equal(KeyAge{"a/first", 32 * second}))
		g.Expect(load.LongestWaiting).To(Equal(KeyAge{"b/low", 16 * second}))
		g.Expect(load.Hung).To(Equal(1))
		g.Expect(load.Unfinished).To(Equal(56 * second))
	})
}

func TestAutoStartsFromTheLimitInForceAndRisesOnlyWithABacklog(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(3), func(*rig, string) ending {
			time.Sleep(second)
			return ending{after: time.Nanosecond}
		})
		r.addMany("few", 2)
		limits := concurrency(1)
		limits.Auto = Auto{Min: 1, Max: 16}
		r.set(limits)
		pass(10 * time.Minute)
		g.Expect(r.Load().AutoLimit).To(Equal(3))

		r.addMany("many", 100)
		pass(10 * time.Minute)
		g.Expect(r.running.peak()).To(Equal(16))
		r.set(concurrency(2))
		pass(second)
		r.running.peak()
		pass(time.Minute)
		g.Expect([]int{r.running.peak(), r.Load().AutoLimit}).To(Equal([]int{2, 0}))
	})
}
