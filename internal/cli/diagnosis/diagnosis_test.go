package diagnosis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/policy"
)

// ended spells 30 seconds of work, from its rates.
func ended(kind string, done, failed float64, meanMilliseconds int) string {
	return fmt.Sprintf("%s: {succeeded: %.0f, failed: %.0f, meanMilliseconds: %d, spanMilliseconds: 30000}", kind, 30*done, 30*failed, meanMilliseconds)
}

func reconciles(done, failed float64, meanMilliseconds int) string {
	return ended("reconciles", done, failed, meanMilliseconds)
}

// requests spells 30 seconds of API requests, of which that many were waiting on average.
func requests(perSecond, waiting int, adjustable bool) string {
	return fmt.Sprintf(", apiRequests: {count: %d, waitedMilliseconds: %d, spanMilliseconds: 30000, adjustable: %t}", 30*perSecond, 30000*waiting, adjustable)
}

func waiting(count int, reason v1alpha1.WaitReason) string {
	return fmt.Sprintf("waiting: [{reason: %s, count: %d}], ", reason, count)
}

// full spells a load in which that many reconciles run, and many more wait for them.
func full(running int, recent string) string {
	return fmt.Sprintf("running: %d, %srecent: {%s}, ", running, waiting(900, v1alpha1.WaitConcurrency), recent)
}

func before(secondsAgo, limit int, recent string) string {
	return fmt.Sprintf("beforeChange: {ageMilliseconds: %d, limits: {maxConcurrentReconciles: %d}, running: %[2]d, recent: {%s}}, ", 1000*secondsAgo, limit, recent)
}

func hung(count, seconds int) string {
	return fmt.Sprintf("hung: %d, hungAfterMilliseconds: 30000, longestRunning: {key: shop/stuck, ageMilliseconds: %d}, ", count, 1000*seconds)
}

const limit = "maxConcurrentReconciles: "

type testCase struct {
	name string
	// These are the insides of the report's fields, in YAML's flow style.
	limits, load, budget string
	ceiling              int32

	cause diagnosis.Cause
	// says is part of the advice, and is empty if there must be none.
	says string
	// change lists each as setting=value, and is empty if there must be none.
	change  string
	verdict diagnosis.Verdict
}

