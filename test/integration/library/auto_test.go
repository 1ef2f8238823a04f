package library

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

var _ = Describe("autoConcurrency", func() {
	var (
		h    *host
		work *gate
	)
	BeforeEach(func(ctx context.Context) {
		h = newHost(ctx)
		work = &gate{}
	})

	// turnOver lets all that is held go at each poll, as a service with no limit would, until so many have run at once.
	turnOver := func(peak int) {
		GinkgoHelper()
		Eventually(func() int {
			work.release()
			return work.highest()
		}).Should(BeNumerically(">=", peak))
	}
	expectShown := func(ctx context.Context, limit int) {
		GinkgoHelper()
		shown := HaveField("Load", And(HaveField("AutoConcurrency", int32(limit)), HaveField("AutoConcurrencyReason", Not(BeEmpty()))))
		Eventually(h.reports).WithContext(ctx).Should(ConsistOf(HaveField("Spec.Controllers", ConsistOf(shown))))
		Expect(scrape(h.name)).To(And(
			HaveKeyWithValue("sluice_limit{limit=max_concurrent_reconciles}", float64(limit)),
			HaveKeyWithValue("controller_runtime_max_concurrent_reconciles{}", float64(limit))))
	}

	It("starts from the limit in force, rises to its max, and gives way to the code again", func(ctx context.Context) {
		var keys feed[reconcile.Request]
		Expect(h.builder().WithOptions(controller.Options{MaxConcurrentReconciles: 2}).WatchesRawSource(&keys).Complete(work.endless())).To(Succeed())
		h.start()
		h.enforce(ctx, "maxConcurrentReconciles: 5")
		keys.add(requests("a", 200)...)
		Eventually(work.held).Should(Equal(5))

		h.enforce(ctx, "autoConcurrency: {max: 24}")
		expectShown(ctx, 5)
		turnOver(24)
		Expect(work.highest()).To(Equal(24))

		h.enforce(ctx, "autoConcurrency: {min: 3, max: 3}")
		work.expectLimit(3)
		expectShown(ctx, 3)

		h.lift(ctx)
		work.expectLimit(2)
		Expect(h.controller().Load).To(And(HaveField("AutoConcurrency", BeZero()), HaveField("AutoConcurrencyReason", BeEmpty())))
	})

	It("never passes the code's ceiling, even with its min", func(ctx context.Context) {
		keys := h.run(work.endless(), sluice.WithCeiling(6))
		h.enforce(ctx, "autoConcurrency: {min: 10, max: 64}")
		keys.add(requests("a", 200)...)
		for range 5 {
			work.expectLimit(6)
		}
		expectShown(ctx, 6)
	})

	It("can be the code's default, which a policy's fixed limit beats", func(ctx context.Context) {
		keys := h.run(work.endless(), sluice.WithDefaults(v1alpha1.Limits{AutoConcurrency: &v1alpha1.AutoConcurrency{Max: 12}}))
		keys.add(requests("a", 200)...)
		turnOver(12)
		h.enforce(ctx, "maxConcurrentReconciles: 2")
		for range 5 {
			work.expectLimit(2)
		}
	})
})
