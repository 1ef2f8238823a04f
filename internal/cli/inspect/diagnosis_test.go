package inspect_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestTheTableHasTheMostTroubledFirstAndADashForWhatIsUnknown(t *testing.T) {
	g := NewWithT(t)
	out := succeeds(t, saveTwo(t, running(idle, well, hung, failing, short, bare))...)
	g.Expect("\n" + out).To(HavePrefix(`
CONTROLLER   WORKERS   DONE/S   ERRORS/S   TIME    WAITING   LIMITED BY
bare         5/-       10       -          500ms   500       workers
short        4/4       2        0          2s      120       workers
failing      2/2       1        9          200ms   110       failing reconciles
hung         3/3       0        0          -       7         hung reconciles
well         1.5/10    5        0          300ms   0         -
idle         0/1       0        0          -       0         -

`))
	g.Expect(strings.Count(out, "Diagnosis:")).To(Equal(4))
	g.Expect(out).To(HaveSuffix("\n4 controllers of 6 need attention.\n"))
}

func TestADocumentLeavesOutWhatIsUnknown(t *testing.T) {
	g := NewWithT(t)
	var result struct{ Controllers []map[string]any }
	g.Expect(yaml.Unmarshal([]byte(succeeds(t, append(saveTwo(t, running(bare)), "-o", "yaml")...)), &result)).To(Succeed())
	g.Expect(result.Controllers[0]).To(And(
		HaveKeyWithValue("donePerSecond", 10.0), HaveKeyWithValue("busyWorkers", 5.0), Not(HaveKey("errorsPerSecond")), Not(HaveKey("workers"))))
}

func TestAQuietOperatorIsToldWhatMetricsHide(t *testing.T) {
	NewWithT(t).Expect(succeeds(t, saveTwo(t, running(well))...)).To(ContainSubstring("Metrics do not show the keys that wait in backoff"))
}

func TestOnePageGivesTotalsAndNoNumberOfWorkers(t *testing.T) {
	g := NewWithT(t)
	flags := save(t, running(short, failing).page(100))
	out := succeeds(t, flags...)
	g.Expect(out).To(MatchRegexp(`^CONTROLLER +WORKERS +DONE +ERRORS +TIME +WAITING +LIMITED BY\nshort +4/4 +200 +0 +2s +120 .*\nfailing +2/2 +100 +900 `))
	g.Expect(out).To(ContainSubstring("only totals since the start"))
	g.Expect(rowsOf(t, flags)).To(HaveEach(And(HaveField("WorkersNeeded", 0), HaveField("LimitedBy", "unknown"))))
}

func TestThrottlingIsNamedOrRuledOutOnlyOnEvidence(t *testing.T) {
	const qps, either = "API client's QPS", "workers (or API client's QPS)"
	other := short
	other.name = "twin"
	for name, c := range map[string]struct {
		operator operator
		cause    string
	}{
		"too few requests for any QPS":  {operator{queues: []queue{short}, requests: 0.5}, "workers"},
		"requests, and no waits served": {operator{queues: []queue{short}, requests: 20}, either},
		"short waits":                   {operator{queues: []queue{short}, requests: 20, throttled: 0.01}, "workers"},
		"long waits":                    {operator{queues: []queue{short, idle}, requests: 20, throttled: 3}, qps},
		"waits of either controller":    {operator{queues: []queue{short, other}, requests: 20, throttled: 3}, either},
		"waits of both controllers":     {operator{queues: []queue{short, other}, requests: 20, throttled: 7}, qps},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got := rowsOf(t, saveTwo(t, c.operator))[0]
			g.Expect(got.LimitedBy).To(Equal(c.cause))
			g.Expect(strings.Contains(got.Fix, "throttling")).To(Equal(c.cause == either), got.Fix)
			advisesWorkers := got.WorkersNeeded > 0
			g.Expect(advisesWorkers).To(Equal(c.cause != qps))
		})
	}
}

func TestABareQueueThatRequeuesMayBeFailing(t *testing.T) {
	retrying := bare
	retrying.requeues = 9
	NewWithT(t).Expect(succeeds(t, saveTwo(t, running(retrying))...)).To(ContainSubstring("workers (or failing reconciles)"))
}

func TestABareQueueGetsNoNumberUnlessItsWorkersWereBusyThroughout(t *testing.T) {
	g := NewWithT(t)
	g.Expect(rowsOf(t, saveTwo(t, running(bare)))[0].WorkersNeeded).To(BeNumerically(">", 5))

	calm := bare
	calm.waiting = 0
	got := rowsOf(t, save(t, running(calm).page(100), running(bare).page(130)))[0]
	g.Expect(got.WorkersNeeded).To(BeZero())
	g.Expect(got.Fix).To(ContainSubstring("Run inspect again"))
}

func TestSlowWorkIsToldWhichDurationWouldDo(t *testing.T) {
	g := NewWithT(t)
	o := running(queue{name: "helm", workers: 4, active: 4, done: 0.1, mean: 40, waiting: 50})
	g.Expect(rowsOf(t, save(t, o.page(100), o.page(130)))[0].Fix).To(Equal("Run inspect again with --duration 3m."))
	g.Expect(rowsOf(t, append(save(t, o.page(100), o.page(280)), "--duration=3m"))[0].WorkersNeeded).To(BeNumerically(">", 4))
}

func TestOneResyncDoesNotAskForHundredsOfWorkers(t *testing.T) {
	flooded := short
	flooded.waiting = 10000
	got := rowsOf(t, save(t, running(short).page(100), running(flooded).page(130)))[0]
	NewWithT(t).Expect(got.WorkersNeeded).To(And(BeNumerically(">", 4), BeNumerically("<=", 32)))
}

