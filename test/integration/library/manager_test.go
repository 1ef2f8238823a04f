package library

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/pkg/sluice"
)

// oneLine makes the host with sluice.NewManager.
func oneLine(opts ...sluice.Option) func(*setup) {
	return func(s *setup) {
		s.newManager = func(config *rest.Config, options manager.Options) (manager.Manager, error) {
			return sluice.NewManager(config, options, opts...)
		}
	}
}

// stockBuilder starts a controller that has the host's name, and knows nothing of Sluice.
func (h *host) stockBuilder() *builder.Builder { return builder.ControllerManagedBy(h).Named(h.name) }

func bucketSource(from cluster.Cluster) source.Source {
	return source.Kind(from.GetCache(), &storagev1.Bucket{}, &handler.TypedEnqueueRequestForObject[*storagev1.Bucket]{})
}

// embedding wraps a controller as cert-controller does.
type embedding struct{ controller.Controller }

func (embedding) NeedLeaderElection() bool { return false }

// wrappingManager wraps each controller that is added to it, as some Crossplane providers do.
type wrappingManager struct{ manager.Manager }

func (m wrappingManager) Add(runnable manager.Runnable) error {
	if c, ok := runnable.(controller.Controller); ok {
		runnable = embedding{c}
	}
	return m.Manager.Add(runnable)
}

