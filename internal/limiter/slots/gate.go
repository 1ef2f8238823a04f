package slots

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
)

const unlimited = math.MaxInt32

// gate is one limit on one resource.
type gate struct {
	account *account
	limit   int
	// used may exceed limit after a shrink.
	used int
	// tokens is nil without a rate.
	tokens *rate.Limiter

	waiters    collections.List[*waiter]
	openedLink collections.Link[*gate]
	timer      int32
}

func (g *gate) setLimit(limit int) {
	if limit == 0 {
		limit = unlimited
	}
	g.limit = max(limit, 0)
}

func (g *gate) setRate(r Rate, now clock.Instant) {
	switch {
	case r.Burst == 0:
		g.tokens = nil
	case g.tokens == nil:
		g.tokens = rate.NewLimiter(rate.Limit(r.PerSecond), r.Burst)
	default:
		g.tokens.SetLimitAt(timeOf(now), rate.Limit(r.PerSecond))
		g.tokens.SetBurstAt(timeOf(now), r.Burst)
	}
}

// room returns the number of free slots, which is negative after a shrink.
func (g *gate) room() int { return g.limit - g.used }

// opensAt returns when the gate has room for the waiter, or Never if a slot must be released first.
func (g *gate) opensAt(w *waiter) clock.Instant {
	a := w.queue.allocator
	need := 1 + a.keptForOthers(g, w)
	if g.room() < need {
		return clock.Never
	}
	return max(g.account.throttledUntil, g.hasTokensAt(need, a.Now))
}

func (g *gate) hasTokensAt(need int, now clock.Instant) clock.Instant {
	if g.tokens == nil {
		return now
	}
	perSecond := float64(g.tokens.Limit())
	if perSecond == 0 || need > g.tokens.Burst() {
		return clock.Never
	}
	lacking := float64(need) - g.tokens.TokensAt(timeOf(now))
	// Rounding keeps a float's last digit from costing one more timer.
	wait := min(math.Round(lacking/perSecond*float64(time.Second)), float64(clock.Never/2))
	return now.Add(time.Duration(max(wait, 0)))
}

// admits reports whether the waiter may pass now: there is room, and nobody is ahead of it.
func (g *gate) admits(w *waiter) bool {
	a := w.queue.allocator
	first := g.waiters.Len() == 0 || (a.turn == w && a.turnGate == g) || a.isStarving(w)
	return first && g.opensAt(w) <= a.Now
}

// timeOf serves the token buckets, which look only at differences.
func timeOf(i clock.Instant) time.Time { return time.Unix(0, int64(i)) }
