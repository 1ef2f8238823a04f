// Package apilimit paces the Kubernetes API requests of a controller's work.
//
// A request waits in one of two places. client-go waits for a config's RateLimiter before it starts
// the request's timeout, so that is the best place: see ForPolicy. But a RateLimiter takes the place
// of QPS, so a config that must stay as it is can only get a transport: see OnTop and Install.
package apilimit

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// answerTime is the most time before its deadline that a request is taken to need for its answer.
const answerTime = time.Second

var errTooLate = fmt.Errorf("apiRateLimit has no token in time: %w", context.DeadlineExceeded)

// Limiter is a token bucket whose changes reach the requests that already wait, which those of
// rate.Limiter alone do not. It starts without a limit.
type Limiter struct {
	// front is held by the one request that waits for a token. The others queue for it in order.
	front chan struct{}

	// mu guards the fields below.
	mu sync.Mutex
	// tokens is nil without a limit.
	tokens  *rate.Limiter
	waiting int32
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

// InForce reports whether there is a limit.
func (l *Limiter) InForce() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tokens != nil
}

// Waiting returns the number of requests that are being held.
func (l *Limiter) Waiting() int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting
}

// admit takes a token for a request. It returns false if there is no limit, or no longer one.
func (l *Limiter) admit(ctx context.Context) (limited bool, err error) {
	if r := reservationOf(ctx); r != nil {
		return l.charge(r), nil
	}
	return l.wait(ctx)
}

// wait is admit for a request that has no reservation.
//
// Like client-go's limiter, it refuses at once a request whose turn would come after its deadline.
// Otherwise, under overload, each token would go to the request with the least time left.
func (l *Limiter) wait(ctx context.Context) (limited bool, err error) {
	place, delay := l.join()
	if place == 0 {
		return false, nil
	}
	if place > 1 {
		// Tokens are scarce, so leave this one to a request that will have time to use it.
		delay += min(delay/3, answerTime)
	}
	if tooLate(ctx, delay) {
		return true, l.giveUp(errTooLate)
	}
	select {
	case l.front <- struct{}{}:
		defer func() { <-l.front }()
		return l.waitAtFront(ctx)
	case <-ctx.Done():
		return true, l.giveUp(ctx.Err())
	}
}

func (l *Limiter) waitAtFront(ctx context.Context) (limited bool, err error) {
	for ctx.Err() == nil {
		limited, delay, changed := l.take()
		if delay <= 0 {
			return limited, nil
		}
		if tooLate(ctx, delay) {
			return true, l.giveUp(errTooLate)
		}
		select {
		case <-time.After(delay):
		case <-changed:
		case <-ctx.Done():
		}
	}
	return true, l.giveUp(ctx.Err())
}

func tooLate(ctx context.Context, delay time.Duration) bool {
	deadline, has := ctx.Deadline()
	return has && delay > 0 && delay >= time.Until(deadline)
}

// join counts a request as waiting, and says how long it will have to. Without a limit, its place is zero.
func (l *Limiter) join() (place int32, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tokens == nil {
		return 0, 0
	}
	l.waiting++
	return l.waiting, l.delayLocked(l.waiting)
}

// giveUp ends a wait without a token, and returns its cause.
func (l *Limiter) giveUp(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting--
	return cause
}

// take ends a wait, or says how long to go on before trying again.
func (l *Limiter) take() (limited bool, delay time.Duration, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tokens == nil {
		l.waiting--
		return false, 0, nil
	}
	delay = l.delayLocked(1)
	if delay <= 0 {
		l.tokens.Reserve()
		l.waiting--
	}
	return true, delay, l.changed
}

// delayLocked returns how long it takes until so many requests have each had a token.
func (l *Limiter) delayLocked(requests int32) time.Duration {
	seconds := (float64(requests) - l.tokens.Tokens()) / float64(l.tokens.Limit())
	return time.Duration(min(math.Round(seconds*float64(time.Second)), math.MaxInt64/2))
}
