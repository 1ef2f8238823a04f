package apilimit

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/host/apimeter"
)

// reservation marks the requests of a context as ones that must not wait for apiRateLimit.
type reservation struct {
	// paid is true while the token that Reserve took has yet to be used.
	paid atomic.Bool
}

// reservationKey finds the reservation in a context.
type reservationKey struct{}

func reservationOf(ctx context.Context) *reservation {
	found, _ := ctx.Value(reservationKey{}).(*reservation)
	return found
}

// Reserve waits for one token, and returns a context whose requests never wait for apiRateLimit.
// The limiter may be nil.
func Reserve(ctx context.Context, l *Limiter) (context.Context, error) {
	r := &reservation{}
	if l != nil {
		began := time.Now()
		limited, err := l.wait(ctx)
		apimeter.CountAdjustableWait(ctx, time.Since(began))
		if err != nil {
			return ctx, err
		}
		r.paid.Store(limited)
	}
	return context.WithValue(ctx, reservationKey{}, r), nil
}

// charge takes a token on credit, so that later requests make up for it. It returns false if there is no limit.
func (l *Limiter) charge(r *reservation) (limited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tokens == nil {
		return false
	}
	paid := r.paid.Swap(false)
	if !paid {
		l.tokens.Reserve()
	}
	return true
}
