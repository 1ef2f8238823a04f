package apilimit

import (
	"context"
	"io"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// exemptKey is the context key of Exempt.
type exemptKey struct{}

// Exempt marks the requests made with a context as ones that no limit applies to.
func Exempt(ctx context.Context) context.Context {
	return context.WithValue(ctx, exemptKey{}, true)
}

func exempt(ctx context.Context) bool { return ctx.Value(exemptKey{}) != nil }

// Installed reports whether a config has come through Install.
func Installed(config *rest.Config) bool {
	_, ok := config.RateLimiter.(*configLimiter)
	return ok
}

// Install returns a copy of the config on which apiRateLimit takes the place of the config's own
// limit, for any client. That limit moves to the transport, because only there can a request's
// resource be seen.
//
// client-go starts a request's timeout after the wait for its rate limiter. To keep that order,
// the timeout moves to the transport too.
func Install(config *rest.Config, workOf WorkOf) *rest.Config {
	config = rest.CopyConfig(config)
	if Installed(config) {
		return config
	}
	original := rest.CopyConfig(config)
	if original.RateLimiter == nil {
		config.RateLimiter = &configLimiter{flowcontrol.NewFakeAlwaysRateLimiter(), workOf}
	} else {
		config.RateLimiter = &configLimiter{original.RateLimiter, workOf}
	}
	config.Timeout = 0
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		// Each HTTP client gets its own buckets, so leader election shares none with reconcilers.
		own := &ownLimits{config: original, buckets: map[resource]flowcontrol.RateLimiter{}}
		return &transport{next: unwrapped(next), workOf: workOf, own: own}
	})
	return config
}

// configLimiter replaces a config's RateLimiter. Governed work passes it and waits in the
// transport. All other requests wait here for the original RateLimiter, if there was one.
type configLimiter struct {
	flowcontrol.RateLimiter

	workOf WorkOf
}

func (l *configLimiter) Wait(ctx context.Context) error {
	if l.workOf(ctx) != nil || exempt(ctx) {
		return nil
	}
	return l.RateLimiter.Wait(ctx)
}

// ownLimits applies the rate and the timeout that a config had before Install.
type ownLimits struct {
	config *rest.Config

	// mu guards buckets, which has one for each resource, because controller-runtime makes a client,
	// and so a token bucket, for each kind.
	mu      sync.Mutex
	buckets map[resource]flowcontrol.RateLimiter
}

func (o *ownLimits) wait(ctx context.Context, target resource, governed bool) error {
	switch {
	case o.config.RateLimiter == nil:
		return o.bucketOf(target).Wait(ctx)
	case governed:
		return o.config.RateLimiter.Wait(ctx)
	default:
		// The request has already waited in configLimiter.
		return nil
	}
}

func (o *ownLimits) bucketOf(target resource) flowcontrol.RateLimiter {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.buckets[target] == nil {
		o.buckets[target] = bucketFor(o.config.QPS, o.config.Burst)
	}
	return o.buckets[target]
}

// send applies the timeout as client-go does: to the request, to its body and on the server.
func (o *ownLimits) send(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	timeout := o.config.Timeout
	if timeout <= 0 {
		return next.RoundTrip(request)
	}
	query := request.URL.Query()
	// Leader election sets a timeout of its own, which wins. Discovery sets one only because the
	// config seems to have none.
	if query.Has("timeout") && resourceOf(request.URL.Path).name != "" {
		return next.RoundTrip(request)
	}
	ctx, cancel := context.WithTimeout(request.Context(), timeout)
	request = request.Clone(ctx)
	query.Set("timeout", timeout.String())
	request.URL.RawQuery = query.Encode()

	response, err := next.RoundTrip(request)
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

// cancelOnClose is a response's body that ends the request's context.
type cancelOnClose struct {
	io.ReadCloser

	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
