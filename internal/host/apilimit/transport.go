package apilimit

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/host/apimeter"
)

// transport makes a request wait for its controller's apiRateLimit, and tells that controller of a 429.
type transport struct {
	next   http.RoundTripper
	workOf WorkOf
	// own, if not nil, is the config's limit and timeout, which Install has moved here.
	own *ownLimits
}

// WrappedRoundTripper lets client-go reach the connections below.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	work := t.workOf(ctx)
	if exempt(ctx) || (work == nil && t.own == nil) {
		return t.next.RoundTrip(request)
	}
	if work != nil && !apimeter.IsRouted(ctx) && !unreachable(request) {
		defer apimeter.CountReached(ctx)
	}
	if err := t.wait(request, work); err != nil {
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
func (t *transport) wait(request *http.Request, work Work) error {
	ctx := request.Context()
	if apimeter.IsRouted(ctx) || neverLimited(request) {
		return nil
	}
	began := time.Now()
	defer func() { apimeter.CountAdjustableWait(ctx, time.Since(began)) }()
	target := resourceOf(request.URL.Path)
	if work != nil && target != leases && !unreachable(request) {
		limited, err := work.APILimiter().admit(ctx)
		if limited {
			return err
		}
	}
	if t.own == nil {
		return nil
	}
	return t.own.wait(ctx, target, work != nil)
}

func (t *transport) send(request *http.Request) (*http.Response, error) {
	if t.own == nil {
		return t.next.RoundTrip(request)
	}
	return t.own.send(t.next, request)
}

// neverLimited is true of watches and of discovery, which client-go lets through too.
func neverLimited(request *http.Request) bool {
	return request.URL.Query().Get("watch") == "true" || resourceOf(request.URL.Path).name == ""
}

// unreachable is true of a request that apiRateLimit should hold, but whose Timeout is already
// running, so that a wait would use it up. client-go tells the server of each such timeout.
func unreachable(request *http.Request) bool {
	return request.URL.Query().Has("timeout") && reservationOf(request.Context()) == nil &&
		!neverLimited(request) && resourceOf(request.URL.Path) != leases
}