var testCases = []testCase{
	{name: "idle", limits: limit + "4", cause: diagnosis.None},
	{
		name: "keys that only wait for their next poll", limits: limit + "4",
		load: waiting(900, v1alpha1.WaitScheduled) + "recent: {" + reconciles(3, 0, 20) + "}", cause: diagnosis.None,
	},
	{name: "a burst that will soon be gone", limits: limit + "4", load: full(4, reconciles(200, 0, 20)), cause: diagnosis.Workers},
	{name: "keys that are paced on purpose", limits: "minInterval: 1m", load: waiting(900, v1alpha1.WaitMinInterval), cause: diagnosis.Waiting},
	{
		name: "one healthy worker", limits: limit + "1", load: full(1, reconciles(1.9, 0, 520)),
		cause: diagnosis.Workers, says: "safe to run", change: "maxConcurrentReconciles=4",
	},
	{
		name: "fewer keys than a full step would serve", limits: limit + "4",
		load:  "running: 4, " + waiting(3, v1alpha1.WaitConcurrency) + "recent: {" + reconciles(0.1, 0, 9000) + "}",
		cause: diagnosis.Workers, says: "should help", change: "maxConcurrentReconciles=7",
	},
	{
		name: "a ceiling within the next step", limits: limit + "4", ceiling: 6, load: full(4, reconciles(8, 0, 500)),
		cause: diagnosis.Workers, says: "should help", change: "maxConcurrentReconciles=6",
	},
	{name: "at the ceiling", limits: limit + "4", ceiling: 4, load: full(4, reconciles(8, 0, 500)), cause: diagnosis.Ceiling, says: "WithCeiling"},
	{
		name: "at the ceiling, and mostly polls", limits: limit + "4", ceiling: 4, load: full(4, reconciles(8, 0, 500)+", "+ended("polls", 7, 0, 500)),
		cause: diagnosis.Ceiling, says: "ahead of polls", change: "polling=on",
	},
	{
		name: "a rise that paid", limits: limit + "8", load: full(8, reconciles(15, 0, 530)) + before(30, 1, reconciles(1.9, 0, 520)),
		cause: diagnosis.Workers, says: "from 1 to 8. That helped: successful reconciles went from 1.9/s to 15/s", change: "maxConcurrentReconciles=16", verdict: diagnosis.Better,
	},
	{
		name: "a rise that is too new to judge", limits: limit + "8", load: full(8, reconciles(15, 0, 530)) + before(5, 1, reconciles(1.9, 0, 520)),
		cause: diagnosis.Workers, says: "Look again", verdict: diagnosis.TooEarly,
	},
	{
		name: "a change with next to no work to judge it by", limits: limit + "1",
		load:  "running: 1, " + waiting(1, v1alpha1.WaitConcurrency) + "recent: {" + reconciles(0.03, 0, 500) + "}, " + before(30, 2, reconciles(0.1, 0, 500)),
		cause: diagnosis.Workers, says: "Too little work has ended", verdict: diagnosis.TooEarly,
	},
	{
		name: "a rise that paid only at first", limits: limit + "32", load: full(32, reconciles(21, 0, 1520)) + before(30, 8, reconciles(15, 0, 530)),
		cause: diagnosis.Workers, says: "More workers would not help", change: "maxConcurrentReconciles=14", verdict: diagnosis.Better,
	},
	{
		name: "a rise that did nothing", limits: limit + "128", load: full(128, reconciles(21, 0, 6100)) + before(30, 32, reconciles(21, 0, 1520)),
		cause: diagnosis.Workers, says: "More workers would not help", change: "maxConcurrentReconciles=32", verdict: diagnosis.Same,
	},
	{
		name: "a cut that cost nothing", limits: limit + "32", load: full(32, reconciles(21, 0, 1520)) + before(30, 128, reconciles(21, 0, 6100)),
		cause: diagnosis.Workers, says: "More workers would not help", verdict: diagnosis.Same,
	},
	{
		name: "a cut that slowed it", limits: limit + "2", load: full(2, reconciles(4, 0, 500)) + before(30, 8, reconciles(16, 0, 500)),
		cause: diagnosis.Workers, says: "slowed it down", change: "maxConcurrentReconciles=8", verdict: diagnosis.Worse,
	},
	{
		name: "a rise beside another change", limits: limit + "32, minInterval: 1s", load: full(32, reconciles(16, 0, 2000)) + before(30, 8, reconciles(16, 0, 500)),
		cause: diagnosis.Workers, says: "and minInterval was set (1s)", change: "maxConcurrentReconciles=64", verdict: diagnosis.Same,
	},
	{
		name: "a change to autoConcurrency", limits: limit + "1, autoConcurrency: {max: 64}", load: before(30, 4, reconciles(1.9, 0, 520)),
		cause: diagnosis.None, says: "ago, maxConcurrentReconciles was removed and autoConcurrency was set (1 to 64). Nothing", verdict: diagnosis.Better,
	},
	{
		name: "a rise that cleared the queue", limits: limit + "8", load: before(30, 1, reconciles(1.9, 0, 520)),
		cause: diagnosis.None, says: "Nothing is held back now", verdict: diagnosis.Better,
	},
	{
		name: "the client's QPS", limits: limit + "32", load: full(32, reconciles(21, 0, 1520)+requests(21, 21, true)),
		cause: diagnosis.ClientQPS, says: "66% of their time", change: "apiRateLimit=77",
	},
	{
		name: "the client's QPS, which no policy can change", limits: limit + "32, apiRateLimit: {count: 99}", load: full(32, reconciles(21, 0, 1520)+requests(21, 21, false)),
		cause: diagnosis.ClientQPS, says: "rest.Config to 77",
	},
	{
		name: "short waits in the client", limits: limit + "32", load: full(32, reconciles(60, 0, 530)+requests(60, 1, true)),
		cause: diagnosis.Workers, says: "should help", change: "maxConcurrentReconciles=48",
	},
	{
		name: "an API rate that only just binds", limits: limit + "32, apiRateLimit: {count: 35}", load: full(32, reconciles(35, 0, 900)+requests(35, 1, true)),
		cause: diagnosis.APIRateLimit, says: "More workers would not help", change: "apiRateLimit=70",
	},
	{
		name: "an API rate with room", limits: limit + "32, apiRateLimit: {count: 50}", load: full(32, reconciles(35, 0, 900)+requests(35, 1, true)),
		cause: diagnosis.Workers, says: "should help", change: "maxConcurrentReconciles=64",
	},
	{
		name: "the client's QPS, before most waits have ended", limits: limit + "400", load: full(400, reconciles(5, 0, 5000)+requests(5, 24, true)),
		cause: diagnosis.ClientQPS, says: "More workers would not help", change: "apiRateLimit=10",
	},
	{
		name: "apiRateLimit, with waits so long that they look hung", limits: limit + "128, apiRateLimit: {count: 2}",
		load: full(128, requests(2, 100, true)[1:]) + hung(90, 50), cause: diagnosis.APIRateLimit, says: "waiting for apiRateLimit", change: "apiRateLimit=8",
	},
	{
		name: "failures that may or may not come from the load", limits: limit + "128", load: full(128, reconciles(0, 12, 10000)),
		cause: diagnosis.Failing, says: "Nothing shows whether the load causes that",
	},
	{
		name: "a rise into overload", limits: limit + "128", load: full(128, reconciles(0, 12, 10000)) + before(40, 32, reconciles(8, 0, 4000)),
		cause: diagnosis.Failing, says: "With a limit of 32 most succeeded", change: "maxConcurrentReconciles=32", verdict: diagnosis.Worse,
	},
	{
		name: "a service that still recovers", limits: limit + "16", load: full(16, reconciles(0, 2, 10000)) + before(35, 128, reconciles(0, 12, 10000)),
		cause: diagnosis.Failing, says: "needs time", verdict: diagnosis.Same,
	},
	{
		name: "a service that has recovered", limits: limit + "16", load: full(16, reconciles(8, 0, 2000)) + before(70, 128, reconciles(0, 12, 10000)),
		cause: diagnosis.Workers, says: "With a limit of 128, most failed", verdict: diagnosis.Better,
	},
	{name: "failures with few workers", limits: limit + "2", load: full(2, reconciles(0, 2, 1000)), cause: diagnosis.Failing, says: "operator's log"},
	{
		name: "a fifth always fails", limits: limit + "8", load: full(8, reconciles(12, 3, 530)),
		cause: diagnosis.Workers, says: "should help", change: "maxConcurrentReconciles=16",
	},
	{name: "two errors in a quiet controller", limits: limit + "1", load: "recent: {reconciles: {failed: 2, spanMilliseconds: 30000}}", cause: diagnosis.None},
	{
		name: "a storm of retries", limits: limit + "8", load: waiting(2000, v1alpha1.WaitBackoff) + "recent: {" + reconciles(0, 300, 2) + "}",
		cause: diagnosis.Waiting, says: "9000 of its last 9000",
	},
	{name: "a long backoff", load: waiting(50, v1alpha1.WaitBackoff), cause: diagnosis.Waiting, says: "If that is gone"},
	{
		name: "retries that succeed", limits: "backoff: {retryRate: {count: 1}}", load: waiting(500, v1alpha1.WaitRetryRate) + "recent: {" + reconciles(1, 0, 2) + ", " + ended("retries", 1, 0, 2) + "}",
		cause: diagnosis.Waiting, says: "most retries succeed", change: "backoff.retryRate=2",
	},
	{
		name: "hung reconciles", limits: limit + "4", load: full(4, "") + hung(4, 95),
		cause: diagnosis.Hanging, says: "shop/stuck has run for 95s", change: "maxConcurrentReconciles=8",
	},
	{
		name: "hung reconciles that ignore their timeout", limits: limit + "4, reconcileTimeout: 30s", load: full(4, "") + hung(4, 95),
		cause: diagnosis.Hanging, says: "ignores its context", change: "maxConcurrentReconciles=8",
	},
	{
		name: "one hung reconcile of many", limits: limit + "8", load: full(8, reconciles(14, 0, 500)) + hung(1, 95),
		cause: diagnosis.Workers, says: "should help", change: "maxConcurrentReconciles=16",
	},
	{
		name: "slow reconciles, of which none has ended", limits: limit + "4", load: full(4, "") + "longestRunning: {key: a, ageMilliseconds: 20000}",
		cause: diagnosis.Workers, says: "nothing to go by",
	},
	{
		name: "full async slots", limits: "maxInFlightAsync: 20", load: "asyncInFlight: 20, " + waiting(500, v1alpha1.WaitAsyncSlot) + "recent: {" + ended("async", 4, 0, 5000) + "}",
		cause: diagnosis.Workers, says: "memory", change: "maxInFlightAsync=40",
	},
	{
		name: "overdue async calls", limits: "maxInFlightAsync: 20", load: "asyncInFlight: 20, asyncOverdue: 15, " + waiting(500, v1alpha1.WaitAsyncSlot),
		cause: diagnosis.Hanging, says: "15 of its 20 async calls", change: "maxInFlightAsync=40",
	},
	{
		name: "a rate limit", limits: "rateLimit: {count: 30, per: 1m, burst: 5}", load: waiting(500, v1alpha1.WaitRateLimit),
		cause: diagnosis.Waiting, says: "only 0.5 reconciles", change: "rateLimit=60/1m,5",
	},
	{
		name: "a budget's slots", limits: limit + "50", budget: "limits: {maxConcurrentReconciles: 10, rateLimit: {count: 99}}, running: 10",
		load:  "running: 6, " + waiting(500, v1alpha1.WaitBudget) + "recent: {" + reconciles(12, 0, 500) + "}",
		cause: diagnosis.Workers, says: "Raise the budget", change: "budget.maxConcurrentReconciles=20",
	},
	{
		name: "a budget's rate", limits: limit + "50", budget: "limits: {maxConcurrentReconciles: 10, rateLimit: {count: 2}}, running: 1",
		load: "running: 1, " + waiting(500, v1alpha1.WaitBudget), cause: diagnosis.Waiting, says: "A budget lets only 2", change: "budget.rateLimit=4",
	},
	{
		name: "a budget that is full of hung reconciles", limits: limit + "50", budget: "limits: {maxConcurrentReconciles: 4}, running: 4",
		load: "running: 4, " + waiting(500, v1alpha1.WaitBudget) + hung(4, 95), cause: diagnosis.Hanging, says: "seem to hang", change: "budget.maxConcurrentReconciles=8",
	},
	{name: "throttling", load: waiting(500, v1alpha1.WaitThrottled), cause: diagnosis.Waiting, says: "quota", change: "adaptive=1"},
	{name: "a pause", limits: "paused: true", load: waiting(1, v1alpha1.WaitPaused), cause: diagnosis.Paused, says: "deletions stall", change: "paused=false"},
	{name: "a reason from a newer version", load: waiting(5, "Moonlight"), cause: diagnosis.Waiting, says: "Moonlight"},
	{
		name: "autoConcurrency within its bounds", limits: limit + "1, autoConcurrency: {max: 64}", load: full(12, reconciles(24, 0, 500)) + "autoConcurrency: 12",
		cause: diagnosis.Workers, says: "has chosen 12",
	},
	{
		name: "autoConcurrency at its max", limits: "autoConcurrency: {min: 2, max: 12}", load: full(12, reconciles(24, 0, 500)) + "autoConcurrency: 12",
		cause: diagnosis.Workers, says: "its max of 12", change: "autoConcurrency=2,24",
	},
	{
		name: "autoConcurrency and failures", limits: "autoConcurrency: {max: 64}", load: full(64, reconciles(0, 6, 10000)) + "autoConcurrency: 64",
		cause: diagnosis.Failing, says: "operator's log",
	},
	{name: "an abridged report, which has no limits", load: full(2, reconciles(4, 0, 500)), cause: diagnosis.Workers, says: "Raise the limit"},
}

