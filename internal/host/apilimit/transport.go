package apilimit

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// Work is the governed work that a request is made for.
type Work interface {
	// APILimiter returns the limiter of the work's controller.
	APILimiter() *Limiter
	// Refused is called when the API server answers 429.
	Refused()
}

type exemptKey struct{}

// Exempt marks the requests made with a context as ones that nothing holds.
func Exempt(ctx context.Context) context.Context {
	return context.WithValue(ctx, exemptKey{}, true)
}

// moved stands in for a config's rate limiter, whose job has moved to the transport.
type moved struct{ flowcontrol.RateLimiter }

// Installed reports whether a config has come through Install.
func Installed(config *rest.Config) bool {
	_, ok := config.RateLimiter.(moved)
	return ok
}

// Install returns a copy of the config that paces requests in its transport, where each request's
// path and answer can be seen. workOf returns nil for a context that belongs to no governed work.
func Install(config *rest.Config, workOf func(context.Context) Work) *rest.Config {
	config = rest.CopyConfig(config)
	if Installed(config) {
		return config
	}
	own := &ownLimit{shared: config.RateLimiter, qps: config.QPS, burst: config.Burst}
	config.RateLimiter = moved{flowcontrol.NewFakeAlwaysRateLimiter()}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &transport{next: next, own: own, workOf: workOf}
	})
	return config
}

type transport struct {
	next   http.RoundTripper
	own    *ownLimit
	workOf func(context.Context) Work
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Value(exemptKey{}) != nil || request.URL.Query().Get("watch") == "true" {
		return t.next.RoundTrip(request)
	}
	work := t.workOf(ctx)
	if err := t.wait(ctx, work, resourceOf(request.URL.Path)); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, fmt.Errorf("waiting for the client's rate limit: %w", err)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil && work != nil && response.StatusCode == http.StatusTooManyRequests &&
		!strings.HasSuffix(request.URL.Path, "/eviction") {
		work.Refused()
	}
	return response, err
}

func (t *transport) wait(ctx context.Context, work Work, target resource) error {
	if target.name == "" {
		// Discovery comes in bursts that client-go makes room for, too.
		return nil
	}
	if work != nil && target != leases {
		if limited, err := work.APILimiter().wait(ctx); limited {
			return err
		}
	}
	return t.own.wait(ctx, target)
}

type resource struct{ group, name string }

var leases = resource{"coordination.k8s.io", "leases"}

// resourceOf reads /api/v1/… and /apis/group/version/…, after any prefix that a proxy adds.
func resourceOf(path string) resource {
	var target resource
	parts := strings.Split(path, "/")
	for len(parts) > 0 && parts[0] != "api" && parts[0] != "apis" {
		parts = parts[1:]
	}
	if len(parts) > 1 && parts[0] == "apis" {
		target.group, parts = parts[1], parts[1:]
	}
	switch {
	case len(parts) > 4 && parts[2] == "namespaces":
		target.name = parts[4]
	case len(parts) > 2:
		target.name = parts[2]
	}
	return target
}

// ownLimit is the limit that the config had. controller-runtime makes a client for each kind, so
// a QPS is a bucket for each resource, while a RateLimiter is one for all.
type ownLimit struct {
	shared flowcontrol.RateLimiter
	qps    float32
	burst  int

	mu      sync.Mutex
	buckets map[resource]flowcontrol.RateLimiter
}

func (o *ownLimit) wait(ctx context.Context, target resource) error {
	switch {
	case o.shared != nil:
		return o.shared.Wait(ctx)
	case o.qps < 0:
		return nil
	default:
		return o.bucketFor(target).Wait(ctx)
	}
}

func (o *ownLimit) bucketFor(target resource) flowcontrol.RateLimiter {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.buckets == nil {
		o.buckets = map[resource]flowcontrol.RateLimiter{}
	}
	if o.buckets[target] == nil {
		o.buckets[target] = flowcontrol.NewTokenBucketRateLimiter(cmp.Or(o.qps, rest.DefaultQPS), cmp.Or(o.burst, rest.DefaultBurst))
	}
	return o.buckets[target]
}
