package provider_test

import (
	"context"
	"os"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/pkg/sluice"
)

var _ = Describe("--max-reconcile-rate", func() {
	It("is one budget over all kinds, which a policy replaces, and bounces no key", func() {
		bucket := ratelimiter.NewGlobal(1)
		p := (&provider{globalRate: bucket}).start()
		sdk := p.reconcile(sdkKind)
		framework := p.reconcile(frameworkKind)
		names := numbered("thing", 20)
		sdk.create(names...)
		framework.create(names...)

		Eventually(p.keysWaiting(v1alpha1.WaitBudget)).Should(BeNumerically(">", len(names)))
		Expect(p.snapshot().Budgets).To(ConsistOf(HaveField("Limits.RateLimit", And(
			HaveField("Count", int32(1)), HaveField("Burst", HaveValue(Equal(int32(10))))))))
		Expect(bucket.Tokens()).To(Equal(10.0), "Crossplane's own limiter is not asked")

		p.limit("budget: {rateLimit: {count: 10000}}")
		Expect(p.snapshot().Budgets).To(ConsistOf(HaveField("Limits.RateLimit.Count", int32(10000))))
		sdk.await(cloud.Create, names...)
		framework.await(cloud.Create, names...)
	})

	It("is a budget for each limiter that the provider made, and a policy replaces them all", func() {
		p := (&provider{globalRate: ratelimiter.NewGlobal(1), clusterRate: ratelimiter.NewGlobal(1)}).start()
		namespaced := p.reconcile(sdkKind)
		cluster := p.reconcile(clusterKind)
		names := numbered("scoped", 40)
		namespaced.create(names...)
		Eventually(p.snapshot).Should(HaveField("Budgets", ConsistOf(
			HaveField("Waiting", BeNumerically(">", 0)), HaveField("Waiting", BeZero()))))
		cluster.create(names...)
		behind := And(HaveField("Limits.RateLimit.Count", int32(1)), HaveField("Waiting", BeNumerically(">", 0)))
		Eventually(p.snapshot).Should(HaveField("Budgets", ConsistOf(behind, behind)))

		p.limit("budget: {rateLimit: {count: 10000}}")
		Expect(p.snapshot().Budgets).To(ConsistOf(HaveField("Limits.RateLimit.Count", int32(10000))))
		namespaced.await(cloud.Create, names...)
		cluster.await(cloud.Create, names...)
	})

	It("may differ between the limiters", func() {
		p := (&provider{globalRate: ratelimiter.NewGlobal(3), clusterRate: ratelimiter.NewGlobal(7)}).start()
		p.setUp(sdkKind)
		p.setUp(clusterKind)
		Expect(p.snapshot().Budgets).To(ConsistOf(HaveField("Limits.RateLimit.Count", int32(3)), HaveField("Limits.RateLimit.Count", int32(7))))
	})
})

// shippedName is the provider's name in the shipped manifests.
const shippedName = "provider-example"

func shippedManifest(g Gomega) (runtimeConfig, rbac string) {
	manifest, err := os.ReadFile("../config/runtime.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	runtimeConfig, rbac, _ = strings.Cut(string(manifest), "\n---\n")
	return runtimeConfig, rbac
}

var _ = Describe("The shipped manifests", func() {
	It("let a provider's fixed service account enforce a quota for each ProviderConfig, over all kinds", func(ctx context.Context) {
		_, rbac := shippedManifest(Default)
		const user = "system:serviceaccount:crossplane-system:" + shippedName

		for _, args := range [][]string{
			{"create", "namespace", "crossplane-system"},
			{"apply", "-f", "-", "-f", "../config/account-quota.yaml"},
			// What Crossplane's RBAC manager would grant.
			{"create", "clusterrole", "things", "--verb=*", "--resource=*." + apis.GroupVersion.Group},
			{"create", "clusterrolebinding", "things", "--clusterrole=things", "--user=" + user},
		} {
			Expect(plane.Kubectl(ctx, rbac, args...)).Error().NotTo(HaveOccurred())
		}
		p := (&provider{user: user, identity: sluice.Options{Operator: shippedName, Namespace: "crossplane-system"}}).start()
		gate := p.holdCalls()
		kinds := []*things{p.reconcile(sdkKind), p.reconcile(frameworkKind)}
		p.awaitPolicy("provider-example-accounts", 1)

		for _, things := range kinds {
			things.createIn("red", numbered("red", 6)...)
			things.createIn("blue", numbered("blue", 6)...)
		}
		Eventually(p.cloud.InFlight).Should(Equal(10))
		Eventually(func() []string { return append(kinds[0].that(waits)(), kinds[1].that(waits)()...) }).Should(HaveLen(14))
		Expect(strings.Count(strings.Join(namesOf(p.cloud.Calls(cloud.Create)), " "), "red")).To(Equal(5))
		gate.open()
		for _, things := range kinds {
			Eventually(things.that(settled)).Should(HaveLen(12))
		}
		Expect(cloud.Peak(p.cloud.Calls(cloud.Create))).To(Equal(10))

		Eventually(func() ([]v1alpha1.ConcurrencyReport, error) {
			var reports v1alpha1.ConcurrencyReportList
			err := admin.List(ctx, &reports, client.InNamespace("crossplane-system"))
			return reports.Items, err
		}).Should(HaveLen(1))
	})
})
