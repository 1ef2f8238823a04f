package diagnosis_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/policy"
)

// queue spells a load in which that many reconciles run, and that many keys have waited for 20 seconds.
func queue(running, keys int, recent string) string {
	return fmt.Sprintf("running: %d, %slongestWaiting: {key: a, ageMilliseconds: 20000}, recent: {%s}, ", running, waiting(keys, v1alpha1.WaitConcurrency), recent)
}

func surge(succeeded, fastestMilliseconds, slowestMilliseconds int) string {
	return fmt.Sprintf("surge: {succeeded: %d, fastestMilliseconds: %d, slowestMilliseconds: %d}, ", succeeded, fastestMilliseconds, slowestMilliseconds)
}

const (
	shopHoldsAll  = "namespaces: [{name: shop, running: 16, waiting: 4}, {name: blog, waiting: 2}], "
	anEditASecond = ", events: {count: 30, spanMilliseconds: 30000}"
	wereHung      = "beforeChange: {ageMilliseconds: 650000, limits: {maxConcurrentReconciles: 4}, running: 4, hung: 4}, "
)

// incidents are the reports that the obvious advice would make worse.
var incidents = []testCase{
	{
		name: "broken objects whose retries hold the workers", limits: limit + "10",
		load:  queue(10, 35, reconciles(1, 4.9, 1700)+", "+ended("retries", 0, 4.9, 2000)),
		cause: diagnosis.Failing, says: "The same objects fail again and again", change: "backoff.retryRate=1/500ms",
	},
	{
		name: "broken objects, and healthy ones that need a retry too", limits: limit + "10",
		load:  queue(10, 35, reconciles(1.5, 4.9, 1600)+", "+ended("retries", 0.5, 4.4, 2000)),
		cause: diagnosis.Failing, says: "add workers", change: "maxConcurrentReconciles=20",
	},
	{
		name: "broken objects that fail at once, beside a healthy backlog", limits: limit + "2",
		load:  full(2, reconciles(4, 20, 84)+", "+ended("retries", 0, 20, 1)),
		cause: diagnosis.Workers, says: "Raise the limit", change: "maxConcurrentReconciles=8",
	},
	{
		name: "a service that slowed under a surge, and then timed out", limits: limit + "128", load: full(128, reconciles(0, 12, 10000)) + surge(80, 500, 9900),
		cause: diagnosis.Failing, says: "slowed from 500ms to 9.9s", change: "maxConcurrentReconciles=16",
	},
	{
		name: "an outage after long success at this limit", limits: limit + "128", load: full(128, reconciles(0, 12, 10000)) + surge(9000, 500, 9900),
		cause: diagnosis.Failing, says: "Nothing shows",
	},
	{
		name: "an outage that no slowing came before", limits: limit + "128", load: full(128, reconciles(0, 12, 10000)) + surge(80, 500, 600),
		cause: diagnosis.Failing, says: "Nothing shows",
	},
	{
		name: "a cut that did not end the failures", limits: limit + "1", load: full(1, reconciles(0.1, 0.5, 2000)) + before(70, 10, reconciles(1, 5, 2000)),
		cause: diagnosis.Failing, says: "Undo the last change", change: "maxConcurrentReconciles=10", verdict: diagnosis.Worse,
	},
	{
		name: "a cut after which still nothing succeeds", limits: limit + "8", load: full(8, reconciles(0, 0.5, 15000)) + before(70, 32, reconciles(0, 2, 15000)),
		cause: diagnosis.Failing, says: "stuck in overload", verdict: diagnosis.Same,
	},
	{
		name: "a rise beyond what a service lets through", limits: limit + "32", load: full(32, reconciles(10, 40, 440)) + before(70, 16, reconciles(8, 0, 2000)),
		cause: diagnosis.Failing, says: "that get through", change: "maxConcurrentReconciles=20", verdict: diagnosis.Better,
	},
	{
		name: "one long reconcile in the only worker", limits: limit + "1", load: queue(1, 5, "") + hung(1, 40),
		cause: diagnosis.Hanging, says: "may only be slow", change: "maxConcurrentReconciles=2",
	},
	{
		name: "one long reconcile at the ceiling", limits: limit + "1", ceiling: 1, load: queue(1, 5, "") + hung(1, 40),
		cause: diagnosis.Hanging, says: "If no healthy reconcile takes this long",
	},
	{
		name: "a hang of ten minutes at the ceiling", limits: limit + "1", ceiling: 1, load: queue(1, 5, "") + hung(1, 610),
		cause: diagnosis.Hanging, says: "More workers would not do", change: "reconcileTimeout=5m",
	},
	{
		name: "a hang of ten minutes that filled the new workers too", limits: limit + "8", load: queue(8, 50, "") + hung(8, 700) + wereHung,
		cause: diagnosis.Hanging, says: "More workers would not do", change: "reconcileTimeout=5m", verdict: diagnosis.Same,
	},
	{
		name: "a hang that ended after a timeout was set", limits: limit + "4, reconcileTimeout: 30s", load: wereHung,
		cause: diagnosis.None, says: "may also have ended by itself", verdict: diagnosis.Better,
	},
	{
		name: "a timeout that no reconcile meets", limits: limit + "10, reconcileTimeout: 1s",
		load:  full(10, "reconciles: {failed: 300, timedOut: 300, meanMilliseconds: 1000, spanMilliseconds: 30000}"),
		cause: diagnosis.TimedOut, says: "reconcileTimeout (code) cancelled 300 of its last 300 reconciles, after 1s", change: "reconcileTimeout=4s",
	},
	{
		name: "reconciles that ignored their timeout, and ended by themselves", limits: limit + "4, reconcileTimeout: 20s",
		load:  full(4, "reconciles: {failed: 4, timedOut: 4, meanMilliseconds: 178000, spanMilliseconds: 180000}"),
		cause: diagnosis.Failing, says: "operator's log",
	},
	{
		name: "a timeout that ends a hang now and then", limits: limit + "10, reconcileTimeout: 1s",
		load:  "recent: {reconciles: {succeeded: 300, failed: 3, timedOut: 3, spanMilliseconds: 30000}, retries: {succeeded: 3, spanMilliseconds: 30000}}",
		cause: diagnosis.None,
	},
	{
		name: "one namespace's health checks hold every worker", limits: limit + "16", load: queue(16, 6, "") + hung(16, 40) + shopHoldsAll,
		cause: diagnosis.Hanging, says: "Namespace shop has 16 of the 16", change: "budget.maxConcurrentReconciles=16 maxConcurrentReconciles=20",
	},
	{
		name: "an outage in a controller whose objects are mostly in one namespace", limits: limit + "16",
		load:  queue(16, 90, reconciles(0, 3, 5000)) + "namespaces: [{name: shop, running: 14, waiting: 80}, {name: blog, running: 2, waiting: 10}]",
		cause: diagnosis.Failing, says: "Nothing shows",
	},
	{
		name: "failing health checks at the ceiling", limits: limit + "16", ceiling: 16, load: queue(16, 6, "") + hung(16, 40) + shopHoldsAll,
		cause: diagnosis.Hanging, says: "Namespace shop", change: "budget.maxConcurrentReconciles=12",
	},
	{
		name: "failing health checks under a tenant budget", limits: limit + "16", budget: "scope: Tenant, limits: {maxConcurrentReconciles: 4}, running: 4",
		load:  "running: 4, " + waiting(16, v1alpha1.WaitBudget) + hung(4, 40) + "namespaces: [{name: shop, running: 4, waiting: 16}]",
		cause: diagnosis.Waiting, says: "Leave the budget, and look at the objects in shop",
	},
	{
		name: "objects that are not ready", limits: limit + "4", load: "recent: {" + reconciles(6.7, 0, 20) + ", " + ended("notReady", 6.7, 0, 20) + "}",
		cause: diagnosis.NotReady, says: "201 of its last 201 reconciles found their object not ready",
	},
	{
		name: "objects that are not ready, and edits behind them at the ceiling", limits: limit + "4", ceiling: 4,
		load:  full(4, reconciles(8, 0, 500)+", "+ended("notReady", 7, 0, 500)+anEditASecond),
		cause: diagnosis.NotReady, says: "slow the retries", change: "backoff.retryRate=1/300ms",
	},
	{
		name: "200 objects, every minute, 2.5 s each", limits: limit + "4",
		load: "running: 4, waiting: [{reason: Concurrency, count: 100}, {reason: Scheduled, count: 96}], " +
			"recent: {" + reconciles(1.6, 0, 2500) + ", requeues: {count: 48, meanDelayMilliseconds: 60000}}",
		cause: diagnosis.Workers, says: "needs about 10", change: "maxConcurrentReconciles=10",
	},
	{
		name: "the same with ten workers", limits: limit + "10",
		load: "running: 10, waiting: [{reason: Concurrency, count: 60}, {reason: Scheduled, count: 130}], " +
			"recent: {" + reconciles(4, 0, 2500) + ", requeues: {count: 120, meanDelayMilliseconds: 60000}}",
		cause: diagnosis.Workers, says: "catching up",
	},
	{
		name: "a backlog of which nothing has succeeded", limits: limit + "32", load: queue(32, 68, reconciles(0, 0.03, 318)),
		cause: diagnosis.Workers, says: "None has succeeded lately",
	},
	{
		name: "autoConcurrency that has not moved yet", limits: limit + "1, autoConcurrency: {max: 64}",
		load:  full(1, reconciles(0.63, 0, 600)) + before(30, 1, reconciles(0.85, 0, 600)),
		cause: diagnosis.Workers, says: "raises that by itself", verdict: diagnosis.Same,
	},
	{
		name: "a tenant budget that leaves no worker free", limits: limit + "16", budget: "scope: Tenant, limits: {maxConcurrentReconciles: 8}, running: 16",
		load:  "running: 16, " + waiting(649, v1alpha1.WaitBudget) + "namespaces: [{name: shop, running: 8, waiting: 592}, {name: blog, running: 8, waiting: 57}]",
		cause: diagnosis.Waiting, says: "holds 649 keys back, and every worker is busy",
	},
	{
		name: "a retryRate that has cut the failures", limits: limit + "4, backoff: {retryRate: {count: 2}}",
		load:  waiting(59, v1alpha1.WaitRetryRate) + "recent: {" + reconciles(0, 2, 500) + "}, " + before(30, 4, reconciles(0, 8, 500)),
		cause: diagnosis.Waiting, says: "Since then, failures went from 8/s to 2/s", verdict: diagnosis.Same,
	},
	{
		name: "a queue behind many keys in backoff", limits: limit + "2",
		load:  "running: 2, waiting: [{reason: Concurrency, count: 100}, {reason: Backoff, count: 5000}], recent: {" + reconciles(4, 0, 500) + "}",
		cause: diagnosis.Workers, says: "Raise the limit", change: "maxConcurrentReconciles=5",
	},
}

