package apilimit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/sluice/sluice/internal/host/apimeter"
)

// transport makes a request wait for its controller's apiRateLimit, or else for the limit that the
// config had, and then sends it under the config's timeout.
type transport struct {
	next   http.RoundTripper
	workOf func(context.Context) Work
	// shared is the config's RateLimiter. If it is nil, perResource applies.
	shared      flowcontrol.RateLimiter
	perResource *buckets
	timeout     time.Duration
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Value(exemptKey{}) != nil {
		return t.next.RoundTrip(request)
	}
	if request.URL.Query().Get("watch") == "true" {
		return t.send(request)
	}
	work := t.workOf(ctx)
	began := time.Now()
	err := t.wait(ctx, work, resourceOf(request.URL.Path))
	apimeter.CountAdjustableWait(ctx, time.Since(began))
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, fmt.Errorf("waiting for the client's rate limit: %w", err)
	}
	response, err := t.send(request)
	if err == nil && work != nil && response.StatusCode == http.StatusTooManyRequests &&
		!strings.HasSuffix(request.URL.Path, "/eviction") {
		work.Refused()
	}
	return response, err
}

// wait is the only place where the transport holds a request.
func (t *transport) wait(ctx context.Context, work Work, target resource) error {
	if target.name == "" {
		// Discovery comes in bursts, which client-go allows too.
		return nil
	}
	if work != nil && target != leases {
		if limited, err := work.APILimiter().wait(ctx); limited {
			return err
		}
	}
	switch {
	case t.shared == nil:
		return t.perResource.wait(ctx, target)
	case work != nil:
		return t.shared.Wait(ctx)
	default:
		// The request has already waited in configLimiter.
		return nil
	}
}

// send applies the timeout as client-go does: to the request, to its body and on the server.
func (t *transport) send(request *http.Request) (*http.Response, error) {
	if t.timeout <= 0 {
		return t.next.RoundTrip(request)
	}
	query := request.URL.Query()
	// Leader election sets a timeout of its own, which wins. Discovery sets one only because the
	// config seems to have none.
	if query.Has("timeout") && resourceOf(request.URL.Path).name != "" {
		return t.next.RoundTrip(request)
	}
	ctx, cancel := context.WithTimeout(request.Context(), t.timeout)
	request = request.Clone(ctx)
	query.Set("timeout", t.timeout.String())
	request.URL.RawQuery = query.Encode()

	response, err := t.next.RoundTrip(request)
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

type cancelOnClose struct {
	io.ReadCloser

	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}

// buckets apply a config's QPS to each resource apart, because controller-runtime makes a client,
// and so a token bucket, for each kind.
type buckets struct {
	qps   float32
	burst int

	mu         sync.Mutex
	byResource map[resource]flowcontrol.RateLimiter
}

func (b *buckets) wait(ctx context.Context, target resource) error {
	if b.qps < 0 {
		return nil
	}
	return b.bucketFor(target).Wait(ctx)
}

func (b *buckets) bucketFor(target resource) flowcontrol.RateLimiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byResource == nil {
		b.byResource = map[resource]flowcontrol.RateLimiter{}
	}
	if b.byResource[target] == nil {
		b.byResource[target] = flowcontrol.NewTokenBucketRateLimiter(cmp.Or(b.qps, rest.DefaultQPS), cmp.Or(b.burst, rest.DefaultBurst))
	}
	return b.byResource[target]
}
