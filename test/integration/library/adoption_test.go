package library

import (
	"context"
	"reflect"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/pkg/sluice"
)

// assembly builds the host's controller in one of the ways that an operator may.
type assembly func(h *host, options controller.Options, keys *feed[reconcile.Request], r reconcile.Reconciler) error

func withBuilder(h *host, options controller.Options, keys *feed[reconcile.Request], r reconcile.Reconciler) error {
	return h.builder().WithOptions(options).WatchesRawSource(keys).Complete(r)
}

func ungoverned(h *host, options controller.Options, keys *feed[reconcile.Request], r reconcile.Reconciler) error {
	return builder.ControllerManagedBy(h).For(&storagev1.Bucket{}).Named(h.name).WithOptions(options).WatchesRawSource(keys).Complete(r)
}

func withStockBuilder(h *host, options controller.Options, keys *feed[reconcile.Request], r reconcile.Reconciler) error {
	options, r, err := sluice.Govern(h, &storagev1.Bucket{}, options, r)
	if err != nil {
		return err
	}
	return ungoverned(h, options, keys, r)
}

func withControllerNew(h *host, options controller.Options, keys *feed[reconcile.Request], r reconcile.Reconciler) error {
	options, r, err := sluice.Govern(h, &storagev1.Bucket{}, options, r)
	if err != nil {
		return err
	}
	options.Reconciler = r
	c, err := controller.New(h.name, h, options)
	if err != nil {
		return err
	}
	return c.Watch(keys)
}

var _ = Describe("A governed controller", func() {
	var work *gate
	var keys *feed[reconcile.Request]
	BeforeEach(func() {
		work = &gate{}
		keys = &feed[reconcile.Request]{}
	})

	DescribeTable("follows the code's value and then a policy", func(ctx context.Context, assemble assembly, options controller.Options, edit func(*setup)) {
		h := newHost(ctx, edit)
		Expect(assemble(h, options, keys, work.endless())).To(Succeed())
		h.start()
		keys.add(requests("a", 20)...)
		work.expectLimit(3)
		h.enforce(ctx, "maxConcurrentReconciles: 11")
		work.expectLimit(11)
		h.enforce(ctx, "maxConcurrentReconciles: 2")
		work.expectLimit(2)
		Expect(h.controller()).To(HaveField("Name", h.name))
	},
		Entry("from Govern and a stock builder", withStockBuilder, controller.Options{MaxConcurrentReconciles: 3}, func(*setup) {}),
		Entry("from Govern and controller.New, with the manager's value", withControllerNew, controller.Options{},
			func(s *setup) { s.manager.Controller.MaxConcurrentReconciles = 3 }),
		Entry("with the manager's value for its kind, and warmed up", withBuilder, controller.Options{EnableWarmup: ptr.To(true)},
			func(s *setup) {
				s.manager.Controller.GroupKindConcurrency = map[string]int{"Bucket.storage.example.com": 3}
			}),
	)

	It("can be added after the manager has started, even as its first", func(ctx context.Context) {
		h := newHost(ctx, func(s *setup) { s.skipSetup = true })
		h.start()
		Eventually(h.Elected()).Should(BeClosed())
		Expect(h.snapshot()).To(BeZero())
		GinkgoT().Setenv("SLUICE_OPERATOR", h.name)
		GinkgoT().Setenv("SLUICE_NAMESPACE", h.name)
		h.write(ctx, "maxConcurrentReconciles: 4")
		Expect(withBuilder(h, controller.Options{MaxConcurrentReconciles: 10}, keys, work.endless())).To(Succeed())
		keys.add(requests("a", 20)...)
		h.awaitPolicy(ctx, h.name)
		work.expectLimit(4)

		var later gate
		var laterKeys feed[reconcile.Request]
		Expect(withControllerNew(h, controller.Options{MaxConcurrentReconciles: 10}, &laterKeys, &later)).To(Succeed())
		laterKeys.add(requests("a", 20)...)
		Eventually(later.held).Should(Equal(4))
		Consistently(later.highest).Should(Equal(4))
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec.Controllers", HaveLen(2))))
	})

	It("may have keys of any type, for which tenancy and SpecChange are unsupported", func(ctx context.Context) {
		h := newHost(ctx)
		h.write(ctx, "maxConcurrentReconciles: 3, tenancy: {by: Namespace}, backoff: {interruptedBy: SpecChange}")
		var words feed[string]
		Expect(sluice.TypedControllerManagedBy[string](h).Governs(&storagev1.Bucket{}).WatchesRawSource(&words).
			Complete(reconcile.TypedFunc[string](func(ctx context.Context, word string) (reconcile.Result, error) {
				work.pass(ctx, word)
				return reconcile.Result{RequeueAfter: time.Millisecond}, nil
			}))).To(Succeed())
		h.start()
		words.add(strings.Fields("one two three four five six")...)
		work.expectLimit(3)
		Expect(h.controller().Name).To(Equal("bucket"))
		Expect(h.controller().Unsupported).To(And(
			ConsistOf(HaveField("Setting", v1alpha1.SettingTenancy), HaveField("Setting", v1alpha1.SettingInterruptedBy)),
			HaveEach(HaveField("Message", ContainSubstring("reconcile.Request"))),
		))
	})

	It("keeps the order of arrival with UsePriorityQueue false", func(ctx context.Context) {
		h := newHost(ctx, func(s *setup) { s.manager.Controller.UsePriorityQueue = ptr.To(false) })
		createBuckets(ctx, h.name, "old", 10)
		h.run(work)
		Eventually(work.held).Should(Equal(1))
		createBuckets(ctx, h.name, "new", 1)
		h.awaitWaiting(v1alpha1.WaitConcurrency, 10)
		h.enforce(ctx, "maxConcurrentReconciles: 10")
		Eventually(work.held).Should(Equal(10))
		Expect(work.starts.All()).NotTo(ContainElement("new-0"))
		work.open()
		Eventually(work.starts.All).Should(ContainElement("new-0"))
	})

	It("stays apart from one of the same name in another manager, and neither leaves anything behind", func(ctx context.Context) {
		names := []string{newNamespace(ctx), newNamespace(ctx)}
		before := goleak.IgnoreCurrent()
		var hosts [2]*host
		var gates [2]gate
		for i := range hosts {
			hosts[i] = newHostNamed(names[i])
			var keys feed[reconcile.Request]
			Expect(hosts[i].builder().Named("twin").WatchesRawSource(&keys).Complete(gates[i].endless())).To(Succeed())
			hosts[i].start()
			keys.add(requests("a", 40)...)
		}
		hosts[0].enforce(ctx, "maxConcurrentReconciles: 30")
		hosts[1].enforce(ctx, "maxConcurrentReconciles: 4")
		gates[0].expectLimit(30)
		gates[1].expectLimit(4)
		Expect(scrape("twin")).To(HaveKeyWithValue("controller_runtime_active_workers{}", 34.0))
		for _, h := range hosts {
			Eventually(ctx, h.reports).Should(HaveLen(1))
		}

		hosts[0].stop()
		gates[1].expectLimit(4)
		Expect(scrape("twin")).To(HaveKeyWithValue("controller_runtime_active_workers{}", 4.0))
		hosts[1].stop()
		for _, h := range hosts {
			Eventually(ctx, h.reports).Should(BeEmpty())
			Expect(h.snapshot()).To(BeZero())
			Expect(scrape(h.name)).To(BeEmpty())
		}
		Expect(scrape("twin")).NotTo(HaveKey(MatchRegexp("^sluice_|_workers|_depth|max_concurrent")))
		// Connections belong to client-go's cache of transports, and outlive any manager.
		Eventually(goleak.Find).WithArguments(before,
			goleak.IgnoreAnyFunction("golang.org/x/net/http2.(*ClientConn).readLoop"),
			goleak.IgnoreAnyFunction("github.com/onsi/gomega/internal.(*AsyncAssertion).match"),
		).Should(Succeed())
	})
})

