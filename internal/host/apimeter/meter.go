// Package apimeter counts the Kubernetes API requests of a controller's work, and their waits for
// a limit in the client.
//
// It listens to client-go's metric hooks, which are given each request's context. So it sees every
// client of the process, whether or not its config came through LimitAPICalls.
package apimeter

import (
	"context"
	"net/url"
	"sync"
	"time"

	clientmetrics "k8s.io/client-go/tools/metrics"

	"github.com/sluice/sluice/internal/limiter/recent"
)

// Listen wraps the hooks that are set now. client-go reads them without a lock, so it must be called
// from an init function.
func Listen() {
	clientmetrics.RequestResult = resultHook{clientmetrics.RequestResult}
	clientmetrics.RateLimiterLatency = waitHook{clientmetrics.RateLimiterLatency}
}

// resultHook counts each request for the meter in its context, and calls the host's hook.
type resultHook struct{ next clientmetrics.ResultMetric }

func (h resultHook) Increment(ctx context.Context, code, method, host string) {
	if m, ok := ctx.Value(Key{}).(*Meter); ok {
		m.countRequest(IsRouted(ctx))
	}
	h.next.Increment(ctx, code, method, host)
}

// waitHook does the same for each wait on a client's rate limiter.
type waitHook struct{ next clientmetrics.LatencyMetric }

func (h waitHook) Observe(ctx context.Context, verb string, u url.URL, waited time.Duration) {
	if m, ok := ctx.Value(Key{}).(*Meter); ok {
		m.countWait(waited, IsRouted(ctx))
	}
	h.next.Observe(ctx, verb, u, waited)
}

// Key is the key under which a context gives the *Meter that its requests count towards.
type Key struct{}

// routedKey is the context key of Routed.
type routedKey struct{}

// Routed marks the requests of a client that applies apiRateLimit itself, in place of its own limit.
func Routed(ctx context.Context) context.Context {
	return context.WithValue(ctx, routedKey{}, true)
}

// IsRouted reports whether a context has come through Routed.
func IsRouted(ctx context.Context) bool { return ctx.Value(routedKey{}) != nil }

// CountReached says that apiRateLimit reaches a request which client-go is about to count. It is for
// a transport, which cannot mark the context that client-go's hooks get.
func CountReached(ctx context.Context) {
	if m, ok := ctx.Value(Key{}).(*Meter); ok {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.reached++
	}
}

// CountAdjustableWait counts a wait for apiRateLimit, or for a limit that it can replace. Those are
// in Sluice's transport, where client-go does not see them.
func CountAdjustableWait(ctx context.Context, waited time.Duration) {
	if m, ok := ctx.Value(Key{}).(*Meter); ok {
		m.countWait(waited, true)
	}
}

// Meter counts the requests of one controller.
type Meter struct {
	epoch time.Time

	mu sync.Mutex
	// recent has the requests and all their waits, and adjustable some of those waits. A request
	// that apiRateLimit does not reach counts as failed.
	recent, adjustable recent.Window
	total              Totals
	// reached counts the calls of CountReached whose requests client-go has yet to count.
	reached int
}

// Totals is a number of requests, and the sum of their waits.
type Totals struct {
	Requests int64
	Waited   time.Duration
}

// New returns a meter that counts from now.
func New() *Meter {
	return &Meter{epoch: time.Now()}
}

func (m *Meter) countRequest(reached bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !reached && m.reached > 0 {
		m.reached--
		reached = true
	}
	m.recent.Add(time.Since(m.epoch), 0, !reached)
	m.total.Requests++
}

func (m *Meter) countWait(waited time.Duration, adjustable bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Since(m.epoch)
	m.recent.AddTime(now, waited)
	if adjustable {
		m.adjustable.AddTime(now, waited)
	}
	m.total.Waited += waited
}

// Total returns the requests since New.
func (m *Meter) Total() Totals {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}

// Recent is the requests of about the last 30 seconds.
type Recent struct {
	Totals

	Span time.Duration
	// Adjustable is true if apiRateLimit could have shortened most of their waits.
	Adjustable bool
	// Unreached counts those that apiRateLimit could not have held.
	Unreached int
}

// Recent returns the recent requests.
func (m *Meter) Recent() Recent {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Since(m.epoch)
	all := m.recent.Totals(now)
	return Recent{
		Totals:     Totals{Requests: int64(all.Count()), Waited: all.Time},
		Span:       all.Span,
		Adjustable: m.adjustable.Totals(now).Time > all.Time/2,
		Unreached:  all.Failed,
	}
}

// RestartRecent makes Recent count from now.
func (m *Meter) RestartRecent() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Since(m.epoch)
	m.recent.Restart(now)
	m.adjustable.Restart(now)
	// A request that is not made through client-go is never counted.
	m.reached = 0
}
