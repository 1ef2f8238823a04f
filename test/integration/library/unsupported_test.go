package library

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/journal"
	"github.com/sluice/sluice/pkg/sluice"
)

const (
	byTeam       = "tenancy: {by: Label, label: team}"
	onePerTenant = "budget: {scope: Tenant, maxConcurrentReconciles: 1}"
)

func (h *host) unsupported() (settings []v1alpha1.Setting) {
	for _, unsupported := range h.controller().Unsupported {
		settings = append(settings, unsupported.Setting)
	}
	return settings
}

// noteBucketRequests records each request for Buckets that the host makes.
func noteBucketRequests(requests *journal.Journal) func(*setup) {
	return intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
		if strings.Contains(request.URL.Path, "/buckets") {
			requests.Add(request.URL.String())
		}
		return server.RoundTrip(request)
	})
}

var _ = Describe("A setting that cannot work", func() {
	var work *gate
	var keys *feed[reconcile.Request]
	BeforeEach(func() {
		work = &gate{}
		keys = &feed[reconcile.Request]{}
	})

	DescribeTable("starts no informer for a kind that was only named to Govern", func(ctx context.Context, edit func(context.Context) func(*setup)) {
		var bucketRequests journal.Journal
		h := newHost(ctx, edit(ctx), noteBucketRequests(&bucketRequests))
		h.grantDocumentedRules(ctx)
		h.write(ctx, "maxConcurrentReconciles: 3, backoff: {interruptedBy: SpecChange}, "+byTeam)
		Expect(withControllerNew(h, controller.Options{}, keys, work.endless())).To(Succeed())
		h.start()
		keys.add(requests("a", 10)...)
		h.awaitPolicy(ctx, h.name)
		work.expectLimit(3)
		Eventually(h.unsupported).Should(ConsistOf(v1alpha1.SettingTenancy, v1alpha1.SettingInterruptedBy))
		Expect(bucketRequests.All()).To(BeEmpty())
		// Every other controller of the manager waits for this as it starts.
		Expect(h.GetCache().WaitForCacheSync(ctx)).To(BeTrue())
	},
		Entry("if the operator may not list it", asServiceAccount),
		Entry("if it may", func(context.Context) func(*setup) { return withOneInformer }),
	)

	It("starts to work once the operator watches the kind", func(ctx context.Context) {
		h := newHost(ctx)
		createBuckets(ctx, h.name, "a", 4, ofTenant("a"))
		createBuckets(ctx, h.name, "b", 4, ofTenant("b"))
		h.write(ctx, "maxConcurrentReconciles: 8, "+byTeam+", "+onePerTenant)
		options, r, err := sluice.Govern(h, &storagev1.Bucket{}, controller.Options{}, work.endless())
		Expect(err).NotTo(HaveOccurred())
		options.Reconciler = r
		c, err := controller.New(h.name, h, options)
		Expect(err).NotTo(HaveOccurred())
		h.start()
		Eventually(h.unsupported).Should(ConsistOf(v1alpha1.SettingTenancy, v1alpha1.SettingBudget))

		Expect(c.Watch(source.Kind(h.GetCache(), &storagev1.Bucket{}, &handler.TypedEnqueueRequestForObject[*storagev1.Bucket]{}))).To(Succeed())
		Eventually(h.unsupported).Should(BeEmpty())
		Eventually(func() int {
			work.release()
			return int(h.snapshot().Budgets[0].Waiting)
		}).Should(BeNumerically(">", 0))
		work.release()
		Eventually(work.held).Should(Equal(2))
		work.expectLimit(2)
	})

	DescribeTable("takes a Tenant budget with it, for keys of a custom type", func(ctx context.Context, settings string, unsupported []v1alpha1.Setting) {
		h := newHost(ctx)
		h.write(ctx, settings)
		var numbers feed[int]
		Expect(sluice.TypedControllerManagedBy[int](h).Governs(&storagev1.Bucket{}).Named(h.name).WatchesRawSource(&numbers).
			WithOptions(controller.TypedOptions[int]{MaxConcurrentReconciles: 10}).
			Complete(reconcile.TypedFunc[int](func(ctx context.Context, number int) (reconcile.Result, error) {
				work.pass(ctx, fmt.Sprint(number))
				return reconcile.Result{RequeueAfter: time.Millisecond}, nil
			}))).To(Succeed())
		h.start()
		for number := range 20 {
			numbers.add(number)
		}
		work.expectLimit(10)
		Expect(h.unsupported()).To(ConsistOf(unsupported))
		Expect(h.controller().Unsupported).To(HaveEach(HaveField("Message", ContainSubstring("keys must be reconcile.Request"))))
		Expect(h.snapshot().Budgets).To(BeEmpty())
	},
		Entry("where the budget implies tenancy", onePerTenant, []v1alpha1.Setting{v1alpha1.SettingBudget}),
		Entry("where a policy sets it", "tenancy: {by: Namespace}, "+onePerTenant, []v1alpha1.Setting{v1alpha1.SettingTenancy, v1alpha1.SettingBudget}),
	)

	It("takes a Tenant budget with it where the kind is not watched, and leaves a Process budget", func(ctx context.Context) {
		h := newHost(ctx)
		h.write(ctx, "maxConcurrentReconciles: 10, "+byTeam+", "+onePerTenant)
		Expect(store(ctx, h.manifest(h.name+"-process", "budget: {maxConcurrentReconciles: 4}"))).To(Succeed())
		h.runWithoutWatches(work, 0)
		work.expectLimit(4)
		Expect(h.snapshot().Budgets).To(HaveExactElements(HaveField("Scope", v1alpha1.ScopeProcess)))
	})

	It("leaves a backoff as it is without SpecChange", func(ctx context.Context) {
		h := newHost(ctx)
		h.write(ctx, "backoff: {baseDelay: 1h, maxDelay: 1h, interruptedBy: SpecChange}")
		Expect(sluice.NewControllerManagedBy(h).Governs(&storagev1.Bucket{}).Named(h.name).WatchesRawSource(keys).
			Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				work.pass(ctx, request.Name)
				return reconcile.Result{}, errRefused
			}))).To(Succeed())
		h.start()
		keys.add(requests("a", 1)...)
		Eventually(work.held).Should(Equal(1))
		// SpecChange would hold a key that is added with a delay until its backoff is over.
		work.release()
		h.awaitWaiting(v1alpha1.WaitBackoff, 1)
		(*keys.queue.Load()).AddAfter(requests("a", 1)[0], time.Millisecond)
		Eventually(work.starts.All).Should(HaveLen(2))
	})

	It("has no series among the limits in force", func(ctx context.Context) {
		h := newHost(ctx)
		h.run(idle)
		h.enforce(ctx, "maxConcurrentReconciles: 2, apiRateLimit: {count: 1}")
		Expect(h.unsupported()).To(ConsistOf(v1alpha1.SettingAPIRateLimit))
		Expect(scrape(h.name)).To(And(
			HaveKey("sluice_limit{limit=max_concurrent_reconciles}"), Not(HaveKey("sluice_limit{limit=api_rate_per_second}"))))
	})
})