func (c *testCase) diagnose(g Gomega) *diagnosis.Diagnosis {
	var process v1alpha1.ConcurrencyReportSpec
	text := fmt.Sprintf("{role: Leader, controllers: [{ceiling: %d, limits: {%s}, load: {%s}}], budgets: [{waiting: 1, %s}]}", c.ceiling, c.limits, c.load, c.budget)
	g.Expect(yaml.UnmarshalStrict([]byte(text), &process)).To(Succeed())
	return diagnosis.Of(diagnosis.EvidenceOf(&process, &process.Controllers[0]))
}

func TestTheAdviceFitsTheCause(t *testing.T) {
	for _, c := range slices.Concat(testCases, incidents) {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			d := c.diagnose(g)
			g.Expect(d.Cause).To(Equal(c.cause))
			advice := d.Advise()
			if c.says == "" {
				g.Expect(advice).To(BeNil())
				return
			}
			g.Expect(advice).NotTo(BeNil())

			var (
				effect  diagnosis.Effect
				changes []string
			)
			if advice.Effect != nil {
				effect = *advice.Effect
			}
			for _, one := range advice.Changes {
				text := fmt.Sprintf("%s=%s", one.Setting, one.Value)
				if one.Budget != nil {
					text = "budget." + text
				}
				changes = append(changes, text)
				expectValid(g, one)
			}
			g.Expect(effect.Text + advice.Diagnosis + advice.Fix + fmt.Sprint(advice.Notes)).To(ContainSubstring(c.says))
			g.Expect(strings.Join(changes, " ")).To(Equal(c.change))
			g.Expect(effect.Verdict).To(Equal(c.verdict))
		})
	}
}

// expectValid reads a change as set does.
func expectValid(g Gomega, change diagnosis.Change) {
	if change.Value == "" {
		return
	}
	var limits v1alpha1.Limits
	i := slices.IndexFunc(policy.Settings, func(s policy.Setting) bool { return s.Name == change.Setting })
	g.Expect(policy.Settings[i].Parse(&limits, change.Value)).To(Succeed())
	g.Expect(policy.ValidateLimits(&limits)).To(BeEmpty())
}

func TestFiguresAreShortAndKeepTheirSize(t *testing.T) {
	g := NewWithT(t)
	for want, figure := range map[string]fmt.Stringer{
		"0": diagnosis.Rate(0), "0.033": diagnosis.Rate(1.0 / 30), "1.9": diagnosis.Rate(1.93), "10": diagnosis.Rate(9.99), "123457": diagnosis.Rate(123456.7),
		"<1ms": diagnosis.Seconds(0), "520ms": diagnosis.Seconds(0.52), "6.2s": diagnosis.Seconds(6.21), "46s": diagnosis.Seconds(46.3), "3h": diagnosis.Seconds(10800),
	} {
		g.Expect(figure.String()).To(Equal(want))
	}
}
