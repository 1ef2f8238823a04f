package inspect_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/testrig/prometheus"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// One target has a label "name" of its own, as many pods do, and one has a namespace that needs quoting.
const scrapeConfig = `global: {scrape_interval: 500ms}
scrape_configs:
- {job_name: a-idle, static_configs: [{targets: [%q], labels: {namespace: 'odd"} or {x="\'}}]}
- {job_name: b-busy, static_configs: [{targets: [%q], labels: {namespace: two}}]}
- {job_name: c-behind, static_configs: [{targets: [%q], labels: {namespace: three, name: operator}}]}
`

var _ = DescribeTable("Through a Prometheus that scrapes three operators, inspect puts the troubled one first, also when the trouble is over",
	func(ctx SpecContext, flags []string) {
		idle := startStock(ctx, "--controllers=one=idle")
		busy := startStock(ctx, "--controllers=two=slow", "--max-concurrent-reconciles=20")
		behind := startStock(ctx, "--controllers=kustomization=slow")
		server, err := prometheus.Start(ctx, fmt.Sprintf(scrapeConfig, idle.MetricsAddress, busy.MetricsAddress, behind.MetricsAddress), flags...)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Stop)
		line := "--duration 11s --prometheus " + server.URL

		var incident time.Time
		var then []row
		Eventually(func(g Gomega) {
			incident = time.Now().Add(-2 * time.Second).Truncate(time.Second)
			then = inspect(ctx, g, line+" --at "+incident.Format(time.RFC3339))
			g.Expect(then).To(HaveLen(3))
			g.Expect(then[0].SpanSeconds).To(BeNumerically("~", 11, 0.5))
			expectTrueRates(g, then[0], behind, incident)
			g.Expect(then[0].Operator).To(Equal("c-behind"))
			g.Expect(then[0].LimitedBy).To(Equal("workers"))
			g.Expect(then[0].Fix).To(MatchRegexp(`In Flux's kustomize-controller, set --concurrent=\d+\.`))
			g.Expect(inspect(ctx, g, line)[0].Operator).To(Equal("c-behind"))
		}).WithPolling(time.Second).Should(Succeed())

		By("a namespace, which stays text")
		r := startPlugin(ctx, "kubectl-sluice", "inspect", "--prometheus", server.URL, "-n", `odd"} or {x="\`)
		Expect(r.ends(Default, 0)).To(MatchRegexp(`LIMITED BY\none .*\n\n`))
		Expect(fails(ctx, line+" -n nowhere")).To(ContainSubstring(`has no workqueue_* or controller_runtime_* series with the label namespace="nowhere"`))

		By("the end of the incident")
		behind.Kill()
		Eventually(func(g Gomega) {
			g.Expect(inspect(ctx, g, line)).To(ConsistOf(HaveField("Operator", "a-idle"), HaveField("Operator", "b-busy")))
		}).Should(Succeed())
		Expect(inspect(ctx, Default, line+" --at "+incident.Format(time.RFC3339))).To(Equal(then))

		By("a restart inside the duration")
		Expect(behind.Start(ctx)).To(Succeed())
		Eventually(func(g Gomega) {
			g.Expect(start(ctx, "--duration 1h --prometheus "+server.URL).ends(g, 0)).To(MatchRegexp(
				`(?s)three +c-behind +\S+ +kustomization +\S+/1 +\d.*Warning: \S+: the operator restarted`))
		}).WithPolling(time.Second).Should(Succeed())
	},
	Entry("with classic histograms", nil),
	Entry("with native histograms", suite.Long, []string{"--enable-feature=native-histograms"}),
)

// governedPage is that of an operator with Sluice that lacks workers, with a place for the reconciles that have ended.
const governedPage = `controller_runtime_max_concurrent_reconciles{controller="bucket"} 1
controller_runtime_active_workers{controller="bucket"} 1
controller_runtime_reconcile_errors_total{controller="bucket"} 0
controller_runtime_reconcile_total{controller="bucket",result="success"} %[1]f
workqueue_work_duration_seconds_count{name="bucket"} %[1]f
workqueue_work_duration_seconds_sum{name="bucket"} %[2]f
workqueue_unfinished_work_seconds{name="bucket"} 0
workqueue_depth{name="bucket"} 900
sluice_waiting_keys{controller="bucket",operator="buckets",reason="Concurrency"} 900
`

var _ = It("inspect gives no set command for an operator that may be in another cluster", func(ctx SpecContext) {
	began := time.Now()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		age := time.Since(began).Seconds()
		_, _ = fmt.Fprintf(w, governedPage, 5*age, age)
	}))
	DeferCleanup(page.Close)
	server, err := prometheus.Start(ctx, fmt.Sprintf(`global: {scrape_interval: 500ms}
scrape_configs:
- {job_name: here, static_configs: [{targets: [%[1]q], labels: {namespace: buckets}}]}
- {job_name: there, static_configs: [{targets: [%[1]q], labels: {namespace: buckets, cluster: east}}]}
`, page.Listener.Addr()))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)

	var rows []row
	Eventually(func(g Gomega) {
		rows = inspect(ctx, g, "--duration 11s --prometheus "+server.URL)
		g.Expect(rows).To(And(HaveLen(2), HaveEach(HaveField("SpanSeconds", BeNumerically(">", 10)))))
	}).WithPolling(time.Second).Should(Succeed())
	Expect(rows).To(ConsistOf(
		And(HaveField("Operator", "here"), HaveField("Command", HavePrefix("kubectl sluice set "))),
		And(HaveField("Operator", "there"), HaveField("Command", HavePrefix("kubectl sluice advise ")), HaveField("Fix", ContainSubstring(`"east"`))),
	))
})