var _ = DescribeTable("A key that carries a namespace finds the tenant of a cluster-scoped object", func(ctx context.Context, edit func(*setup)) {
	h := newHost(ctx, edit)
	other := newNamespace(ctx)
	for _, name := range []string{h.name, other} {
		namespace := &corev1.Namespace{}
		namespace.Name = name
		patch(ctx, namespace, fmt.Sprintf(`{"metadata": {"labels": {"team": %q}}}`, name))
	}
	Expect(store(ctx, fmt.Sprintf(`{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s},
 spec: {target: {kind: Namespace, operator: %[1]s}, maxConcurrentReconciles: 10, %s, %s}}`, h.name, byTeam, onePerTenant))).To(Succeed())
	var work gate
	var keys feed[reconcile.Request]
	Expect(sluice.NewControllerManagedBy(h).Governs(&corev1.Namespace{}).Named(h.name).
		Watches(&corev1.Namespace{}, handler.Funcs{}, builder.OnlyMetadata).WatchesRawSource(&keys).Complete(work.endless())).To(Succeed())
	h.start()
	for _, carried := range []string{"x", "y"} {
		for _, name := range []string{h.name, other} {
			keys.add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: carried, Name: name}})
		}
	}
	work.expectLimit(2)
},
	Entry("in a cache of the whole cluster", func(s *setup) { s.manager.Cache.DefaultNamespaces = nil }),
	Entry("in a cache of chosen namespaces", func(*setup) {}),
)
