package library

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
)

// once starts the host with a stock controller, and calls f in the reconcile of its only key.
func (h *host) once(f func(context.Context)) (done chan struct{}) {
	GinkgoHelper()
	done = make(chan struct{})
	keys := &feed[reconcile.Request]{}
	Expect(ungoverned(h, controller.Options{}, keys, reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		defer close(done)
		defer GinkgoRecover()
		f(ctx)
		return reconcile.Result{}, nil
	}))).To(Succeed())
	h.start()
	keys.add(requests("a", 1)...)
	return done
}

func (h *host) absent() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: h.name, Name: "absent"}
}

// deleteAbsent makes one request, and reports whether the API server answered it.
func (h *host) deleteAbsent(ctx context.Context) bool {
	return apierrors.IsNotFound(h.GetClient().Delete(ctx, &corev1.ConfigMap{ObjectMeta: h.absent()}))
}

func (h *host) apiRequests() v1alpha1.RequestTotals { return h.controller().Load.Recent.APIRequests }

// everyCall returns a request through each method of the manager's clients.
func (h *host) everyCall(ctx context.Context) []func() error {
	c := h.GetClient()
	pod := func() *corev1.Pod { return &corev1.Pod{ObjectMeta: h.absent()} }
	patch := client.RawPatch(client.Merge.Type(), []byte("{}"))
	applied := corev1ac.Pod("absent", h.name)
	return []func() error{
		func() error { return h.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(pod()), pod()) },
		func() error { return h.GetAPIReader().List(ctx, &corev1.PodList{}) },
		func() error { return c.Create(ctx, pod()) },
		func() error { return c.Update(ctx, pod()) },
		func() error { return c.Patch(ctx, pod(), patch) },
		func() error { return c.Apply(ctx, applied, client.FieldOwner("test")) },
		func() error { return c.Delete(ctx, pod()) },
		func() error { return c.DeleteAllOf(ctx, pod(), client.InNamespace(h.name)) },
		func() error { return c.Status().Update(ctx, pod()) },
		func() error { return c.Status().Patch(ctx, pod(), patch) },
		func() error { return c.Status().Apply(ctx, applied, client.FieldOwner("test")) },
		func() error { return c.SubResource("status").Get(ctx, pod(), pod()) },
		func() error { return c.SubResource("binding").Create(ctx, pod(), &corev1.Binding{}) },
	}
}

