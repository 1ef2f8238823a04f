package library

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/journal"
	"github.com/sluice/sluice/pkg/sluice"
)

var byAccount = sluice.WithTenant(func(object client.Object) string { return object.(*storagev1.Bucket).Spec.Account })

// ofTenant names a Bucket's tenant both in its label and in its spec.
func ofTenant(tenant string) func(*storagev1.Bucket) {
	return func(bucket *storagev1.Bucket) {
		bucket.Labels = map[string]string{"team": tenant}
		bucket.Spec.Account = tenant
	}
}

// withOneInformer gives the host the cluster-wide kind of cache, where other specs have one for each namespace.
func withOneInformer(s *setup) {
	s.manager.Cache = cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("metadata.namespace", s.name)}
}

var _ = Describe("Tenancy", func() {
	var work *gate
	BeforeEach(func() { work = &gate{} })

	// expectTurn lets one key run at a time, and finds tenant b's among the first three.
	expectTurn := func(h *host, waiting int) {
		GinkgoHelper()
		h.awaitWaiting(v1alpha1.WaitConcurrency, waiting)
		work.open()
		Eventually(work.starts.All).Should(HaveLen(waiting + 1))
		Expect(work.starts.All()[:3]).To(ContainElement("b-0"))
	}

	It("by namespace gives a latecomer the next turn, which without it comes last", func(ctx context.Context) {
		h := newHost(ctx)
		keys := h.run(work)
		keys.add(append(requests("a", 30), requests("b", 1)...)...)
		h.awaitWaiting(v1alpha1.WaitConcurrency, 30)
		work.open()
		Eventually(work.starts.All).Should(HaveLen(31))
		Expect(work.starts.All()[30]).To(Equal("b-0"))

		h = newHost(ctx)
		work = &gate{}
		h.run(work).add(append(requests("a", 30), requests("b", 1)...)...)
		Eventually(work.held).Should(Equal(1))
		h.enforce(ctx, "tenancy: {by: Namespace}")
		expectTurn(h, 30)
	})

	DescribeTable("reads tenants from the controller's own informer, with no request of its own",
		func(ctx context.Context, tenancy string, build func(*host) error) {
			var requests journal.Journal
			h := newHost(ctx, withOneInformer, intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
				if strings.Contains(request.URL.Path, "/buckets") {
					// One informer tries a streaming list, and may fall back on a list and a watch.
					query := request.URL.Query()
					requests.Add(fmt.Sprintf("%s watch=%t streaming=%t", request.URL.Path, query.Has("watch"), query.Has("sendInitialEvents")))
				}
				return server.RoundTrip(request)
			}))
			createBuckets(ctx, h.name, "a", 20, ofTenant("a"))
			createBuckets(ctx, h.name, "b", 1, ofTenant("b"))
			createBuckets(ctx, h.name, "c", 1, ofTenant("c"))
			h.write(ctx, "tenancy: "+tenancy)
			Expect(build(h)).To(Succeed())
			h.start()
			Eventually(work.held).Should(Equal(1))
			Expect(h.controller().Unsupported).To(BeEmpty())
			expectTurn(h, 21)
			Expect(work.starts.All()[:3]).To(ContainElement("c-0"))
			Expect(requests.All()).To(HaveEach(ContainSubstring("/buckets watch=")))
			for _, request := range requests.All() {
				Expect(requests.With(request)).To(HaveLen(1))
			}
		},
		Entry("by label", "{by: Label, label: team}", func(h *host) error { return h.builder().Complete(work) }),
		Entry("by the operator's function", "{by: Operator}", func(h *host) error { return h.builder(byAccount).Complete(work) }),
		Entry("by label, from a watch of metadata only", "{by: Label, label: team}", func(h *host) error {
			return sluice.NewControllerManagedBy(h).For(&storagev1.Bucket{}, builder.OnlyMetadata).Named(h.name).Complete(work)
		}),
		Entry("by label, with Govern", "{by: Label, label: team}", func(h *host) error {
			return withStockBuilder(h, controller.Options{}, &feed[reconcile.Request]{}, work)
		}),
	)

	It("holds up nothing while the cache is slow to sync, and then finds the tenants of the keys that came early", func(ctx context.Context) {
		synced := make(chan struct{})
		h := newHost(ctx, holdRequests("/buckets", synced))
		createBuckets(ctx, h.name, "a", 20, ofTenant("a"))
		createBuckets(ctx, h.name, "b", 1, ofTenant("b"))
		var keys feed[reconcile.Request]
		// No event of the watch passes, so each key is queued once, before its object can be read.
		never := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
		Expect(h.builder(byAccount).WithEventFilter(never).WatchesRawSource(&keys).Complete(work)).To(Succeed())
		h.start()
		keys.add()
		h.enforce(ctx, "tenancy: {by: Operator}")
		for _, key := range append(requests("a", 20), requests("b", 1)...) {
			key.Namespace = h.name
			keys.add(key)
		}
		h.enforce(ctx, "tenancy: {by: Operator}, paused: false")
		Expect(h.controller().Unsupported).To(BeEmpty())

		close(synced)
		expectTurn(h, 20)
	})

	DescribeTable("is unsupported where it cannot work, and the other settings hold", func(ctx context.Context, tenancy, fix string) {
		h := newHost(ctx)
		h.write(ctx, "maxConcurrentReconciles: 3, tenancy: "+tenancy)
		h.runWithoutWatches(work, 0)
		work.expectLimit(3)
		Expect(h.controller().Unsupported).To(HaveExactElements(And(
			HaveField("Setting", v1alpha1.SettingTenancy), HaveField("Message", ContainSubstring(fix)))))
	},
		Entry("by the operator, without its function", "{by: Operator}", "sluice.WithTenant"),
		Entry("by label, without a watch of the kind", "{by: Label, label: team}", "For or Watches"),
	)

	It("gives the default tenant to an object that is gone, or whose function panics", func(ctx context.Context) {
		h := newHost(ctx)
		createBuckets(ctx, h.name, "b", 3)
		h.write(ctx, "tenancy: {by: Operator}")
		work.open()
		h.run(work, sluice.WithTenant(func(client.Object) string { panic("on purpose") })).add(requests("gone", 1)...)
		Eventually(work.starts.All).Should(ContainElements("b-0", "b-1", "b-2", "gone-0"))
		Expect(h.logs.With("sluice.WithTenant panicked")).To(HaveLen(1))
	})
})

