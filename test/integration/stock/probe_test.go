package stock

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clientmetrics "k8s.io/client-go/tools/metrics"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/testrig/journal"
)

// probe records what becomes of the requests that are made with its context, and of no others.
type probe struct {
	// sent has a line for each request that has reached the network.
	sent journal.Journal
	// counted and throttled count the calls of client-go's hooks for a result and for a limiter's wait.
	counted, throttled atomic.Int32
	waited             atomic.Int64
}

type probeKey struct{}

func probeOf(ctx context.Context) *probe {
	found, _ := ctx.Value(probeKey{}).(*probe)
	return found
}

// The oldest controller-runtime has no series for the waits, so the suite listens where one would.
func init() {
	clientmetrics.RequestResult = resultHook{clientmetrics.RequestResult}
	clientmetrics.RateLimiterLatency = waitHook{clientmetrics.RateLimiterLatency}
}

type resultHook struct{ next clientmetrics.ResultMetric }

func (h resultHook) Increment(ctx context.Context, code, method, host string) {
	if p := probeOf(ctx); p != nil {
		p.counted.Add(1)
	}
	h.next.Increment(ctx, code, method, host)
}

type waitHook struct{ next clientmetrics.LatencyMetric }

func (h waitHook) Observe(ctx context.Context, verb string, u url.URL, waited time.Duration) {
	if p := probeOf(ctx); p != nil {
		p.throttled.Add(1)
		p.waited.Add(int64(waited))
	}
	h.next.Observe(ctx, verb, u, waited)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// recordRequests is a WrapTransport.
func (o *operator) recordRequests(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if p := probeOf(request.Context()); p != nil {
			line := fmt.Sprint(request.Method, " ", request.URL.RequestURI(), " ", request.Header)
			p.sent.Add(strings.ReplaceAll(line, o.name, "NAME"))
		}
		return next.RoundTrip(request)
	})
}

// inReconcile builds and starts the operator, and calls f inside a reconcile.
func (o *operator) inReconcile(f func(context.Context)) {
	GinkgoHelper()
	// Discovery would use up the small bursts of these specs.
	o.options.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
		return testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), nil
	}
	o.build()
	var keys feed
	done := make(chan struct{})
	Expect(builder.ControllerManagedBy(o).Named(o.name).WatchesRawSource(&keys).Complete(
		reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			defer close(done)
			defer GinkgoRecover()
			f(ctx)
			return reconcile.Result{}, nil
		}))).To(Succeed())
	o.start()
	keys.add("only")
	Eventually(done).Should(BeClosed())
	o.stop()
}

// absent returns a ConfigMap that does not exist, so that a request for it changes nothing.
func (o *operator) absent() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: o.name, Name: "absent"}}
}
