package apilimit

import (
	"cmp"
	"context"
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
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

// WorkOf returns nil for a context that belongs to no governed work.
type WorkOf func(context.Context) Work

// OnTop returns a copy of the config that behaves as it does, and whose fields can still be changed.
// apiRateLimit applies as well as the config's own limit, but not to a client that has a Timeout.
func OnTop(config *rest.Config, workOf WorkOf) *rest.Config {
	config = rest.CopyConfig(config)
	if !Installed(config) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return &transport{next: unwrapped(next), workOf: workOf}
		})
	}
	return config
}

// unwrapped removes the transport that OnTop has added, so that no request waits or counts twice.
func unwrapped(next http.RoundTripper) http.RoundTripper {
	if onTop, ok := next.(*transport); ok {
		return onTop.next
	}
	return next
}

// AppliesTo reports whether a client was made from a config that came through Install or OnTop.
// It cannot see through a wrapper that hides what it wraps.
func AppliesTo(client *http.Client) bool {
	for next := client.Transport; ; {
		switch wrapper := next.(type) {
		case *transport:
			return true
		case utilnet.RoundTripperWrapper:
			next = wrapper.WrappedRoundTripper()
		default:
			return false
		}
	}
}

// ForPolicy returns a copy of the config on which apiRateLimit takes the place of the config's own
// limit. It is for a second client, which gets a request only while its work has an apiRateLimit,
// and only with a context from apimeter.Routed.
func ForPolicy(config *rest.Config, workOf WorkOf) *rest.Config {
	config = rest.CopyConfig(config)
	own := config.RateLimiter
	if own == nil {
		own = bucketFor(config.QPS, config.Burst)
	}
	config.RateLimiter = &policyLimiter{own, workOf}
	return config
}

// policyLimiter is apiRateLimit as a RateLimiter. The one that it embeds is for the requests that
// still wait when the policy goes.
type policyLimiter struct {
	flowcontrol.RateLimiter

	workOf WorkOf
}

func (l *policyLimiter) Wait(ctx context.Context) error {
	if work := l.workOf(ctx); work != nil {
		limited, err := work.APILimiter().admit(ctx)
		if limited {
			return err
		}
	}
	return l.RateLimiter.Wait(ctx)
}

// bucketFor returns the limiter that client-go makes of a QPS and a Burst.
func bucketFor(qps float32, burst int) flowcontrol.RateLimiter {
	if qps < 0 {
		return flowcontrol.NewFakeAlwaysRateLimiter()
	}
	return flowcontrol.NewTokenBucketRateLimiter(cmp.Or(qps, rest.DefaultQPS), cmp.Or(burst, rest.DefaultBurst))
}
