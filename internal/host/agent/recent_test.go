package agent

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/apimeter"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/recent"
	"github.com/sluice/sluice/internal/policy"
)

// everySecond sets the load each second for 59 seconds, without telling the reporter.
func everySecond(t *testing.T, loadAt func(second int32) v1alpha1.Load) []string {
	return reporting(t, func(s *reportServer, _ changer) {
		time.Sleep(time.Second / 2)
		for second := range int32(59) {
			s.with(func() { s.spec.Controllers[0].Load = loadAt(second + 1) })
			time.Sleep(time.Second)
		}
	})
}

func succeeded(count int32) v1alpha1.RecentWork {
	return v1alpha1.RecentWork{Reconciles: v1alpha1.WorkTotals{Succeeded: count}}
}

func TestTheFiguresOfAControllerThatKeepsUpCostNoWrite(t *testing.T) {
	NewWithT(t).Expect(everySecond(t, func(second int32) v1alpha1.Load {
		age := v1alpha1.Milliseconds(second)
		return v1alpha1.Load{
			Recent: succeeded(second * second), LongestRunning: v1alpha1.KeyAge{AgeMilliseconds: age}, BeforeChange: &v1alpha1.BeforeChange{AgeMilliseconds: age},
		}
	})).To(HaveExactElements("write 0s", "write 30s", "delete 59.5s"))
}

func TestTheFiguresOfAControllerWithAQueueAreWrittenWhenTheyMove(t *testing.T) {
	NewWithT(t).Expect(everySecond(t, func(second int32) v1alpha1.Load {
		load := v1alpha1.Load{Recent: succeeded(1000 + second), LongestWaiting: v1alpha1.KeyAge{AgeMilliseconds: v1alpha1.Milliseconds(second)}}
		if second > 42 {
			load.Recent.Reconciles.Failed = 100
		}
		return load
	})).To(HaveExactElements("write 0s", "write 5s", "write 35s", "write 45s", "delete 59.5s"))
}

// measuredController has a load that a test sets, and is its own queue.
type measuredController struct {
	Controller
	limiter.Tunable

	load     limiter.Load
	restarts int
}

func (c *measuredController) Queue() Queue                         { return c }
func (c *measuredController) Load() limiter.Load                   { return c.load }
func (c *measuredController) RestartRecent()                       { c.restarts++ }
func (*measuredController) Namespaces(int) []limiter.NamespaceLoad { return nil }
func (*measuredController) Suspend() func()                        { return func() {} }
func (c *measuredController) APIMeter() *apimeter.Meter            { return apimeter.New() }

func TestTheFiguresFromBeforeAChangeAreKeptWhileTheyMeanSomething(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := &measuredController{}
		m := &member{controller: c, plan: &plan{}}
		setLimit := func(limit int32) *v1alpha1.BeforeChange {
			next := &plan{resolution: policy.Resolution{Limits: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To(limit)}}}
			next.lastChange = m.noteChange(next)
			m.plan = next
			return next.lastChange.report()
		}
		c.load = limiter.Load{LongestWaiting: limiter.KeyAge{Key: "a"}}
		g.Expect(setLimit(2)).To(BeNil(), "it has just started")
		c.load = limiter.Load{RecentReconciles: recent.Totals{Succeeded: 60}}
		g.Expect(setLimit(1)).To(BeNil(), "it kept up")

		time.Sleep(time.Minute)
		c.load = limiter.Load{Running: 1, LongestWaiting: limiter.KeyAge{Key: "a"}, RecentReconciles: recent.Totals{Succeeded: 60}}
		want := v1alpha1.BeforeChange{Running: 1, Recent: succeeded(60)}
		want.Limits.MaxConcurrentReconciles = ptr.To[int32](1)
		g.Expect(setLimit(4)).To(Equal(&want))

		time.Sleep(shortestStep - 1)
		c.load.RecentReconciles.Succeeded = 3
		g.Expect(setLimit(8)).To(Equal(&want), "two changes in a row are one")

		time.Sleep(changeLife)
		want.AgeMilliseconds = milliseconds(changeLife)
		g.Expect(setLimit(8)).To(Equal(&want), "the same limit is no change")
		g.Expect(c.restarts).To(Equal(4))
		time.Sleep(time.Nanosecond)
		g.Expect(setLimit(8)).To(BeNil())
	})
}

func TestEachFigureReachesTheReport(t *testing.T) {
	totals := func(n int) recent.Totals {
		return recent.Totals{Succeeded: n, Failed: n, Time: 2 * time.Duration(n) * time.Second, Span: time.Minute}
	}
	reported := func(n int32) v1alpha1.WorkTotals {
		return v1alpha1.WorkTotals{Succeeded: n, Failed: n, MeanMilliseconds: 1000, SpanMilliseconds: 60000}
	}
	var load v1alpha1.Load
	(&member{controller: &measuredController{}, plan: &plan{}}).addFigures(&load, &limiter.Load{
		RecentReconciles: totals(3), RecentPolls: totals(2), RecentCalls: totals(1), Hung: 4, HungAfter: 30 * time.Second,
		LongestWaiting: limiter.KeyAge{Key: "shop/logs", Age: time.Second}, LongestRunning: limiter.KeyAge{Key: "/node-1", Age: time.Minute},
	})
	NewWithT(t).Expect(load).To(Equal(v1alpha1.Load{
		Recent: v1alpha1.RecentWork{Reconciles: reported(3), Polls: reported(2), Async: reported(1)}, Hung: 4, HungAfterMilliseconds: 30000,
		LongestWaiting: v1alpha1.KeyAge{Key: "shop/logs", AgeMilliseconds: 1000}, LongestRunning: v1alpha1.KeyAge{Key: "node-1", AgeMilliseconds: 60000},
	}))
}

func TestLongKeysAreClippedAndGoBeforeWholeControllers(t *testing.T) {
	key := v1alpha1.KeyAge{Key: strings.Repeat("k", 2000)}
	whole := v1alpha1.ConcurrencyReportSpec{Controllers: make([]v1alpha1.ControllerReport, 2000)}
	for i := range whole.Controllers {
		whole.Controllers[i].Load = v1alpha1.Load{LongestWaiting: key, LongestRunning: key}
	}
	g := NewWithT(t)
	controllers := truncate(whole).Controllers
	g.Expect(controllers).To(HaveLen(2000))
	g.Expect(controllers[0].Load.LongestWaiting.Key).To(HaveLen(512))
	g.Expect(controllers[0].Load.LongestRunning.Key).To(HaveLen(512))
}
