package library

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// slowToStop needs no lease, so the manager waits for it before it cancels any reconcile.
type slowToStop struct{ gate }

func (*slowToStop) NeedLeaderElection() bool { return false }

func (s *slowToStop) Start(ctx context.Context) error {
	<-ctx.Done()
	s.pass(context.WithoutCancel(ctx), "stop")
	return nil
}

// expectStockOrderOfStop has four reconciles run while the manager stops. A policy, if any, must allow four.
func expectStockOrderOfStop(h *host, assemble assembly, options controller.Options) {
	GinkgoHelper()
	var work gate
	var slow slowToStop
	var keys feed[reconcile.Request]
	defer slow.open()
	Expect(h.Add(&slow)).To(Succeed())
	Expect(assemble(h, options, &keys, &work)).To(Succeed())
	h.start()
	keys.add(requests("a", 4)...)
	Eventually(work.held).Should(Equal(4))

	h.cancel()
	Eventually(slow.held).Should(Equal(1))
	if ptr.Deref(options.EnableWarmup, false) {
		Eventually((*keys.queue.Load()).ShuttingDown).Should(BeTrue())
	}
	Consistently(work.held).Should(Equal(4))
	slow.open()
	Expect(h.exit()).To(Succeed())
	Expect(work.held()).To(BeZero())
}

var _ = DescribeTable("With EnableWarmup, reconciles are cancelled only when the manager stops its controllers",
	func(ctx context.Context, assemble assembly, options controller.Options) {
		h := newHost(ctx)
		h.write(ctx, "maxConcurrentReconciles: 4")
		options.EnableWarmup = ptr.To(true)
		expectStockOrderOfStop(h, assemble, options)
	},
	Entry("with the builder", withBuilder, controller.Options{}),
	Entry("with Govern and a timeout", withControllerNew, controller.Options{ReconciliationTimeout: time.Hour}),
)
