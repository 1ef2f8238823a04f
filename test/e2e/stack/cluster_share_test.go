package stack_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// sharer is a manager in this process. Its reconciles ignore their context and end when told to.
type sharer struct {
	name    string
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	running atomic.Int32
	starts  atomic.Int32
	// cancelled is true once the manager has asked a reconcile to end.
	cancelled atomic.Bool
	// reportWatches counts the open watches on reports, each of which must name one.
	reportWatches atomic.Int32

	endReconciles, stop func()
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (s *sharer) countWatches(next http.RoundTripper) http.RoundTripper {
	return transportFunc(func(request *http.Request) (*http.Response, error) {
		if query := request.URL.Query(); strings.HasSuffix(request.URL.Path, "/concurrencyreports") && query.Has("watch") {
			defer GinkgoRecover()
			Expect(query.Get("fieldSelector")).To(HavePrefix("metadata.name=" + s.name))
			s.reportWatches.Add(1)
			context.AfterFunc(request.Context(), func() { s.reportWatches.Add(-1) })
		}
		return next.RoundTrip(request)
	})
}

func startSharer(name string) *sharer {
	GinkgoHelper()
	ended, queues := make(chan struct{}), make(chan workqueue.TypedRateLimitingInterface[reconcile.Request], 1)
	s := &sharer{name: name, endReconciles: sync.OnceFunc(func() { close(ended) })}
	restConfig := rest.CopyConfig(cluster.Config)
	restConfig.Wrap(s.countWatches)
	mgr, err := manager.New(restConfig, manager.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: ptr.To(true), MaxConcurrentReconciles: 8},
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(sluice.Setup(mgr, sluice.Options{Operator: name, Namespace: "default", PolicyWait: -1})).To(Succeed())
	Expect(sluice.NewControllerManagedBy(mgr).Named(name).Governs(&corev1.ConfigMap{}).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			queues <- queue
			return nil
		})).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			s.starts.Add(1)
			s.running.Add(1)
			defer s.running.Add(-1)
			defer context.AfterFunc(ctx, func() { s.cancelled.Store(true) })()
			<-ended
			return reconcile.Result{}, nil
		}))).To(Succeed())

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	s.stop = cancel
	go func() { stopped <- mgr.Start(ctx) }()
	DeferCleanup(func() error {
		s.endReconciles()
		cancel()
		return <-stopped
	})
	Eventually(queues).Should(Receive(&s.queue))
	return s
}

func (s *sharer) add(keys int) {
	for i := range keys {
		s.queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: fmt.Sprint(i)}})
	}
}

// reports returns its own report, or none.
func (s *sharer) reports(ctx context.Context) (own []v1alpha1.ConcurrencyReport) {
	list := &v1alpha1.ConcurrencyReportList{}
	Expect(cluster.Client.List(ctx, list, client.InNamespace("default"))).To(Succeed())
	for _, report := range list.Items {
		if report.Spec.Operator == s.name {
			own = append(own, report)
		}
	}
	return own
}

func haveShare(amount int64) OmegaMatcher {
	return ConsistOf(HaveField("Status.Shares", ConsistOf(HaveField("Amount", amount))))
}

var _ = Describe("A share of a cluster budget", func() {
	const target = "target: {kind: ConfigMap}, "

	It("counts reconciles that began before it, and is kept by a stopping process until they end", func(ctx context.Context) {
		first, second := startSharer("first"), startSharer("second")
		first.add(5)
		Eventually(first.running.Load).Should(BeEquivalentTo(5))
		Eventually(ctx, first.reports).Should(HaveLen(1))

		applyPolicy(ctx, "shared", target+"budget: {scope: Cluster, maxConcurrentReconciles: 6}")
		awaitReason(ctx, "shared", v1alpha1.ReasonEnforced)
		// Had the second asked before this grant, the first would hold more than it could be given.
		Eventually(ctx, first.reports).Should(haveShare(5))
		Eventually(ctx, second.reports).Should(haveShare(1))
		second.add(8)
		Eventually(ctx, first.reports).Should(haveShare(3))

		first.stop()
		Eventually(first.cancelled.Load).Should(BeTrue())
		Eventually(second.running.Load).Should(BeEquivalentTo(1))
		Consistently(second.running.Load, 2*time.Second).Should(BeEquivalentTo(1))
		first.endReconciles()
		Eventually(ctx, first.reports).Should(BeEmpty())
		Eventually(second.running.Load).Should(BeEquivalentTo(6))
	})

	It("may be a fraction of a rate, and is watched only while the budget is in force", func(ctx context.Context) {
		first, second := startSharer("first"), startSharer("second")
		Eventually(ctx, first.reports).Should(HaveLen(1))
		Expect(first.reportWatches.Load()).To(BeZero())

		applyPolicy(ctx, "shared", target+"budget: {scope: Cluster, rateLimit: {count: 36, per: 10h, burst: 1}}")
		awaitReason(ctx, "shared", v1alpha1.ReasonEnforced)
		for _, s := range []*sharer{first, second} {
			s.add(8)
		}
		for _, s := range []*sharer{first, second} {
			Eventually(ctx, s.reports).Should(haveShare(500_000))
			Eventually(s.running.Load).Should(BeEquivalentTo(1))
			Eventually(s.reportWatches.Load).Should(BeEquivalentTo(1))
		}
		Consistently(first.running.Load, time.Second).Should(BeEquivalentTo(1))

		kubectl(ctx, "delete", "cpolicy/shared")
		Eventually(first.running.Load).Should(BeEquivalentTo(8))
		Eventually(first.reportWatches.Load).Should(BeZero())
		Eventually(ctx, first.reports).Should(ConsistOf(HaveField("Status.Shares", BeEmpty())))
	})

	It("is claimed again at once if the report is deleted", func(ctx context.Context) {
		applyPolicy(ctx, "shared", target+"budget: {scope: Cluster, maxConcurrentReconciles: 2}")
		only := startSharer("only")
		Eventually(ctx, only.reports).Should(haveShare(2))
		Expect(cluster.Client.Delete(ctx, &only.reports(ctx)[0])).To(Succeed())
		only.add(8)
		Eventually(ctx, only.reports).Should(haveShare(2))
		Eventually(only.running.Load).Should(BeEquivalentTo(2))
	})
})