// fromMetrics has what a process without Sluice serves: five busy workers, and keys that come twice as fast as they go.
func fromMetrics() *diagnosis.Evidence {
	return &diagnosis.Evidence{
		Reconciles: diagnosis.Pool{Running: ptr.To(4.98), Ended: ptr.To[diagnosis.Rate](10), Mean: 0.5, Span: 30},
		Queued:     300,
		Arrivals:   ptr.To[diagnosis.Rate](20),
	}
}

func TestWhatIsUnknownIsNotClaimed(t *testing.T) {
	g, evidence := NewWithT(t), fromMetrics()
	d := diagnosis.Of(evidence)
	g.Expect(d.LimitedBy()).To(Equal("workers"))
	g.Expect(*d.Advise()).To(And(
		HaveField("Workers", BeEquivalentTo(16)),
		HaveField("Changes", BeEmpty()),
		HaveField("Diagnosis", Not(ContainSubstring("They succeed"))),
		HaveField("Fix", And(ContainSubstring("look for errors"), ContainSubstring("client-side throttling"))),
	))

	evidence.Reconciles.Errors = ptr.To[diagnosis.Rate](0)
	evidence.API = &diagnosis.APIUse{Rate: 10}
	g.Expect(diagnosis.Of(evidence).Advise().Fix).To(HavePrefix("Give it 16 workers"))

	evidence.Reconciles.Limit = 20
	g.Expect(diagnosis.Of(evidence).LimitedBy()).To(Equal("unknown"), "most workers were idle")

	evidence = fromMetrics()
	evidence.Reconciles.Ended = nil
	g.Expect(diagnosis.Of(evidence).Advise().Workers).To(BeZero())
	g.Expect(diagnosis.Of(&diagnosis.Evidence{}).Advise()).To(BeNil())
}

