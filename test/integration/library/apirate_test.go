package library

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
)

// writer makes one request to the API server for each key.
func writer(h *host, written *atomic.Int32) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		err := h.GetClient().Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: request.Name}}, client.DryRunAll)
		if err == nil {
			written.Add(1)
		}
		return reconcile.Result{}, err
	}
}

var _ = Describe("apiRateLimit", func() {
	var written *atomic.Int32
	BeforeEach(func() { written = &atomic.Int32{} })

	It("takes the place of the client's own QPS, and so can raise it", func(ctx context.Context) {
		// After its burst, this client may make no request for hours.
		h := newHost(ctx, func(s *setup) {
			s.config.QPS = 0.0001
			s.config.Burst = 20
		}, limitAPICalls)
		h.write(ctx, "maxConcurrentReconciles: 1")
		keys := h.run(writer(h, written))
		keys.add(requests("a", 21)...)
		Eventually(written.Load).Should(BeEquivalentTo(20))
		Consistently(written.Load).Should(BeEquivalentTo(20))

		h.enforce(ctx, "maxConcurrentReconciles: 10, apiRateLimit: {count: 200}")
		keys.add(requests("b", 200)...)
		Eventually(written.Load).Should(BeNumerically(">=", 220))
		Expect(h.controller().Unsupported).To(BeEmpty())
	})

	It("holds 200 writes while the lease is renewed and an edit of the policy arrives", func(ctx context.Context) {
		h := newHost(ctx, leaderElection, limitAPICalls)
		h.write(ctx, "maxConcurrentReconciles: 10, apiRateLimit: {count: 1, per: 1h}")
		h.run(writer(h, written)).add(requests("a", 200)...)
		h.awaitWaiting(v1alpha1.WaitAPIRateLimit, 10)

		renewals := map[string]bool{}
		Eventually(func() (int, error) {
			var lease coordinationv1.Lease
			err := admin.Get(ctx, client.ObjectKey{Namespace: h.name, Name: "lease"}, &lease)
			renewals[lease.ResourceVersion] = true
			return len(renewals), err
		}).Should(BeNumerically(">", 3))
		Expect(written.Load()).To(BeEquivalentTo(1))

		h.enforce(ctx, "maxConcurrentReconciles: 10, apiRateLimit: {count: 1000}")
		Eventually(written.Load).Should(BeEquivalentTo(200))
	})

	It("is unsupported without LimitAPICalls", func(ctx context.Context) {
		h := newHost(ctx)
		h.write(ctx, "apiRateLimit: {count: 1, per: 1h}")
		h.run(writer(h, written)).add(requests("a", 5)...)
		Eventually(written.Load).Should(BeEquivalentTo(5))
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec.Controllers", HaveExactElements(HaveField("Unsupported",
			HaveExactElements(And(HaveField("Setting", v1alpha1.SettingAPIRateLimit), HaveField("Message", ContainSubstring("LimitAPICalls")))))))))
	})
})

var _ = Describe("adaptive", func() {
	It("lowers the limit on a 429 that client-go retries out of the reconciler's sight", func(ctx context.Context) {
		var refuse sync.Once
		h := newHost(ctx, intercept(func(request *http.Request, server http.RoundTripper) (response *http.Response, err error) {
			if strings.HasSuffix(request.URL.Path, "/buckets/a-0") {
				refuse.Do(func() {
					response = &http.Response{
						StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"0"}},
						Body: io.NopCloser(strings.NewReader("")), Request: request,
					}
				})
			}
			if response != nil {
				return response, nil
			}
			return server.RoundTrip(request)
		}), limitAPICalls)
		h.write(ctx, "maxConcurrentReconciles: 20, adaptive: {minConcurrency: 2}")
		var before, after gate
		h.run(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			before.pass(ctx, request.Name)
			err := client.IgnoreNotFound(h.GetAPIReader().Get(ctx, request.NamespacedName, &storagev1.Bucket{}))
			after.pass(ctx, request.Name)
			return reconcile.Result{}, err
		})).add(requests("a", 50)...)
		Eventually(before.held).Should(Equal(20))
		Expect(h.controller().Load.AdaptiveReconciles).To(BeZero())

		before.release()
		Eventually(after.held).Should(Equal(20))
		h.awaitWaiting(v1alpha1.WaitAdaptive, 30)
		lowered := h.controller().Load.AdaptiveReconciles
		Expect(lowered).To(And(BeNumerically(">=", 2), BeNumerically("<", 20)))
		Expect(scrape(h.name)).To(HaveKeyWithValue("sluice_limit{limit=adaptive_reconciles}", float64(lowered)))
		Expect(h.logs.With("Reconciler error")).To(BeEmpty())
	})
})
