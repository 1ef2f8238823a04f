package stock

import (
	"context"
	"slices"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/testrig/journal"
)

// holder is a reconciler that runs until it is cancelled or released.
type holder struct {
	starts  journal.Journal
	running atomic.Int32
	// released may be nil.
	released chan struct{}
}

func (h *holder) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	h.starts.Add(request.Name)
	h.running.Add(1)
	defer h.running.Add(-1)
	select {
	case <-ctx.Done():
	case <-h.released:
	}
	return reconcile.Result{}, nil
}

// settled returns how many reconciles run, once at least so many do and no more have come for a while.
func (h *holder) settled(least int) int {
	GinkgoHelper()
	Eventually(h.running.Load).Should(BeNumerically(">=", least))
	running := h.running.Load()
	Consistently(h.running.Load).Should(Equal(running))
	return int(running)
}

// addController returns the way to give a new controller its keys.
func (o *operator) addController(options controller.Options, r reconcile.Reconciler) *feed {
	GinkgoHelper()
	keys := &feed{}
	Expect(builder.ControllerManagedBy(o).Named(o.name).For(&corev1.ConfigMap{}).WatchesRawSource(keys).WithOptions(options).Complete(r)).To(Succeed())
	return keys
}

// slowToStop needs no lease, so the manager waits for it before it cancels any reconcile.
type slowToStop struct{ stopping, released chan struct{} }

func (slowToStop) NeedLeaderElection() bool { return false }

func (s slowToStop) Start(ctx context.Context) error {
	<-ctx.Done()
	close(s.stopping)
	<-s.released
	return nil
}

var _ = DescribeTable("The number of workers is stock", func(ctx context.Context, options controller.Options, configure func(*manager.Options)) {
	Expect(sameOnBoth(ctx, func(o *operator) int {
		configure(&o.options)
		o.build()
		work := &holder{released: make(chan struct{})}
		keys := o.addController(options, work)
		o.start()
		defer o.stop()
		keys.add("a", "b", "c", "d", "e")
		Eventually(o.stockLogs).Should(ContainElement(ContainSubstring(`"worker count"=3`)))
		workers := work.settled(3)
		close(work.released)
		Eventually(work.starts.All).Should(HaveLen(5))
		return workers
	})).To(Equal(3))
},
	Entry("from the controller's options", controller.Options{MaxConcurrentReconciles: 3}, func(*manager.Options) {}),
	Entry("from the manager's", controller.Options{}, func(o *manager.Options) { o.Controller.MaxConcurrentReconciles = 3 }),
	Entry("from GroupKindConcurrency", controller.Options{}, func(o *manager.Options) {
		o.Controller.GroupKindConcurrency = map[string]int{"ConfigMap": 3}
	}),
)

var _ = Describe("A standby", func() {
	// standbyView is what runs before and after the standby gets the lease.
	type standbyView struct {
		Before, After []string
		ColdStarted   bool
	}

	It("runs what needs no lease, and starts only the sources of a controller with EnableWarmup", func(ctx context.Context) {
		Expect(sameOnBoth(ctx, func(o *operator) (view standbyView) {
			o.electLeader()
			leader := &operator{config: o.config, options: o.options}
			leader.build()
			leader.start()
			Eventually(leader.Elected()).Should(BeClosed())

			o.build()
			var work holder
			cold := o.addController(controller.Options{}, &work)
			warm := o.addController(controller.Options{EnableWarmup: ptr.To(true)}, &work)
			always := o.addController(controller.Options{NeedLeaderElection: ptr.To(false)}, &work)
			o.start()
			defer o.stop()
			warm.add("warm")
			always.add("always")
			work.settled(1)
			view.Before = work.starts.All()
			view.ColdStarted = cold.started()

			leader.stop()
			cold.add("cold")
			work.settled(3)
			view.After = slices.Sorted(slices.Values(work.starts.All()))
			return view
		})).To(Equal(standbyView{Before: []string{"always"}, After: []string{"always", "cold", "warm"}}))
	})
})

var _ = DescribeTable("Reconciles are cancelled after the runnables that need no lease have stopped", func(ctx context.Context, warmup bool) {
	Expect(sameOnBoth(ctx, func(o *operator) (running []int) {
		o.build()
		slow := slowToStop{stopping: make(chan struct{}), released: make(chan struct{})}
		Expect(o.Add(slow)).To(Succeed())
		var work holder
		keys := o.addController(controller.Options{MaxConcurrentReconciles: 4, EnableWarmup: &warmup}, &work)
		o.start()
		keys.add("a", "b", "c", "d")
		work.settled(4)

		o.cancel()
		Eventually(slow.stopping).Should(BeClosed())
		if warmup {
			Eventually(keys.await().ShuttingDown).Should(BeTrue())
		}
		running = append(running, work.settled(0))
		close(slow.released)
		o.stop()
		return append(running, int(work.running.Load()))
	})).To(Equal([]int{4, 0}))
},
	Entry("without warm-up", false),
	Entry("with warm-up", true),
)
