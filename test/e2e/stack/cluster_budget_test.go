package stack_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// The service holds every call until the test lets it go, so no outcome depends on the machine's speed.
var _ = Describe("Three shards and a standby under a cluster budget", Ordered, func() {
	const (
		budget = 12
		a, b   = "shard-a", "shard-b"
		c, d   = "shard-c", "shard-d"
	)
	var (
		cloud     *simcloud.Cloud
		processes = map[string]*stack.Process{}
		replicas  []*stack.Process
		// busy are the shards that are kept in work, and created counts the buckets of each.
		busy    []string
		created = map[string]int{}
	)
	start := func(ctx context.Context, name, shard string) {
		GinkgoHelper()
		process, err := cluster.StartExample(ctx, stack.Example{
			Name: name, CloudURL: cloud.URL(name), Env: []string{"SLUICE_OPERATOR=" + name},
			Args: []string{"--watch-namespace=" + shard, "--leader-elect", "--leader-election-namespace=" + stack.ExampleNamespace},
		})
		Expect(err).NotTo(HaveOccurred())
		processes[name] = process
	}
	calls := func() simcloud.Stats { return cloud.Stats(simcloud.Async) }
	topUp := func(ctx context.Context) {
		GinkgoHelper()
		for _, shard := range busy {
			for ; created[shard] < calls().ByCaller[shard].Completed+budget+4; created[shard]++ {
				bucket := &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: shard, Name: fmt.Sprint("bucket-", created[shard])}}
				Expect(cluster.Client.Create(ctx, bucket)).To(Succeed())
			}
		}
	}
	// awaitSplit ends calls, a few a second, until the shards have these numbers in flight.
	awaitSplit := func(ctx context.Context, want map[string]int) {
		GinkgoHelper()
		Eventually(ctx, func() map[string]int {
			topUp(ctx)
			split, total := map[string]int{}, 0
			for caller, count := range calls().ByCaller {
				if count.InFlight > 0 {
					split[caller] = count.InFlight
				}
			}
			for _, count := range want {
				total += count
			}
			if calls().InFlight >= total {
				cloud.ReleaseOldest(simcloud.Async, 1)
			}
			return split
		}).WithPolling(200 * time.Millisecond).Should(Equal(want))
	}
	reportOf := func(ctx context.Context, name string) *v1alpha1.ConcurrencyReport {
		list := &v1alpha1.ConcurrencyReportList{}
		Expect(cluster.Client.List(ctx, list)).To(Succeed())
		if i := slices.IndexFunc(list.Items, func(r v1alpha1.ConcurrencyReport) bool { return r.Spec.Operator == name }); i >= 0 {
			return &list.Items[i]
		}
		return &v1alpha1.ConcurrencyReport{}
	}

	BeforeAll(func(ctx context.Context) {
		cloud = simcloud.Start()
		DeferCleanup(cloud.Close)
		cloud.Hold(simcloud.Async)

		Expect(operator.Stop()).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			for _, process := range processes {
				process.Kill()
			}
			for _, replica := range replicas {
				Expect(replica.Stop()).To(Succeed())
			}
			kubectl(ctx, "delete", "creport", "--all", "--all-namespaces")
			Expect(operator.Start(ctx)).To(Succeed())
			Expect(cluster.AwaitWebhook(ctx)).To(Succeed())
		})
		for range 2 {
			// As short as a quiet process's heartbeat allows.
			replica, err := cluster.StartOperator(ctx, "--report-expiry=42s")
			Expect(err).NotTo(HaveOccurred())
			replicas = append(replicas, replica)
			Eventually(replicas[0].Log).Should(ContainSubstring("cquired lease"))
		}

		applyPolicy(ctx, "cloud", fmt.Sprintf("target: {group: storage.example.com, kind: Bucket}, budget: {scope: Cluster, maxInFlightAsync: %d}", budget))
		for _, shard := range []string{a, b, c, d} {
			kubectl(ctx, "create", "namespace", shard)
		}
		for _, shard := range []string{a, b, c} {
			start(ctx, shard, shard)
		}
		Eventually(func() v1alpha1.Role { return reportOf(ctx, a).Spec.Role }).Should(Equal(v1alpha1.RoleLeader))
		start(ctx, "standby", a)
		awaitReason(ctx, "cloud", v1alpha1.ReasonEnforced)
	})

	AfterEach(func() {
		Expect(calls().Peak).To(BeNumerically("<=", budget), "the sum, as the service has counted it from the start")
	})

	It("hands the budget to the idle shards, and none of it to the standby", func(ctx context.Context) {
		for _, shard := range []string{a, b, c} {
			Eventually(func() []v1alpha1.BudgetShare { return reportOf(ctx, shard).Status.Shares }).
				Should(ConsistOf(HaveField("Amount", BeNumerically(">", 0))))
		}
		Eventually(func() []v1alpha1.BudgetShare { return reportOf(ctx, "standby").Status.Shares }).
			Should(ConsistOf(HaveField("Amount", BeZero())))
	})

	It("gives all of it to whichever shard alone is busy", func(ctx context.Context) {
		for _, shard := range []string{a, b} {
			cloud.Release(simcloud.Async)
			Eventually(calls).Should(HaveField("Completed", created[a]))
			cloud.Hold(simcloud.Async)

			began := time.Now()
			busy = []string{shard}
			topUp(ctx)
			Eventually(func() int { return calls().ByCaller[shard].InFlight }).Should(Equal(budget))
			AddReportEntry("Time until "+shard+" has the whole budget", time.Since(began).Round(100*time.Millisecond))
		}
	})

	It("passes a slot on only when its call has ended", func(ctx context.Context) {
		busy = []string{a, b, c}
		topUp(ctx)
		Eventually(func() []v1alpha1.BudgetShare { return reportOf(ctx, b).Status.Shares }).
			Should(ConsistOf(HaveField("Amount", BeEquivalentTo(4))))
		Consistently(calls, time.Second).Should(HaveField("InFlight", budget))
		awaitSplit(ctx, map[string]int{a: 4, b: 4, c: 4})
	})

	It("makes room for a shard that joins while the operator's leader is being replaced", suite.Long, func(ctx context.Context) {
		first := reportOf(ctx, a).Status.Allocator
		replicas[0].Kill()
		start(ctx, d, d)
		busy = append(busy, d)
		awaitSplit(ctx, map[string]int{a: 3, b: 3, c: 3, d: 3})
		Expect(reportOf(ctx, a).Status.Allocator).NotTo(Equal(first))
	})

	It("returns the share of a killed shard to the others", suite.Long, func(ctx context.Context) {
		processes[c].Kill()
		busy = []string{a, b, d}
		awaitSplit(ctx, map[string]int{a: 4, b: 4, d: 4})
		Expect(reportOf(ctx, c).Name).To(BeEmpty())
	})

	It("starts nothing under a lowered budget until the sum is below it", suite.Long, func(ctx context.Context) {
		kubectl(ctx, "patch", "cpolicy/cloud", "--type=merge", `--patch={"spec":{"budget":{"maxInFlightAsync":3}}}`)
		awaitReason(ctx, "cloud", v1alpha1.ReasonEnforced)
		Expect(calls().Peak).To(Equal(budget))
		cloud.ResetPeaks()
		started := calls().Started
		Eventually(func() int {
			awaitSplit(ctx, map[string]int{a: 1, b: 1, d: 1})
			return calls().Started
		}).Should(BeNumerically(">", started+3))
		Expect(calls().Peak).To(Equal(3))
	})
})
