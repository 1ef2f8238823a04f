package apilimit

import (
	"context"
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// OnTop returns a copy of the config on which apiRateLimit applies as well as the config's own limit,
// and not in its place. Unlike after Install, its QPS and Timeout can still be read and changed.
func OnTop(config *rest.Config, workOf func(context.Context) Work) *rest.Config {
	config = rest.CopyConfig(config)
	if !Installed(config) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return &transport{next: unwrapped(next), workOf: workOf, perResource: &buckets{qps: -1}}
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
