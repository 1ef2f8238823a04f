package library

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/pkg/sluice"
)

// enforceFor stores a policy for some of the host's Buckets, waits until it is in force, and returns its name.
func (h *host) enforceFor(ctx context.Context, suffix, objects, settings string) string {
	GinkgoHelper()
	name := h.name + "-" + suffix
	Expect(store(ctx, fmt.Sprintf(`{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s},
 spec: {target: {group: storage.example.com, kind: Bucket, operator: %s, objects: %s}, %s}}`, name, h.name, objects, settings))).To(Succeed())
	h.awaitPolicy(ctx, name)
	return name
}

func (h *host) awaitHeldBy(policy string, reason v1alpha1.WaitReason, count int32) {
	GinkgoHelper()
	Eventually(h.controller).Should(HaveField("Load.Waiting", ContainElement(v1alpha1.WaitingKeys{Reason: reason, Budget: policy, Count: count})))
}

var _ = Describe("A policy with objects", func() {
	var work *gate
	BeforeEach(func() { work = &gate{} })

	It("pauses one namespace of two, and what waited starts when it is deleted", func(ctx context.Context) {
		h := newHost(ctx)
		work.open()
		keys := h.run(work)
		freeze := h.enforceFor(ctx, "freeze", "{namespaces: [shop]}", "paused: true")
		keys.add(append(requests("shop", 3), requests("blog", 5)...)...)
		Eventually(work.starts.All).Should(And(HaveLen(5), HaveEach(HavePrefix("blog"))))
		h.awaitHeldBy(freeze, v1alpha1.WaitPaused, 3)
		h.awaitWaiting(v1alpha1.WaitPaused, 3)

		Expect(admin.Delete(ctx, policyNamed(freeze))).To(Succeed())
		Eventually(work.starts.All).Should(HaveLen(8))
	})

	It("lets a canary through a wider pause, and starts nothing as it grows into that pause", func(ctx context.Context) {
		h := newHost(ctx)
		work.open()
		keys := h.run(work)
		h.enforceFor(ctx, "freeze", "{namespaces: [shop]}", "paused: true")
		keys.add(requests("shop", 3)...)
		Expect(store(ctx, h.manifest(h.name+"-freeze", "paused: true"))).To(Succeed())
		h.awaitHeldBy("", v1alpha1.WaitPaused, 3)

		h.enforceFor(ctx, "canary", "{names: [shop-1]}", "paused: false")
		h.awaitHeldBy("", v1alpha1.WaitPaused, 2)
		Eventually(work.starts.All).Should(Equal([]string{"shop-1"}))
	})

	DescribeTable("follows a change of labels that the predicates ignore",
		func(ctx context.Context, edits ...func(*setup)) {
			h := newHost(ctx, edits...)
			work.open()
			keys := &feed[reconcile.Request]{}
			Expect(h.builder().WithEventFilter(predicate.GenerationChangedPredicate{}).WatchesRawSource(keys).Complete(work)).To(Succeed())
			h.start()
			freeze := h.enforceFor(ctx, "freeze", "{selector: {matchLabels: {team: a}}}", "paused: true")
			createBuckets(ctx, h.name, "a", 1, ofTenant("a"))
			createBuckets(ctx, h.name, "b", 1, ofTenant("b"))
			h.awaitHeldBy(freeze, v1alpha1.WaitPaused, 1)
			Eventually(work.starts.All).Should(Equal([]string{"b-0"}))

			patch(ctx, bucketNamed(h.name, "a-0"), `{"metadata": {"labels": {"team": "c"}}}`)
			Eventually(work.starts.All).Should(Equal([]string{"b-0", "a-0"}))

			By("labelling a key that already waits")
			h.enforce(ctx, "paused: true")
			keys.add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: h.name, Name: "b-0"}})
			h.awaitHeldBy("", v1alpha1.WaitPaused, 1)
			patch(ctx, bucketNamed(h.name, "b-0"), `{"metadata": {"labels": {"team": "a"}}}`)
			h.awaitHeldBy(freeze, v1alpha1.WaitPaused, 1)
		},
		Entry("with one informer", withOneInformer),
		Entry("with an informer for each namespace"),
	)

	It("caps its objects together, and follows a change of the number", func(ctx context.Context) {
		h, others := newHost(ctx), &gate{}
		keys := h.run(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			if request.Namespace == "web" {
				return others.Reconcile(ctx, request)
			}
			return work.endless()(ctx, request)
		}))
		h.enforce(ctx, "maxConcurrentReconciles: 10")
		batch := h.enforceFor(ctx, "batch", "{namespaces: [a, b]}", "maxConcurrentReconciles: 2")
		keys.add(append(append(requests("a", 4), requests("b", 4)...), requests("web", 5)...)...)
		work.expectLimit(2)
		Eventually(others.held).Should(Equal(5))
		h.awaitHeldBy(batch, v1alpha1.WaitBudget, 6)

		h.enforceFor(ctx, "batch", "{namespaces: [a, b]}", "maxConcurrentReconciles: 4")
		work.expectLimit(4)
	})

	It("caps the async calls and the rate of its objects", func(ctx context.Context) {
		h := newHost(ctx)
		keys := h.run(work.endlessCalls())
		h.enforceFor(ctx, "calls", "{namespaces: [a]}", "maxInFlightAsync: 3")
		keys.add(requests("a", 8)...)
		work.expectLimit(3)

		rate := h.enforceFor(ctx, "rate", "{namespaces: [b]}", "rateLimit: {count: 1, per: 24h}")
		keys.add(requests("b", 8)...)
		h.awaitHeldBy(rate, v1alpha1.WaitBudget, 7)
	})

	It("does nothing at all where labels cannot be read, and says so", func(ctx context.Context) {
		h, keys := newHost(ctx), &feed[reconcile.Request]{}
		work.open()
		Expect(sluice.NewControllerManagedBy(h).Governs(&storagev1.Bucket{}).Named(h.name).WatchesRawSource(keys).Complete(work)).To(Succeed())
		h.start()
		h.enforceFor(ctx, "all", "{selector: {matchExpressions: [{key: team, operator: DoesNotExist}]}}", "paused: true")
		freeze := h.enforceFor(ctx, "freeze", "{namespaces: [shop]}", "paused: true")
		Expect(h.controller().Unsupported).To(ConsistOf(HaveField("Setting", v1alpha1.SettingObjectSelector)))
		keys.add(append(requests("shop", 1), requests("blog", 1)...)...)
		h.awaitHeldBy(freeze, v1alpha1.WaitPaused, 1)
		Eventually(work.starts.All).Should(Equal([]string{"blog-0"}))
	})

	It("does nothing at all to keys of another type, and says so", func(ctx context.Context) {
		h, keys := newHost(ctx), &feed[string]{}
		work.open()
		Expect(sluice.TypedControllerManagedBy[string](h).Governs(&storagev1.Bucket{}).Named(h.name).WatchesRawSource(keys).
			Complete(reconcile.TypedFunc[string](func(ctx context.Context, key string) (reconcile.Result, error) {
				work.pass(ctx, key)
				return reconcile.Result{}, nil
			}))).To(Succeed())
		h.start()
		h.enforceFor(ctx, "all", "{selector: {matchExpressions: [{key: team, operator: DoesNotExist}]}}", "paused: true")
		Expect(h.controller().Unsupported).To(ConsistOf(HaveField("Setting", v1alpha1.SettingObjects)))
		keys.add("key")
		Eventually(work.starts.All).Should(HaveLen(1))
	})
})
