package library

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

var _ = It("WithNamedBudget gives each name a budget, and a policy replaces them all with one", func(ctx context.Context) {
	h, work := newHost(ctx), &gate{}
	feeds := make([]feed[reconcile.Request], 3)
	for i, budget := range []sluice.Option{
		sluice.WithNamedBudget("small", v1alpha1.Budget{MaxConcurrentReconciles: ptr.To[int32](2)}),
		sluice.WithNamedBudget("small", v1alpha1.Budget{MaxConcurrentReconciles: ptr.To[int32](2)}),
		sluice.WithNamedBudget("large", v1alpha1.Budget{MaxConcurrentReconciles: ptr.To[int32](3)}),
	} {
		Expect(h.builder(budget).Named(fmt.Sprint("c", i)).WithOptions(controller.Options{MaxConcurrentReconciles: 10}).
			WatchesRawSource(&feeds[i]).Complete(work.endless())).To(Succeed())
	}
	h.start()
	for i := range feeds {
		feeds[i].add(requests(fmt.Sprint("n", i), 20)...)
	}
	work.expectLimit(5)
	Expect(h.snapshot().Budgets).To(HaveLen(2))

	Expect(store(ctx, fmt.Sprintf(`{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s},
		spec: {target: {group: "*", kind: "*", operator: %[1]s}, budget: {maxConcurrentReconciles: 7}}}`, h.name))).To(Succeed())
	h.awaitPolicy(ctx, h.name)
	work.expectLimit(7)
	h.lift(ctx)
	// One group may start work while the other is still over its own budget.
	Eventually(func() int {
		held := work.held()
		work.release()
		return held
	}).Should(Equal(5))
	work.expectLimit(5)
})