var _ = Describe("apiRateLimit under NewManager", func() {
	const onePerHour = "apiRateLimit: {count: 1, per: 1h}"
	slowClient := func(s *setup) {
		s.config.QPS = 0.0001
		s.config.Burst = 10
	}
	withTimeout := func(s *setup) { s.config.Timeout = time.Minute }

	It("takes the place of the QPS of the manager's clients, in each of their methods", func(ctx context.Context) {
		h := newHost(ctx, oneLine(), slowClient)
		h.write(ctx, "apiRateLimit: {count: 1, per: 1h, burst: 78}")
		Eventually(h.once(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
			defer cancel()
			for range 6 {
				for _, call := range h.everyCall(ctx) {
					Expect(call()).To(Or(Succeed(), BeAssignableToTypeOf(&apierrors.StatusError{})))
				}
			}
			for _, call := range h.everyCall(ctx) {
				Expect(call()).To(MatchError(ContainSubstring("apiRateLimit")))
			}
		})).Should(BeClosed())
	})

	DescribeTable("holds the manager's client until it is raised", func(ctx context.Context, edit func(*setup)) {
		h := newHost(ctx, oneLine(), edit)
		h.write(ctx, onePerHour)
		var answered atomic.Int32
		h.once(func(ctx context.Context) {
			for answered.Load() < 3 && h.deleteAbsent(ctx) {
				answered.Add(1)
			}
		})
		Eventually(answered.Load).Should(BeEquivalentTo(1))
		h.awaitWaiting(v1alpha1.WaitAPIRateLimit, 1)
		Consistently(answered.Load).Should(BeEquivalentTo(1))
		h.enforce(ctx, "apiRateLimit: {count: 100}")
		Eventually(answered.Load).Should(BeEquivalentTo(3))
		Expect(h.apiRequests()).To(And(HaveField("Adjustable", true), HaveField("Unreached", BeZero())))
	},
		Entry("with a Timeout", withTimeout),
		Entry("with Client.HTTPClient", func(s *setup) {
			var err error
			s.manager.Client.HTTPClient, err = rest.HTTPClientFor(s.config)
			Expect(err).NotTo(HaveOccurred())
		}),
		Entry("with NewClient", func(s *setup) { s.manager.NewClient = client.New }),
		Entry("with NewClient, a Timeout and LimitAPICalls", func(s *setup) {
			s.manager.NewClient = client.New
			withTimeout(s)
			limitAPICalls(s)
		}),
	)

	It("holds no read from the cache, and no request for a Lease", func(ctx context.Context) {
		h := newHost(ctx, oneLine())
		h.write(ctx, onePerHour)
		Eventually(h.once(func(ctx context.Context) {
			for range 3 {
				Expect(h.GetClient().List(ctx, &corev1.ConfigMapList{})).To(Succeed())
				Expect(h.GetAPIReader().List(ctx, &coordinationv1.LeaseList{})).To(Succeed())
				Expect(h.GetClient().Delete(ctx, &coordinationv1.Lease{ObjectMeta: h.absent()})).To(MatchError(apierrors.IsNotFound, "is not found"))
			}
		})).Should(BeClosed())
	})

	It("uses up no Timeout of a clientset from the manager's config, and counts its requests as not reached", func(ctx context.Context) {
		// The answer takes no time, so only a wait for the limit could use the Timeout up.
		h := newHost(ctx, oneLine(), intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
			if request.Method == http.MethodDelete && request.URL.Query().Has("timeout") {
				return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
			}
			return server.RoundTrip(request)
		}))
		h.write(ctx, "apiRateLimit: {count: 2}")
		config := rest.CopyConfig(h.GetConfig())
		config.Timeout = 2 * time.Second
		clientset := kubernetes.NewForConfigOrDie(config)
		var answered atomic.Int32
		Eventually(h.once(func(ctx context.Context) {
			var together sync.WaitGroup
			for range 12 {
				together.Go(func() {
					if apierrors.IsNotFound(clientset.CoreV1().Secrets(h.name).Delete(ctx, "absent", metav1.DeleteOptions{})) {
						answered.Add(1)
					}
				})
			}
			together.Wait()
		})).Should(BeClosed())
		Expect(answered.Load()).To(BeEquivalentTo(12))
		Expect(h.apiRequests()).To(HaveField("Unreached", BeEquivalentTo(12)))
	})

	DescribeTable("reports the requests of a client from another config", func(ctx context.Context, settings string, unreached int) {
		h := newHost(ctx, oneLine())
		h.write(ctx, settings)
		Eventually(h.once(func(ctx context.Context) {
			for _, config := range []*rest.Config{plane.Config, plane.Config, h.GetConfig()} {
				Expect(kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().Get(ctx, h.name, metav1.GetOptions{})).NotTo(BeNil())
				Expect(h.deleteAbsent(ctx)).To(BeTrue())
			}
		})).Should(BeClosed())
		Expect(h.apiRequests()).To(And(HaveField("Count", BeEquivalentTo(6)), HaveField("Unreached", BeEquivalentTo(unreached))))
	},
		Entry("as not reached while it is set", "apiRateLimit: {count: 10}", 2),
		Entry("like any other while it is not", "maxConcurrentReconciles: 1", 0),
	)

	It("is reported as able to shorten the waits for the QPS of the manager's client, before it is set", func(ctx context.Context) {
		h := newHost(ctx, oneLine(), func(s *setup) {
			s.config.QPS = 5
			s.config.Burst = 1
		})
		Eventually(h.once(func(ctx context.Context) {
			var together sync.WaitGroup
			for range 5 {
				together.Go(func() { h.deleteAbsent(ctx) })
			}
			together.Wait()
		})).Should(BeClosed())
		Expect(h.apiRequests()).To(And(HaveField("Adjustable", true), HaveField("WaitedMilliseconds", BeNumerically(">", 100))))
	})
})
