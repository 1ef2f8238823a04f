// Package apilimit paces the Kubernetes API requests of a controller's work.
package apilimit

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Limiter is a token bucket whose changes reach the requests that already wait, which those of
// rate.Limiter alone do not. It starts without a limit.
type Limiter struct {
	// front is held by the one request that waits for a token. The others queue for it in order.
	front   chan struct{}
	waiting atomic.Int32

	mu     sync.Mutex
	tokens *rate.Limiter
	// changed is closed, and replaced, when the limit changes.
	changed chan struct{}
}

// NewLimiter returns a limiter without a limit.
func NewLimiter() *Limiter {
	return &Limiter{front: make(chan struct{}, 1), changed: make(chan struct{})}
}

// Set changes the limit. A burst of zero removes it.
func (l *Limiter) Set(perSecond float64, burst int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case burst == 0:
		l.tokens = nil
	case l.tokens == nil:
		l.tokens = rate.NewLimiter(rate.Limit(perSecond), burst)
	default:
		l.tokens.SetLimit(rate.Limit(perSecond))
		l.tokens.SetBurst(burst)
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

// Waiting returns the number of requests that are being held.
func (l *Limiter) Waiting() int32 {
	return l.waiting.Load()
}

// wait takes a token. It returns false if there is no limit, or no longer one.
func (l *Limiter) wait(ctx context.Context) (limited bool, err error) {
	if !l.limited() {
		return false, nil
	}
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	select {
	case l.front <- struct{}{}:
		defer func() { <-l.front }()
	case <-ctx.Done():
		return true, ctx.Err()
	}
	for {
		limited, delay, changed := l.take()
		if delay <= 0 {
			return limited, nil
		}
		select {
		case <-time.After(delay):
		case <-changed:
		case <-ctx.Done():
			return true, ctx.Err()
		}
	}
}

func (l *Limiter) limited() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tokens != nil
}

// take spends a token, or says how long to wait before trying again.
func (l *Limiter) take() (limited bool, delay time.Duration, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tokens == nil {
		return false, 0, nil
	}
	now := time.Now()
	delay = time.Duration(math.Round((1 - l.tokens.TokensAt(now)) / float64(l.tokens.Limit()) * float64(time.Second)))
	if delay <= 0 {
		l.tokens.ReserveN(now, 1)
	}
	return true, delay, l.changed
}
