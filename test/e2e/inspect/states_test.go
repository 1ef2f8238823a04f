package inspect_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/testrig/suite"
)

// A busy machine can spoil one pair of readings, so these specs may take several.
var _ = Describe("A stock operator", func() {
	It("has the right cause and rates for controllers that are short of workers, failing and idle", func(ctx SpecContext) {
		awaitWork(troubled)
		Eventually(func(g Gomega) {
			rows := inspect(ctx, g, "--duration 3s --url "+urlOf(troubled))
			end := time.Now()

			slow := named(g, rows, "slow")
			g.Expect(slow.LimitedBy).To(Equal("workers"))
			g.Expect(slow.Workers).To(HaveValue(BeEquivalentTo(1)))
			g.Expect(slow.BusyWorkers).To(HaveValue(BeNumerically("~", 1, 0.1)))
			expectTrueRates(g, slow, troubled, end)

			failing := named(g, rows, "failing")
			g.Expect(failing.LimitedBy).To(Equal("failing reconciles"))
			expectTrueRates(g, failing, troubled, end)

			idle := rows[len(rows)-1]
			g.Expect(idle.Controller).To(Equal("idle"))
			g.Expect(idle.LimitedBy + idle.Diagnosis).To(BeEmpty())
			g.Expect(idle.DonePerSecond).To(HaveValue(BeZero()))
			g.Expect(idle.MeanSeconds).To(BeNil())
		}).Should(Succeed())
	})

	It("has a hung controller named, or not ruled out while it is too early to tell", suite.Long, func(ctx SpecContext) {
		awaitWork(troubled)
		Eventually(func() string {
			hung := named(Default, inspect(ctx, Default, "--duration 2s --url "+urlOf(troubled)), "hung")
			Expect(hung.LimitedBy).To(ContainSubstring("hung reconciles"))
			return hung.LimitedBy
		}).Should(HavePrefix("hung reconciles"))
	})

	It("is told to check a QPS that its metrics hide", func(ctx SpecContext) {
		throttled := startStock(ctx, "--controllers=throttled=throttled", "--kube-api-qps=10")
		Eventually(func(g Gomega) {
			rows := inspect(ctx, g, "--duration 3s --url "+urlOf(throttled))
			g.Expect(rows[0].MeanSeconds).To(HaveValue(BeNumerically(">", 0.05)), "the burst is over")
			expectTrueRates(g, rows[0], throttled, time.Now())
			g.Expect(rows[0].LimitedBy).To(Equal("workers (or API client's QPS)"))
		}).Should(Succeed())
	})

	if *newest != "" {
		It("is told of a QPS that its metrics show", func(ctx SpecContext) {
			throttled := startStock(ctx, "--controllers=throttled=throttled", "--kube-api-qps=5", "--throttling-metrics")
			Eventually(func(g Gomega) {
				rows := inspect(ctx, g, "--duration 3s --url "+urlOf(throttled))
				g.Expect(rows[0].LimitedBy).To(HavePrefix("API client's QPS"))
				g.Expect(rows[0].WorkersNeeded).To(BeZero())
			}).Should(Succeed())
		})
	}

	It("is said to have restarted, and gets no figures from two lives", func(ctx SpecContext) {
		process := startStock(ctx, "--controllers=slow=slow")
		awaitWork(process)
		r := start(ctx, "--duration 3s --url "+urlOf(process))
		Eventually(r.errOut).Should(gbytes.Say("Took the first reading"))
		process.Kill()
		Expect(process.Start(ctx)).To(Succeed())
		// On a slow machine the second reading finds it still down.
		Expect(r.ends(Default, 1)).To(MatchRegexp("the operator restarted between the readings|the operator stops or restarts"))
		Expect(r.out.Contents()).To(BeEmpty())
	})

	It("catches up with the flag and the number that it is given", suite.Long, func(ctx SpecContext) {
		const behind = "--max-concurrent-reconciles=2"
		before := startStock(ctx, "--controllers=backup=slow", behind)
		deploy(ctx, "behind", corev1.Container{Args: []string{behind}}, 8080, before)
		var advised row
		Eventually(func(g Gomega) {
			advised = inspect(ctx, g, "deploy/behind -n backups --duration 12s")[0]
			g.Expect(advised.WorkersNeeded).To(BeNumerically(">=", 4))
			g.Expect(advised.Fix).To(HaveSuffix(fmt.Sprintf("In the operator's arguments, set --max-concurrent-reconciles=%d.", advised.WorkersNeeded)))
		}).Should(Succeed())
		Expect(advised.WorkersNeeded).To(BeNumerically("<=", 16))
		before.Kill()

		after := startStock(ctx, "--controllers=backup=slow", fmt.Sprintf("%s=%d", advised.Setting.Flag, advised.WorkersNeeded))
		Eventually(func(g Gomega) {
			fixed := inspect(ctx, g, "--duration 12s --url "+urlOf(after))[0]
			g.Expect(fixed.DonePerSecond).To(HaveValue(BeNumerically(">", 30)))
			g.Expect(fixed.Diagnosis).To(BeEmpty())
		}).Should(Succeed())
	})
})