var _ = Describe("The builder", func() {
	It("has every method of controller-runtime's, with the same arguments", func() {
		stock, ours := reflect.TypeFor[*builder.Builder](), reflect.TypeFor[*sluice.Builder]()
		Expect(stock.NumMethod()).To(BeNumerically(">", 10))
		for i := range stock.NumMethod() {
			wanted := stock.Method(i)
			method, found := ours.MethodByName(wanted.Name)
			Expect(found).To(BeTrue(), wanted.Name)
			Expect(method.Type.String()).To(Equal(strings.ReplaceAll(wanted.Type.String(), stock.String(), ours.String())))
		}
	})
})

var _ = Describe("Misuse", func() {
	var h *host
	BeforeEach(func(ctx context.Context) { h = newHost(ctx, func(s *setup) { s.skipSetup = true }) })

	DescribeTable("is an error that names the fix", func(misuse func() error, fix string) {
		Expect(misuse()).To(MatchError(ContainSubstring(fix)))
	},
		Entry("no kind", func() error { return sluice.NewControllerManagedBy(h).Named("x").Complete(idle) }, "call For, or Governs"),
		Entry("no kind for Govern", func() error {
			_, _, err := sluice.Govern(h, nil, controller.Options{}, idle)
			return err
		}, "pass an object of the kind"),
		Entry("a kind that cannot be told", func() error {
			return sluice.NewControllerManagedBy(h).For(&unstructured.Unstructured{}).Complete(idle)
		}, "set its apiVersion and kind"),
		Entry("no manager", func() error { return sluice.NewControllerManagedBy(nil).For(&appsv1.Deployment{}).Complete(idle) }, "non-nil Manager"),
		Entry("no reconciler", func() error { return h.builder().Complete(nil) }, "non-nil Reconciler"),
		Entry("a queue of its own", func() error {
			return h.builder().WithOptions(controller.Options{
				NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
					return workqueue.NewTypedRateLimitingQueue(limiter)
				},
			}).Complete(idle)
		}, "remove NewQueue"),
		Entry("a ceiling of 0", func() error { return h.builder(sluice.WithCeiling(0)).Complete(idle) }, "pass 1 or more"),
		Entry("a default of 0", func() error {
			return h.builder(sluice.WithDefaults(v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](0)})).Complete(idle)
		}, "write a number from 1 to 10000"),
		Entry("a namespace that cannot be one", func() error { return sluice.Setup(h, sluice.Options{Namespace: "A/b"}) }, "SLUICE_NAMESPACE"),
	)

	It("by a late Setup is an error that names the fix", func() {
		Expect(h.builder().Complete(idle)).To(Succeed())
		Expect(sluice.Setup(h, sluice.Options{})).To(MatchError(ContainSubstring("before the first governed controller")))
		h.start()
	})

	DescribeTable("of half of Govern stops the manager with the fix", func(useOptions bool, fix string) {
		options, r, err := sluice.Govern(h, &storagev1.Bucket{}, controller.Options{}, idle)
		Expect(err).NotTo(HaveOccurred())
		if useOptions {
			r = idle
		} else {
			options = controller.Options{}
		}
		var keys feed[reconcile.Request]
		Expect(ungoverned(h, options, &keys, r)).To(Succeed())
		h.start()
		keys.add(requests("a", 1)...)
		Expect(h.exit()).To(MatchError(ContainSubstring(fix)))
	},
		Entry("the options alone", true, "pass the reconciler that Govern returned"),
		Entry("the reconciler alone", false, "pass the options that Govern returned"),
	)
})