var _ = Describe("Under NewManager", func() {
	var work *gate
	var keys *feed[reconcile.Request]
	BeforeEach(func() {
		work = &gate{}
		keys = &feed[reconcile.Request]{}
	})

	startFirst := func(h *host) {
		h.start()
		Eventually(h.Elected()).Should(BeClosed())
	}

	DescribeTable("a policy resizes a stock controller, and tenancy, SpecChange and apiRateLimit work", func(ctx context.Context, add func(*host, reconcile.Reconciler) error) {
		h := newHost(ctx, oneLine())
		var tries, written atomic.Int32
		Expect(add(h, reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			switch request.Name {
			case "failing-0":
				tries.Add(1)
				return reconcile.Result{}, errRefused
			case "writing-0", "writing-1":
				return writer(h, &written)(ctx, request)
			default:
				return work.endless()(ctx, request)
			}
		}))).To(Succeed())
		if h.cancel == nil {
			h.start()
		}

		const backoff = "backoff: {baseDelay: 1h, maxDelay: 1h, interruptedBy: SpecChange}, "
		h.enforce(ctx, backoff+"apiRateLimit: {count: 1, per: 1h}")
		Expect(h.snapshot().Controllers).To(HaveExactElements(And(HaveField("Name", h.name), HaveField("Kind", "Bucket"))))
		createBuckets(ctx, h.name, "failing", 1)
		h.awaitWaiting(v1alpha1.WaitBackoff, 1)
		patch(ctx, bucketNamed(h.name, "failing-0"), `{"metadata": {"labels": {"edited": "yes"}}}`)
		h.awaitWaiting(v1alpha1.WaitSpecChange, 1)
		Expect(tries.Load()).To(BeEquivalentTo(1))
		patch(ctx, bucketNamed(h.name, "failing-0"), `{"spec": {"quotaGiB": 77}}`)
		Eventually(tries.Load).Should(BeEquivalentTo(2))

		createBuckets(ctx, h.name, "writing", 2)
		h.awaitWaiting(v1alpha1.WaitAPIRateLimit, 1)
		Eventually(written.Load).Should(BeEquivalentTo(1))

		h.enforce(ctx, backoff+"maxConcurrentReconciles: 10, "+byTeam+", budget: {scope: Tenant, maxConcurrentReconciles: 2}")
		Eventually(written.Load).Should(BeEquivalentTo(2))
		createBuckets(ctx, h.name, "a", 5, ofTenant("a"))
		createBuckets(ctx, h.name, "b", 5, ofTenant("b"))
		work.expectLimit(4)
		Expect(h.unsupported()).To(BeEmpty())
		h.enforce(ctx, backoff+"maxConcurrentReconciles: 7")
		work.expectLimit(7)
		h.lift(ctx)
		work.expectLimit(1)
	},
		Entry("from a builder with For", func(h *host, r reconcile.Reconciler) error {
			return h.stockBuilder().Watches(&corev1.Secret{}, handler.Funcs{}).Owns(&corev1.ConfigMap{}).For(&storagev1.Bucket{}).Complete(r)
		}),
		Entry("from a builder with only Watches", func(h *host, r reconcile.Reconciler) error {
			return h.stockBuilder().Watches(&storagev1.Bucket{}, &handler.EnqueueRequestForObject{}).Watches(&corev1.Secret{}, handler.Funcs{}).Complete(r)
		}),
		Entry("from controller.New, with a typed watch after another source", func(h *host, r reconcile.Reconciler) error {
			c, err := controller.New(h.name, h, controller.Options{Reconciler: r})
			return errors.Join(err, c.Watch(keys), c.Watch(bucketSource(h)))
		}),
		Entry("with an unstructured watch", func(h *host, r reconcile.Reconciler) error {
			bucket := &unstructured.Unstructured{}
			bucket.SetGroupVersionKind(storagev1.GroupVersion.WithKind("Bucket"))
			return h.stockBuilder().For(bucket).Complete(r)
		}),
		Entry("with a watch of metadata only", func(h *host, r reconcile.Reconciler) error {
			return h.stockBuilder().For(&storagev1.Bucket{}, builder.OnlyMetadata).Complete(r)
		}),
		Entry("with a watch through another cluster's cache", func(h *host, r reconcile.Reconciler) error {
			other, err := cluster.New(plane.Config, func(options *cluster.Options) {
				options.Scheme = hostScheme
				options.Cache.DefaultNamespaces = map[string]cache.Config{h.name: {}}
			})
			Expect(err).NotTo(HaveOccurred())
			return errors.Join(h.Add(other), h.stockBuilder().WatchesRawSource(bucketSource(other)).Complete(r))
		}),
		Entry("inside a struct that embeds it", func(h *host, r reconcile.Reconciler) error {
			c, err := controller.NewUnmanaged(h.name, controller.Options{Reconciler: r})
			return errors.Join(err, c.Watch(bucketSource(h)), h.Add(&embedding{c}))
		}),
		Entry("added after the start", func(h *host, r reconcile.Reconciler) error {
			startFirst(h)
			return h.stockBuilder().For(&storagev1.Bucket{}).Owns(&corev1.ConfigMap{}).Complete(r)
		}),
		Entry("given its watch while it runs", func(h *host, r reconcile.Reconciler) error {
			startFirst(h)
			c, err := controller.New(h.name, h, controller.Options{Reconciler: r})
			Expect(errors.Join(err, c.Watch(keys))).To(Succeed())
			Eventually(h.logs.With).WithArguments("Starting workers").Should(HaveLen(1))
			return c.Watch(bucketSource(h))
		}),
	)

	It("a controller that is added after the start is under its kind's policy from its first key", func(ctx context.Context) {
		const count = 20
		h := newHost(ctx, oneLine())
		createBuckets(ctx, h.name, "a", 1)
		h.write(ctx, "paused: true")
		startFirst(h)
		for i := range count {
			c, err := controller.New(fmt.Sprint(h.name, "-", i), h, controller.Options{Reconciler: work})
			Expect(err).NotTo(HaveOccurred())
			if i%2 == 0 {
				// The others race their start.
				Eventually(h.logs.With).WithArguments("Starting workers").Should(ContainElement(ContainSubstring(`"%s-%d"`, h.name, i)))
			}
			Expect(errors.Join(c.Watch(bucketSource(h)), c.Watch(source.Kind[client.Object](h.GetCache(), &corev1.Secret{}, handler.Funcs{})))).To(Succeed())
		}
		Eventually(h.snapshot).Should(HaveField("Controllers", And(HaveLen(count), HaveEach(And(HaveField("Kind", "Bucket"),
			HaveField("Load.Waiting", ConsistOf(v1alpha1.WaitingKeys{Reason: v1alpha1.WaitPaused, Count: 1})))))))
		Expect(work.starts.All()).To(BeEmpty())
	})

	It("a pause holds in a controller that is named after the kind that it watches last, and the report tells of one without a kind", func(ctx context.Context) {
		h := newHost(ctx, oneLine())
		createBuckets(ctx, h.name, "a", 5, ofTenant("a"))
		createBuckets(ctx, h.name, "b", 1, ofTenant("b"))
		Expect(store(ctx, fmt.Sprintf(`{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s}, spec: {paused: true,
 target: {group: storage.example.com, kind: Bucket, operator: %[1]s, objects: {selector: {matchLabels: {team: a}}}}}}`, h.name))).To(Succeed())
		itself := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(object)}}
		})
		work.open()
		for name, r := range map[string]reconcile.Reconciler{"bucket": work, "summary": idle} {
			Expect(h.stockBuilder().Named(name).Watches(&corev1.Secret{}, itself).Watches(&storagev1.Bucket{}, itself).Complete(r)).To(Succeed())
		}
		h.start()
		h.awaitHeldBy(h.name, v1alpha1.WaitPaused, 5)
		Eventually(work.starts.All).Should(ConsistOf("b-0"))
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec.Controllers", HaveExactElements(
			And(HaveField("Kind", "Bucket"), HaveField("WatchedKinds", BeEmpty())),
			And(HaveField("Kind", ""), HaveField("WatchedKinds", HaveExactElements(HaveField("Kind", "Secret"), HaveField("Kind", "Bucket")))),
		))))
	})

	It("a controller that watches no kind is matched only by a target of every group and kind", func(ctx context.Context) {
		h := newHost(ctx, oneLine())
		write := func(name, target, settings string) {
			Expect(store(ctx, fmt.Sprintf(`{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s},
 spec: {target: {%s, operator: %s}, %s}}`, name, target, h.name, settings))).To(Succeed())
		}
		write(h.name+"-core", `kind: "*"`, "paused: true")
		write(h.name, `group: "*", kind: "*"`, "maxConcurrentReconciles: 5, "+byTeam)
		Expect(h.stockBuilder().WithOptions(controller.Options{MaxConcurrentReconciles: 2}).WatchesRawSource(keys).Complete(work.endless())).To(Succeed())
		h.start()
		keys.add(requests("a", 10)...)
		work.expectLimit(5)
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec.Controllers", HaveExactElements(And(
			HaveField("Kind", ""), HaveField("Unsupported", HaveExactElements(HaveField("Setting", v1alpha1.SettingTenancy))))))))
	})

	It("a standby lists its controllers with their kinds", func(ctx context.Context) {
		leader := newHost(ctx, leaderElection)
		startFirst(leader)
		h := newHostNamed(leader.name, leaderElection, oneLine())
		Expect(h.stockBuilder().For(&storagev1.Bucket{}).Complete(idle)).To(Succeed())
		h.start()
		h.enforce(ctx, "maxConcurrentReconciles: 5")
		Expect(h.snapshot()).To(And(HaveField("Role", v1alpha1.RoleStandby), HaveField("Controllers", HaveExactElements(HaveField("Kind", "Bucket")))))
	})

	It("options reach every controller, and those of ForController win for one", func(ctx context.Context) {
		h := newHost(ctx, oneLine(
			sluice.ForController("safe", sluice.WithCeiling(6)), sluice.WithCeiling(2), sluice.ForController("misspelt", sluice.WithCeiling(1)),
			sluice.ForController("second-watch", sluice.WithKind(&storagev1.Bucket{})), sluice.ForController("no-watch", sluice.WithKind(&storagev1.Bucket{})),
		))
		h.write(ctx, "maxConcurrentReconciles: 10, backoff: {interruptedBy: SpecChange}")
		Expect(errors.Join(
			h.stockBuilder().Named("safe").For(&storagev1.Bucket{}).WatchesRawSource(keys).Complete(work.endless()),
			h.stockBuilder().Named("second-watch").For(&corev1.Secret{}).Watches(&storagev1.Bucket{}, handler.Funcs{}, builder.OnlyMetadata).Complete(idle),
			h.stockBuilder().Named("no-watch").WatchesRawSource(&feed[reconcile.Request]{}).Complete(idle),
		)).To(Succeed())
		h.start()
		keys.add(requests("a", 10)...)
		work.expectLimit(6)
		// The controller without a watch reads the informer of the first, once that has synced.
		Eventually(h.snapshot).Should(HaveField("Controllers", And(
			HaveExactElements(HaveField("Ceiling", int32(2)), HaveField("Ceiling", int32(6)), HaveField("Ceiling", int32(2))),
			HaveEach(And(HaveField("Kind", "Bucket"), HaveField("Unsupported", BeEmpty()))))))
		Expect(h.logs.With("sluice.ForController")).To(HaveExactElements(ContainSubstring(`"names"=["misspelt"]`)))
	})

	DescribeTable("a controller that is governed already keeps its own options, and is governed once", func(ctx context.Context, assemble assembly) {
		h := newHost(ctx, oneLine(sluice.WithCeiling(1)))
		h.Manager = wrappingManager{h.Manager}
		h.write(ctx, "maxConcurrentReconciles: 4, apiRateLimit: {count: 10}")
		Expect(assemble(h, controller.Options{}, keys, work.endless())).To(Succeed())
		Expect(sluice.TypedControllerManagedBy[string](h).Governs(&storagev1.Bucket{}).Named("typed").WatchesRawSource(&feed[string]{}).
			Complete(reconcile.TypedFunc[string](nil))).To(Succeed())
		h.start()
		keys.add(requests("a", 10)...)
		work.expectLimit(4)
		Expect(h.snapshot().Controllers).To(And(HaveLen(2), HaveEach(HaveField("Unsupported", BeEmpty()))))
		Expect(h.logs.With("cannot be governed")).To(BeEmpty())
	},
		Entry("by the builder", withBuilder),
		Entry("by Govern", withControllerNew),
	)

	It("async calls are capped", func(ctx context.Context) {
		h := newHost(ctx, oneLine())
		h.write(ctx, "maxInFlightAsync: 3")
		Expect(ungoverned(h, controller.Options{}, keys, work.endlessCalls())).To(Succeed())
		h.start()
		DeferCleanup(work.open)
		keys.add(requests("a", 10)...)
		work.expectLimit(3)
	})

	DescribeTable("misuse is an error that names the fix", func(ctx context.Context, misuse func(*host) error, fix string) {
		Expect(misuse(newHost(ctx, func(s *setup) { s.skipSetup = true }))).To(MatchError(ContainSubstring(fix)))
	},
		Entry("a bad option", newManagerWith(sluice.WithCeiling(0)), "pass 1 or more"),
		Entry("a bad option for one controller", newManagerWith(sluice.ForController("x", sluice.WithKind(nil))), `ForController("x"): sluice.WithKind: got nil`),
		Entry("ForController without a name", newManagerWith(sluice.ForController("")), "pass the controller's"),
		Entry("ForController in another", newManagerWith(sluice.ForController("x", sluice.ForController("y"))), "pass each to NewManager"),
		Entry("a kind that cannot be told", newManagerWith(sluice.WithKind(&unstructured.Unstructured{})), "set its apiVersion and kind"),
		Entry("ForController for the builder", func(h *host) error { return h.builder(sluice.ForController("x")).Complete(idle) }, "only for NewManager"),
		Entry("WithKind for the builder", func(h *host) error { return h.builder(sluice.WithKind(&corev1.Pod{})).Complete(idle) }, "Governs"),
	)
})

func newManagerWith(option sluice.Option) func(*host) error {
	return func(h *host) error {
		mgr, err := sluice.NewManager(plane.Config, manager.Options{Controller: h.GetControllerOptions()}, option)
		if err != nil {
			return err
		}
		return builder.ControllerManagedBy(mgr).For(&corev1.Pod{}).Complete(idle)
	}
}
