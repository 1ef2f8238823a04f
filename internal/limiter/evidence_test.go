package limiter

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/recent"
	"github.com/sluice/sluice/internal/limiter/slots"
)

func TestRetriesAndRequeuesAreCountedApart(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, backingOff(2*second, 2*second), func(_ *rig, key string) ending {
			time.Sleep(second)
			if key == "broken" {
				return ending{err: failed{}}
			}
			return ending{after: time.Hour}
		})
		r.Add("broken")
		r.addMany("healthy", 2)
		pass(11 * second)
		load := r.Load()
		g.Expect(load.RecentRetries).To(Equal(recent.Totals{Failed: 3, Time: 3 * second, Span: 11 * second}))
		g.Expect(load.RecentReconciles).To(Equal(recent.Totals{
			Succeeded: 2, Failed: 4, Requeued: 2, RequeueSeconds: 7200, Time: 6 * second, Span: 11 * second,
		}))
	})
}

func TestTheRateOfEventsLeavesOutABurstAndKeysThatAlreadyWait(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(1), takes(time.Minute))
		r.addMany("burst", 1000)
		for i := range 30 {
			r.Add(fmt.Sprint("steady", i))
			r.Add("steady0")
			pass(second)
		}
		g.Expect(r.Load().RecentEvents).To(Equal(recent.Totals{Succeeded: 30, Span: 30 * second}))
	})
}

func TestASurgeLastsWhileKeysWait(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(1), func(_ *rig, key string) ending {
			time.Sleep(time.Duration(len(key)) * second)
			return ending{}
		})
		for _, key := range []string{"aa", "a", "aaaa", "last"} {
			r.Add(key)
		}
		pass(8 * second)
		g.Expect(r.Load().Surge).To(Equal(Surge{Succeeded: 3, Fastest: second, Slowest: 4 * second}))
		pass(4 * second)
		g.Expect(r.Load().Surge).To(BeZero())
	})
}

func TestNamespacesAreRankedByTheirShareOfWorkersAndQueue(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(2), takes(time.Minute))
		r.config.NamespaceOf = func(key string) string { return byPrefix(key).Tenant }
		frozen := &slots.Selection{PausedBy: "freeze"}
		r.SetInspector(func(key string) Facts {
			if strings.HasPrefix(key, "frozen/") {
				return Facts{Selection: frozen}
			}
			return Facts{}
		})
		r.addMany("slow/", 2)
		pass(second)
		r.addMany("flood/", 3000)
		r.addMany("frozen/", 5000)
		r.AddAfter("later/1", time.Hour)
		pass(second)
		for i := range 100 {
			r.Add(fmt.Sprintf("team%02d/1", i))
		}
		pass(second)
		g.Expect(r.Namespaces(3)).To(Equal([]NamespaceLoad{
			{Name: "slow", Running: 2},
			{Name: "flood", Waiting: 3000, LongestWait: 2 * second},
			{Name: "team00", Waiting: 1, LongestWait: second},
		}))
	})
}

// BenchmarkNamespaces gives the time of one report's count, as a ratio to that of queueing the keys.
func BenchmarkNamespaces(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			q := NewQueue(NewScheduler(), Config[string]{
				RateLimiter: stockRateLimiter(),
				Observer:    unobserved{},
				NamespaceOf: func(key string) string { return byPrefix(key).Tenant },
			})
			keys := make([]string, count)
			for i := range keys {
				keys[i] = fmt.Sprintf("team%d/%d", i%1000, i)
			}
			began := time.Now()
			for _, key := range keys {
				q.Add(key)
			}
			queueing := time.Since(began)
			for b.Loop() {
				q.Namespaces(5)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(queueing), "x-queueing")
		})
	}
}