func TestTheFixNamesTheSettingOfAWellKnownOperator(t *testing.T) {
	for controller, want := range map[string]string{
		"kustomization":  `In Flux's kustomize-controller, set --concurrent=%d.`,
		"externalsecret": `In External Secrets, set --concurrent=%d, or the Helm value concurrent=%[1]d.`,
		"scaledobject":   `In KEDA, set the environment variable KEDA_SCALEDOBJECT_CTRL_MAX_RECONCILES=%d.`,
		"cluster":        `one such as --max-concurrent-reconciles, and set it to %d.`,
	} {
		q := short
		q.name = controller
		got := rowsOf(t, saveTwo(t, running(q)))[0]
		NewWithT(t).Expect(got.WorkersNeeded).To(BeNumerically(">", 4))
		NewWithT(t).Expect(got.Fix).To(HaveSuffix(fmt.Sprintf(want, got.WorkersNeeded)))
	}
}

// A saved page does not say where its operator runs, so a set command would change every installation.
func TestAGovernedControllerOfAnUnknownInstallationIsSentToAdvise(t *testing.T) {
	g := NewWithT(t)
	governed := func(q queue, lines ...string) row {
		o := running(q)
		for _, line := range lines {
			o.more += strings.Replace(line, "{", `{controller="short",operator="it's",`, 1) + "\n"
		}
		return rowsOf(t, append(saveTwo(t, o), "--context", "prod"))[0]
	}
	const full, target = `sluice_waiting_keys{reason="Concurrency"} 120`, `'*' --operator 'it'\''s' --controller short`
	g.Expect(governed(short, full).Command).To(MatchRegexp(`^kubectl sluice advise ` + regexp.QuoteMeta(target) + ` .*--context prod$`))
	g.Expect(governed(short, full, `sluice_limit{limit="auto_concurrency_max"} 64`).Command).To(HavePrefix("kubectl sluice advise " + target))

	for _, reason := range []string{"Paused", "RateLimit", "Budget", "Backoff", "AsyncSlot"} {
		held := governed(queue{name: "short", workers: 4, waiting: 120}, `sluice_waiting_keys{reason="`+reason+`"} 120`)
		g.Expect(held.LimitedBy).NotTo(BeElementOf("", "workers"), reason)
		g.Expect(held.Command).To(HavePrefix("kubectl sluice advise "), reason)
	}
}

func TestALongTableLeavesOutIdleControllers(t *testing.T) {
	g := NewWithT(t)
	o := running(short)
	for i := range 45 {
		o.queues = append(o.queues, queue{name: fmt.Sprint("idle", i), workers: 1})
	}
	flags := saveTwo(t, o)
	g.Expect(succeeds(t, flags...)).To(ContainSubstring("\n... and 26 more that are idle."))
	g.Expect(rowsOf(t, flags)).To(HaveLen(46))
}

func TestLabelValuesStayText(t *testing.T) {
	g := NewWithT(t)
	odd := short
	odd.name = "a\x1b[2J\n%d\t\"b\\"
	flags := saveTwo(t, running(odd))
	g.Expect(strings.Count(succeeds(t, flags...), `a\x1b[2J\n%d\t"b\`)).To(Equal(2))
	g.Expect(rowsOf(t, flags)[0].Controller).To(Equal(odd.name))
}

func TestAPageThatWasCutShortGivesNoAllClear(t *testing.T) {
	cut, _, _ := strings.Cut(running(short).page(130), "# HELP workqueue_depth")
	NewWithT(t).Expect(rowsOf(t, save(t, running(short).page(100), cut))).To(ConsistOf(And(
		HaveField("LimitedBy", "unknown"), HaveField("Diagnosis", ContainSubstring("workqueue_depth")))))
}

func TestOnePageWithAFewWaitingKeysNeedsNoAttention(t *testing.T) {
	passing := short
	passing.waiting = 1
	NewWithT(t).Expect(rowsOf(t, save(t, running(passing).page(100)))[0].Diagnosis).To(BeEmpty())
}

func TestKeysThatWaitForAnAsyncSlotAreShownAndTheWorkersAreNotBlamed(t *testing.T) {
	g := NewWithT(t)
	o := running(well)
	o.more = `sluice_waiting_keys{controller="well",operator="buckets",reason="AsyncSlot"} 90` + "\n"
	g.Expect(succeeds(t, saveTwo(t, o)...)).To(And(
		MatchRegexp(`90 +maxInFlightAsync`), ContainSubstring("Its limit on async calls is reached"), Not(ContainSubstring("workers are busy"))))
}

func TestTheCodeIsNotBlamedForAPolicy(t *testing.T) {
	g := NewWithT(t)
	const labels = `{controller="short",operator="buckets",`
	o := running(short)
	o.more = "sluice_waiting_keys" + labels + `reason="Budget"} 120` + "\n"
	g.Expect(rowsOf(t, saveTwo(t, o))[0].LimitedBy).To(Equal("budget"))

	page := func(age float64) string {
		return running(short).page(age) + fmt.Sprintf(`sluice_waiting_keys%[1]sreason="Concurrency"} 120
sluice_limit%[1]slimit="api_rate_per_second"} 100
sluice_api_wait_seconds_total%[1]s} %[2]g
`, labels, 3*age)
	}
	g.Expect(rowsOf(t, save(t, page(100), page(130)))[0].LimitedBy).To(Equal("apiRateLimit"))
}
