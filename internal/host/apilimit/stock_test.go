package apilimit

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

const lease = "/apis/coordination.k8s.io/v1/namespaces/shop/leases/leader"

// slowServer answers after a delay. The body is the request's query.
type slowServer time.Duration

func (s slowServer) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-time.After(time.Duration(s)):
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(request.URL.RawQuery))}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

// outcome is how one request ended, and when.
type outcome struct {
	After  time.Duration
	Query  string
	Failed bool
}

func restClientFor(g *WithT, config *rest.Config) *rest.RESTClient {
	config = rest.CopyConfig(config)
	config.Host = "127.0.0.1"
	config.GroupVersion = &schema.GroupVersion{Version: "v1"}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	restClient, err := rest.RESTClientFor(config)
	g.Expect(err).NotTo(HaveOccurred())
	return restClient
}

// sendTogether sends requests at once through a new client, and returns their outcomes as they end.
func sendTogether(ctx context.Context, g *WithT, config *rest.Config, count int, path string) []outcome {
	restClient := restClientFor(g, config)
	began := time.Now()
	outcomes := make([]outcome, count)
	var requests sync.WaitGroup
	for i := range count {
		requests.Go(func() {
			body, err := restClient.Get().AbsPath(path).DoRaw(ctx)
			outcomes[i] = outcome{time.Since(began).Round(time.Millisecond), string(body), err != nil}
		})
	}
	requests.Wait()
	slices.SortFunc(outcomes, func(a, b outcome) int { return int(a.After - b.After) })
	return outcomes
}

// asStock runs a scenario with and without Install, expects the same outcomes, and returns them.
func asStock(t *testing.T, newConfig func() *rest.Config, scenario func(g *WithT, governed context.Context, config *rest.Config) []outcome) []outcome {
	var stock, installed []outcome
	synctest.Test(t, func(t *testing.T) {
		governed := context.WithValue(t.Context(), workKey{}, &work{limiter: NewLimiter()})
		stock = scenario(NewWithT(t), governed, newConfig())
		installed = scenario(NewWithT(t), governed, Install(newConfig(), workOf))
	})
	NewWithT(t).Expect(installed).To(Equal(stock))
	return installed
}

func TestWithoutAPolicyTheTimeoutStartsAfterTheWait(t *testing.T) {
	for name, newConfig := range map[string]func() *rest.Config{
		"QPS": func() *rest.Config {
			return &rest.Config{QPS: 5, Timeout: 5 * time.Second, Transport: slowServer(time.Second)}
		},
		"RateLimiter": func() *rest.Config {
			return &rest.Config{RateLimiter: flowcontrol.NewTokenBucketRateLimiter(5, 10), Timeout: 5 * time.Second, Transport: slowServer(time.Second)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes := asStock(t, newConfig, func(g *WithT, governed context.Context, config *rest.Config) []outcome {
				return append(sendTogether(context.Background(), g, config, 60, pods), sendTogether(governed, g, config, 60, pods)...)
			})
			NewWithT(t).Expect(outcomes).To(HaveEach(HaveField("Failed", false)))
			NewWithT(t).Expect(outcomes[59]).To(Equal(outcome{After: 11 * time.Second, Query: "timeout=5s"}))
		})
	}
}

func TestARequestThatHangsStillTimesOut(t *testing.T) {
	hanging := func() *rest.Config { return &rest.Config{Timeout: 5 * time.Second, Transport: slowServer(time.Hour)} }
	outcomes := asStock(t, hanging, func(g *WithT, governed context.Context, config *rest.Config) []outcome {
		// Leader election sets a timeout of its own on a copy.
		longer := rest.CopyConfig(config)
		longer.Timeout = 7 * time.Second
		return append(sendTogether(governed, g, config, 1, pods), sendTogether(context.Background(), g, longer, 1, lease)...)
	})
	NewWithT(t).Expect(outcomes).To(Equal([]outcome{{After: 5 * time.Second, Failed: true}, {After: 7 * time.Second, Failed: true}}))
}

func TestAReconcilersLeaseRequestsDelayLeaderElectionNoMoreThanWithoutSluice(t *testing.T) {
	renewBehindReconciler := func(g *WithT, governed context.Context, config *rest.Config) []outcome {
		var reconciler sync.WaitGroup
		defer reconciler.Wait()
		reconciler.Go(func() { sendTogether(governed, g, config, 44, lease) })
		synctest.Wait()
		election := rest.CopyConfig(config)
		election.Timeout = 5 * time.Second
		return sendTogether(context.Background(), g, election, 1, lease)
	}
	g := NewWithT(t)
	g.Expect(asStock(t, func() *rest.Config { return &rest.Config{QPS: 5, Transport: slowServer(0)} }, renewBehindReconciler)).
		To(Equal([]outcome{{Query: "timeout=5s"}}))
	// A RateLimiter is shared by all clients, so the renewal waits, but it does not time out.
	g.Expect(asStock(t, func() *rest.Config {
		return &rest.Config{RateLimiter: flowcontrol.NewTokenBucketRateLimiter(5, 10), Transport: slowServer(0)}
	}, renewBehindReconciler)).To(Equal([]outcome{{After: 7 * time.Second, Query: "timeout=5s"}}))
}

func TestAWaitForAPolicysLimitDoesNotUseUpTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		w := &work{limiter: NewLimiter()}
		w.limiter.Set(1, 1)
		config := Install(&rest.Config{Timeout: 5 * time.Second, Transport: slowServer(0)}, workOf)
		outcomes := sendTogether(context.WithValue(t.Context(), workKey{}, w), g, config, 60, pods)
		g.Expect(outcomes).To(HaveEach(HaveField("Failed", false)))
		g.Expect(outcomes[59].After).To(Equal(59 * time.Second))
	})
}
