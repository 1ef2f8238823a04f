package apilimit

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

const pods = "/api/v1/namespaces/shop/pods/a"

// work stands for a reconcile, and counts its refused requests.
type work struct {
	limiter  *Limiter
	refusals atomic.Int32
}

func (w *work) APILimiter() *Limiter { return w.limiter }
func (w *work) Refused()             { w.refusals.Add(1) }

// workKey finds the work in a context.
type workKey struct{}

func workOf(ctx context.Context) Work {
	found, _ := ctx.Value(workKey{}).(Work)
	return found
}

// answer is the end of the transport chain, so that time stays synctest's.
type answer int

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(a), Body: http.NoBody}, nil
}

// client is a limited transport, and the context of one piece of work.
type client struct {
	transport http.RoundTripper
	work      *work
	governed  context.Context
}

func newClient(config *rest.Config, status answer) *client {
	w := &work{limiter: NewLimiter()}
	// Twice, which must be the same as once.
	installed := Install(Install(config, workOf), workOf)
	return &client{installed.WrapTransport(status), w, context.WithValue(context.Background(), workKey{}, w)}
}

func (c *client) send(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1"+path, nil)
	if err != nil {
		return err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// timeFor returns how long that many requests, sent together, take.
func (c *client) timeFor(ctx context.Context, g *WithT, count int, path string) time.Duration {
	began := time.Now()
	var requests sync.WaitGroup
	for range count {
		requests.Go(func() { g.Expect(c.send(ctx, path)).To(Succeed()) })
	}
	requests.Wait()
	return time.Since(began).Round(time.Microsecond)
}

func TestTheLimitTakesThePlaceOfTheClientsQPSForGovernedWorkOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := newClient(&rest.Config{QPS: 20, Burst: 20}, http.StatusOK)
		g.Expect(c.timeFor(c.governed, g, 420, pods)).To(Equal(20 * time.Second))
		c.work.limiter.Set(200, 200)
		g.Expect(c.timeFor(c.governed, g, 2200, pods)).To(Equal(10 * time.Second))
		g.Expect(c.timeFor(t.Context(), g, 420, pods)).To(Equal(20 * time.Second))
		g.Expect(c.timeFor(t.Context(), g, 20, "/apis/apps/v1/deployments")).To(BeZero(), "each resource has its own QPS")
	})
}

func TestAConfigsOwnRateLimiterStaysOneForAllResources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := newClient(&rest.Config{RateLimiter: flowcontrol.NewTokenBucketRateLimiter(1, 1)}, http.StatusOK)
		g.Expect(c.timeFor(c.governed, g, 1, pods) + c.timeFor(c.governed, g, 1, "/api/v1/nodes")).To(Equal(time.Second))
		g.Expect(c.timeFor(Exempt(c.governed), g, 5, pods)).To(BeZero())
	})
}

func TestLeasesWatchesAndTheAgentAreNeverHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := newClient(&rest.Config{QPS: -1}, http.StatusOK)
		c.work.limiter.Set(1, 1)
		writes := make(chan time.Duration)
		go func() { writes <- c.timeFor(c.governed, g, 200, pods) }()
		synctest.Wait()
		g.Expect(c.work.limiter.Waiting()).To(BeEquivalentTo(199))

		g.Expect(c.timeFor(c.governed, g, 5, lease)).To(BeZero())
		g.Expect(c.timeFor(c.governed, g, 5, "/api/v1/pods?watch=true")).To(BeZero())
		g.Expect(c.timeFor(Exempt(c.governed), g, 5, pods)).To(BeZero())
		g.Expect(<-writes).To(Equal(199 * time.Second))
	})
}

func TestAChangeReachesRequestsThatWait(t *testing.T) {
	for burst, took := range map[int]time.Duration{1: 20 * time.Second, 0: 10 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			c := newClient(&rest.Config{QPS: -1}, http.StatusOK)
			c.work.limiter.Set(1, 1)
			time.AfterFunc(10*time.Second, func() { c.work.limiter.Set(10, burst) })
			g.Expect(c.timeFor(c.governed, g, 111, pods)).To(Equal(took))
		})
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := newClient(&rest.Config{QPS: -1}, http.StatusOK)
		c.work.limiter.Set(0.001, 1)
		ctx, cancel := context.WithCancel(c.governed)
		time.AfterFunc(time.Second, cancel)
		g.Expect(c.send(ctx, pods)).To(Succeed())
		g.Expect(c.send(ctx, pods)).To(MatchError(context.Canceled))
		g.Expect(c.work.limiter.Waiting()).To(BeZero())
	})
}

func TestA429IsObservedUnlessItRefusesAnEviction(t *testing.T) {
	g := NewWithT(t)
	c := newClient(&rest.Config{QPS: -1}, http.StatusTooManyRequests)
	g.Expect(c.send(c.governed, pods+"/eviction")).To(Succeed())
	g.Expect(c.work.refusals.Load()).To(BeZero())
	g.Expect(c.send(c.governed, pods)).To(Succeed())
	g.Expect(c.work.refusals.Load()).To(BeEquivalentTo(1))
}

func TestTheResourceIsReadFromThePath(t *testing.T) {
	for path, want := range map[string]resource{
		pods:                      {"", "pods"},
		"/api/v1/namespaces":      {"", "namespaces"},
		"/api/v1/namespaces/shop": {"", "namespaces"},
		"/apis/apps/v1/namespaces/api/deployments/a/status": {"apps", "deployments"},
		"/k8s/clusters/one/apis/apps/v1/deployments":        {"apps", "deployments"},
		"/apis/apps/v1": {"apps", ""},
		"/version":      {},
	} {
		NewWithT(t).Expect(resourceOf(path)).To(Equal(want), path)
	}
}
