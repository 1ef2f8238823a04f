package apilimit

import (
	"context"
	"net/http"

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

// Exempt marks the requests made with a context as ones that no limit applies to.
func Exempt(ctx context.Context) context.Context {
	return context.WithValue(ctx, exemptKey{}, true)
}

// Installed reports whether a config has come through Install.
func Installed(config *rest.Config) bool {
	_, ok := config.RateLimiter.(*configLimiter)
	return ok
}

// Install returns a copy of the config that limits requests in its transport, because only there
// can a request's path and response be seen. workOf returns nil for a context that belongs to no
// governed work.
//
// client-go starts a request's timeout after the wait for its rate limiter. To keep that order,
// the timeout moves to the transport too.
func Install(config *rest.Config, workOf func(context.Context) Work) *rest.Config {
	config = rest.CopyConfig(config)
	if Installed(config) {
		return config
	}
	shared, qps, burst, timeout := config.RateLimiter, config.QPS, config.Burst, config.Timeout
	if shared == nil {
		config.RateLimiter = &configLimiter{flowcontrol.NewFakeAlwaysRateLimiter(), workOf}
	} else {
		config.RateLimiter = &configLimiter{shared, workOf}
	}
	config.Timeout = 0
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		// Each HTTP client gets its own buckets, so leader election shares none with reconcilers.
		return &transport{next: unwrapped(next), workOf: workOf, shared: shared, perResource: &buckets{qps: qps, burst: burst}, timeout: timeout}
	})
	return config
}

// configLimiter replaces a config's RateLimiter. Governed work passes it and waits in the
// transport. All other requests wait here for the original RateLimiter, if there was one.
type configLimiter struct {
	flowcontrol.RateLimiter

	workOf func(context.Context) Work
}

func (l *configLimiter) Wait(ctx context.Context) error {
	if l.workOf(ctx) != nil || ctx.Value(exemptKey{}) != nil {
		return nil
	}
	return l.RateLimiter.Wait(ctx)
}