func TestHangsAreWorkedOutFromAges(t *testing.T) {
	g, evidence := NewWithT(t), fromMetrics()
	evidence.Reconciles.Longest.Age = 300
	evidence.Reconciles.Unfinished = ptr.To[diagnosis.Seconds](302)
	g.Expect(diagnosis.Of(evidence).Cause).To(Equal(diagnosis.Workers))
	evidence.Reconciles.Unfinished = ptr.To[diagnosis.Seconds](1150)
	g.Expect(diagnosis.Of(evidence).Trouble()).To(Equal("4 of its 5 reconciles seem to hang: one has run for 5m"))
}

func TestEveryValueIsSpelledAsItsFlagReadsIt(t *testing.T) {
	g := NewWithT(t)
	for _, setting := range policy.Settings {
		var read int
		for _, text := range []string{"true", "7", "2,9", "30/1m,5", "3s", "3s,9s", "on", "1m,10%,5s", "Namespace", "Label=team", "HoldQueue", "SpecChange"} {
			var given, again v1alpha1.Limits
			if setting.Parse(&given, text) != nil || (setting.Name == v1alpha1.SettingAutoConcurrency && text == "7") {
				continue
			}
			read++
			g.Expect(setting.Parse(&again, diagnosis.FlagValue(&given, setting.Name))).To(Succeed(), "%s=%s", setting.Name, text)
			g.Expect(again).To(Equal(given))
		}
		g.Expect(read).NotTo(BeZero(), "no sample fits %s", setting.Name)
	}
}

func TestANamespaceThatOnlyWaitsIsNotBlamedForTheTroubleOfOthers(t *testing.T) {
	g := NewWithT(t)
	c := testCase{
		limits: limit + "8",
		load:   queue(8, 650, reconciles(8, 0, 1000)+", "+ended("notReady", 7, 0, 1000)) + "namespaces: [{name: shop, waiting: 600}, {name: blog, running: 5, waiting: 50}]",
	}
	g.Expect(c.diagnose(g).LimitedBy()).To(Equal("objects not ready"))
}