var _ = Describe("A budget over two controllers", func() {
	var h *host
	var work *gate

	start := func(ctx context.Context, settings string) {
		GinkgoHelper()
		h = newHost(ctx)
		work = &gate{}
		h.write(ctx, "maxConcurrentReconciles: 20, "+settings)
		var first, second feed[reconcile.Request]
		Expect(h.builder().WatchesRawSource(&first).Complete(work.endless())).To(Succeed())
		Expect(h.builder().Named("second").WatchesRawSource(&second).Complete(work.endless())).To(Succeed())
		h.start()
		for _, keys := range []*feed[reconcile.Request]{&first, &second} {
			keys.add(append(requests("a", 5), requests("b", 5)...)...)
		}
	}
	expectHeld := func(scope v1alpha1.BudgetScope, running int) {
		GinkgoHelper()
		Eventually(func(g Gomega) {
			g.Expect(h.snapshot().Budgets).To(HaveExactElements(And(HaveField("Policy", h.name), HaveField("Scope", scope),
				HaveField("Running", int32(running)), HaveField("Waiting", int32(20-running)))))
			g.Expect(h.controller().Load.Waiting).To(HaveExactElements(And(HaveField("Reason", v1alpha1.WaitBudget), HaveField("Budget", h.name))))
			series := fmt.Sprintf("sluice_budget_waiting_keys{budget=%s}", h.name)
			g.Expect(scrape(h.name)[series] + scrape("second")[series]).To(BeEquivalentTo(20 - running))
		}).Should(Succeed())
	}

	It("is one sum for the process, and is named as what holds keys back", func(ctx context.Context) {
		start(ctx, "budget: {scope: Process, maxConcurrentReconciles: 3}")
		work.expectLimit(3)
		expectHeld(v1alpha1.ScopeProcess, 3)
		h.enforce(ctx, "maxConcurrentReconciles: 20")
		work.expectLimit(20)
	})

	It("is one sum for each tenant", func(ctx context.Context) {
		start(ctx, "budget: {scope: Tenant, maxConcurrentReconciles: 3}")
		Eventually(work.held).Should(Equal(6))
		expectHeld(v1alpha1.ScopeTenant, 6)
		Expect(work.starts.With("a-")).To(HaveLen(3))
		work.expectLimit(6)
	})
})
