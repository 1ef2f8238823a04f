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
	// This sets hooks of its own, and must do so first.
	_ "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sluice/sluice/internal/limiter/recent"
)

// client-go reads the hooks without a lock, so they can only be set before any request is made.
func init() {
	clientmetrics.RequestResult = resultHook{clientmetrics.RequestResult}
	clientmetrics.RateLimiterLatency = waitHook{clientmetrics.RateLimiterLatency}
}

type resultHook struct{ next clientmetrics.ResultMetric }

func (h resultHook) Increment(ctx context.Context, code, method, host string) {
	if m, ok := ctx.Value(Key{}).(*Meter); ok {
		m.countRequest()
	}
	h.next.Increment(ctx, code, method, host)
}

type waitHook struct{ next clientmetrics.LatencyMetric }

func (h waitHook) Observe(ctx context.Context, verb string, u url.URL, waited time.Duration) {
	CountWait(ctx, waited)
	h.next.Observe(ctx, verb, u, waited)
}

// Key is the key under which a context gives the *Meter that its requests count towards.
type Key struct{}

// CountWait counts a request's wait. Only one that client-go does not see needs this call.
func CountWait(ctx context.Context, waited time.Duration) {
	if m, ok := ctx.Value(Key{}).(*Meter); ok {
		m.countWait(waited)
	}
}

// Meter counts the requests of one controller.
type Meter struct {
	epoch time.Time

	mu     sync.Mutex
	recent recent.Window
	total  Totals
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

func (m *Meter) countRequest() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent.Add(time.Since(m.epoch), 0, false)
	m.total.Requests++
}

func (m *Meter) countWait(waited time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent.AddTime(time.Since(m.epoch), waited)
	m.total.Waited += waited
}

// Total returns the requests since New.
func (m *Meter) Total() Totals {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}

// Recent returns the recent requests, and how far back they reach.
func (m *Meter) Recent() (Totals, time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	totals := m.recent.Totals(time.Since(m.epoch))
	return Totals{int64(totals.Count()), totals.Time}, totals.Span
}

// RestartRecent makes Recent count from now.
func (m *Meter) RestartRecent() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent.Restart(time.Since(m.epoch))
}
