package provider_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

// recipe returns the settings that match --max-reconcile-rate in a provider with two scopes.
func recipe(rate int) string {
	return fmt.Sprintf("{budget: {rateLimit: {count: %d, burst: %d}}, maxConcurrentReconciles: %d, apiRateLimit: {count: %d, burst: %d}}",
		2*rate, 20*rate, rate, 5*rate, 10*rate)
}

var _ = Describe("The recipe for a slow provider", func() {
	var manifest []byte
	BeforeEach(func() {
		var err error
		manifest, err = os.ReadFile("../config/faster.yaml")
		Expect(err).NotTo(HaveOccurred())
	})

	It("is the one that the benchmark measures", func() {
		var shipped v1alpha1.ConcurrencyPolicy
		Expect(yaml.UnmarshalStrict(manifest, &shipped)).To(Succeed())
		measured := v1alpha1.ConcurrencyPolicySpec{Target: shipped.Spec.Target}
		Expect(yaml.UnmarshalStrict([]byte(recipe(50)), &measured)).To(Succeed())
		Expect(shipped.Spec).To(Equal(measured))
	})

	It("takes the place of the client's own QPS, also for the record of a call", func() {
		p := (&provider{newManager: true, starved: true}).start()
		things := p.reconcile(sdkKind)
		p.limit(recipe(50))
		names := numbered("thing", 12)
		things.create(names...)
		things.await(cloud.Create, names...)
	})

	It("raises the rate, the workers and the API rate of a provider that is behind", func(ctx context.Context) {
		p := (&provider{newManager: true, reconcileRate: 1}).start()
		namespaced := p.reconcile(sdkKind)
		cluster := p.reconcile(clusterKind)
		names := numbered("slow", 30)
		namespaced.create(names...)
		cluster.create(names...)
		Eventually(p.keysWaiting(v1alpha1.WaitBudget)).Should(BeNumerically(">", 0))

		Expect(plane.Apply(ctx, strings.ReplaceAll(string(manifest), shippedName, p.namespace))).Error().NotTo(HaveOccurred())
		p.awaitPolicy(p.namespace+"-faster", 1)
		Expect(p.snapshot()).To(And(
			HaveField("Budgets", ConsistOf(HaveField("Limits.RateLimit.Count", int32(100)))),
			HaveField("Ungoverned", BeEmpty()),
			HaveField("Controllers", HaveLen(2)),
			HaveField("Controllers", HaveEach(And(
				HaveField("Limits.MaxConcurrentReconciles", HaveValue(Equal(int32(50)))),
				HaveField("Limits.APIRateLimit.Count", int32(250)),
				HaveField("Unsupported", BeEmpty()))))))
		namespaced.await(cloud.Create, names...)
		cluster.await(cloud.Create, names...)
	})
})
