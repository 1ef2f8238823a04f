package stack_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/internal/testrig/suite"
)

var _ = Describe("The operator beside a governed process", Ordered, func() {
	const (
		target    = "target: {group: storage.example.com, kind: Bucket}, "
		namespace = "status"
	)
	var (
		cloud   *simcloud.Cloud
		buckets *stack.Process
	)
	start := func(ctx context.Context, name string) *stack.Process {
		GinkgoHelper()
		return startExample(ctx, stack.Example{Name: name, CloudURL: cloud.URL(name), Args: []string{"--watch-namespace=" + namespace}})
	}
	waitEnforced := func(ctx context.Context, name string) {
		GinkgoHelper()
		kubectl(ctx, "wait", "cpolicy/"+name, "--for=condition=Enforced", "--timeout=2m")
	}
	limitIs := func(n int) OmegaMatcher {
		return MatchRegexp(`(?m)^sluice_limit\{controller="bucket",limit="max_concurrent_reconciles",operator="buckets"\} %d$`, n)
	}
	reports := func(ctx context.Context) []v1alpha1.ConcurrencyReport {
		list := &v1alpha1.ConcurrencyReportList{}
		Expect(cluster.Client.List(ctx, list)).To(Succeed())
		return list.Items
	}
	stopOperator := func() {
		Expect(operator.Stop()).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			Expect(operator.Start(ctx)).To(Succeed())
			Expect(cluster.AwaitWebhook(ctx)).To(Succeed())
		})
	}
	startReplica := func(ctx context.Context, args ...string) *stack.Process {
		replica, err := cluster.StartOperator(ctx, args...)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(replica.Stop)
		return replica
	}

	BeforeAll(func(ctx context.Context) {
		cloud = simcloud.Start()
		DeferCleanup(cloud.Close)
		kubectl(ctx, "create", "namespace", namespace)
		kubectl(ctx, "delete", "creport", "--all", "--all-namespaces")
		buckets = start(ctx, "first")
	})

	It("lets kubectl wait return only once an edit is in force", func(ctx context.Context) {
		cloud.Hold(simcloud.Sync)
		for i := range 10 {
			Expect(cluster.Client.Create(ctx, &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("b", i)}})).To(Succeed())
		}
		DeferCleanup(func(ctx context.Context) {
			cloud.Release(simcloud.Sync)
			kubectl(ctx, "delete", "buckets", "--all", "--namespace", namespace)
		})
		inFlight := func() int { return cloud.Stats(simcloud.Sync).InFlight }
		Eventually(inFlight).Should(Equal(1))

		for _, limit := range []int{2, 4, 7} {
			Expect(applyPolicy(ctx, "buckets", fmt.Sprintf("%smaxConcurrentReconciles: %d", target, limit))).NotTo(ContainSubstring("Warning"))
			waitEnforced(ctx, "buckets")
			Expect(buckets.Metrics(ctx)).To(limitIs(limit))
			Eventually(inFlight).Should(Equal(limit))
		}
		Expect(cloud.Stats(simcloud.Sync).Peak).To(Equal(7))
		Expect(strings.Fields(kubectl(ctx, "get", "cpolicy", "--no-headers"))[:6]).
			To(HaveExactElements("buckets", "storage.example.com", "Bucket", "7", "True", "Enforced"))
		Eventually(kubectl).WithContext(ctx).WithArguments("describe", "cpolicy", "buckets").Should(MatchRegexp(`Normal +Enforced .* In force in 1 controller`))
	})

	It("refuses a typo at kubectl apply", func(ctx context.Context) {
		typo := "---\n" + policyManifest("typo", "target: {group: storage.example.com, kind: buckets}, paused: true")
		// A webhook that runs out of time lets the policy in.
		Eventually(func(g Gomega) {
			output, err := cluster.Kubectl(ctx, typo, "apply", "--dry-run=server", "--filename", "-")
			g.Expect(err).To(HaveOccurred())
			g.Expect(output).To(And(HavePrefix(`The ConcurrencyPolicy "typo" is invalid: spec.target.kind`), ContainSubstring(`did you mean "Bucket"?`)))
		}).Should(Succeed())
	})

	It("has two policies in conflict name each other", func(ctx context.Context) {
		applyPolicy(ctx, "emergency", target+"priority: 10, maxConcurrentReconciles: 2, budget: {maxInFlightAsync: 1}")
		waitEnforced(ctx, "emergency")
		const weaker = target + "maxConcurrentReconciles: 8, budget: {maxInFlightAsync: 5}"
		Eventually(cluster.Kubectl).WithArguments(ctx, "---\n"+policyManifest("gitops", weaker), "apply", "--dry-run=server", "--filename", "-").
			Should(ContainSubstring(`Warning: policy "emergency" overrides maxConcurrentReconciles, budget`))
		applyPolicy(ctx, "gitops", weaker)
		Expect(awaitReason(ctx, "gitops", "Overridden").Message).To(ContainSubstring(`overridden by "emergency"`))
		Eventually(func() string { return awaitReason(ctx, "emergency", "Enforced").Message }).Should(ContainSubstring(`overrides "gitops"`))

		kubectl(ctx, "delete", "cpolicy", "emergency")
		waitEnforced(ctx, "gitops")
		Expect(buckets.Metrics(ctx)).To(limitIs(8))
	})

	It("keeps one report for a process outside any pod, with a name of 253 characters", func(ctx context.Context) {
		name := strings.Repeat("n", 253)
		startExample(ctx, stack.Example{
			Name: "long", CloudURL: cloud.URL("long"), Args: []string{"--watch-namespace=" + namespace}, Env: []string{"SLUICE_OPERATOR=" + name},
		})
		var first v1alpha1.ConcurrencyReport
		Eventually(reports).WithContext(ctx).Should(ContainElement(HaveField("Spec.Operator", name), &first))
		Expect(first.OwnerReferences).To(BeEmpty(), "a garbage collector would remove a report whose owner is no pod")

		applyPolicy(ctx, "long", "target: {group: '*', kind: '*', operator: "+name+"}, minInterval: 1s")
		waitEnforced(ctx, "long")
		Expect(reports(ctx)).To(And(HaveLen(2), ContainElement(HaveField("UID", first.UID))))
	})

	It("is not needed to create, edit and delete a policy", func(ctx context.Context) {
		stopOperator()
		for _, limit := range []int{3, 5} {
			applyPolicy(ctx, "buckets", fmt.Sprintf("%smaxConcurrentReconciles: %d", target, limit))
			Eventually(buckets.Metrics).WithContext(ctx).Should(limitIs(limit))
		}
		kubectl(ctx, "delete", "cpolicy", "buckets")
		Eventually(buckets.Metrics).WithContext(ctx).Should(limitIs(1))
	})

	It("repairs a blanked caBundle under its own role", func(ctx context.Context) {
		before := webhookConfiguration(ctx)
		blank := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`))
		Expect(cluster.Client.Patch(ctx, before.DeepCopy(), blank)).To(Succeed())
		Eventually(webhookConfiguration).WithContext(ctx).Should(HaveField("Webhooks", before.Webhooks))
		Expect(cluster.AwaitWebhook(ctx)).To(Succeed())
	})

	It("carries on in the other replica after kill -9 of the leader", suite.Long, func(ctx context.Context) {
		applyPolicy(ctx, "buckets", target+"maxConcurrentReconciles: 2")
		waitEnforced(ctx, "buckets")
		holder := func() string {
			lease := &coordinationv1.Lease{}
			Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: "sluice-manager"}, lease)).To(Succeed())
			return *lease.Spec.HolderIdentity
		}
		leader := holder()
		DeferCleanup(func(ctx context.Context) error { return operator.Start(ctx) })
		startReplica(ctx)
		Expect(holder()).To(Equal(leader))

		operator.Kill()
		Expect(cluster.AwaitWebhook(ctx)).To(Succeed())
		applyPolicy(ctx, "buckets", target+"maxConcurrentReconciles: 3")
		waitEnforced(ctx, "buckets")
		Expect(holder()).NotTo(Equal(leader))
	})

	It("removes the report of a process after kill -9, and only that one", suite.Long, func(ctx context.Context) {
		survivor := reports(ctx)
		Expect(survivor).To(HaveLen(1))
		victim := start(ctx, "second")
		Eventually(reports).WithContext(ctx).Should(HaveLen(2))
		victim.Kill()
		applyPolicy(ctx, "buckets", target+"maxConcurrentReconciles: 6")
		Eventually(buckets.Metrics).WithContext(ctx).Should(limitIs(6))
		Expect(awaitReason(ctx, "buckets", "Pending").Message).To(ContainSubstring("If the process has died"))

		By("waiting under an expiry a little over the 30s between an idle process's reports")
		stopOperator()
		started := time.Now()
		startReplica(ctx, "--report-expiry=45s")
		waitEnforced(ctx, "buckets")
		Expect(time.Since(started)).To(BeNumerically(">=", 45*time.Second))
		Expect(reports(ctx)).To(ConsistOf(HaveField("UID", survivor[0].UID)))

		By("removing the other's on a clean stop")
		Expect(buckets.Stop()).To(Succeed())
		Expect(reports(ctx)).To(BeEmpty())
		awaitReason(ctx, "buckets", "NoMatchingController")
	})
})
