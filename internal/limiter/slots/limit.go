package slots

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
)

const unlimited = math.MaxInt32

// limit allows so many slots of one resource, perhaps at a rate.
type limit struct {
	account *account
	slots   int
	// used may exceed slots after a shrink.
	used int
	// tokens is nil without a rate.
	tokens *rate.Limiter

	waiters    collections.List[*waiter]
	openedLink collections.Link[*limit]
	timer      int32
}

func (l *limit) setSlots(slots int) {
	if slots == 0 {
		slots = unlimited
	}
	l.slots = max(slots, 0)
}

func (l *limit) setRate(r Rate, now clock.Instant) {
	switch {
	case r.Burst == 0:
		l.tokens = nil
	case l.tokens == nil:
		l.tokens = rate.NewLimiter(rate.Limit(r.PerSecond), r.Burst)
	default:
		l.tokens.SetLimitAt(timeOf(now), rate.Limit(r.PerSecond))
		l.tokens.SetBurstAt(timeOf(now), r.Burst)
	}
}

// room returns the number of free slots, which is negative after a shrink.
func (l *limit) room() int { return l.slots - l.used }

// opensAt returns when the limit has room for the waiter, or Never if a slot must be released first.
func (l *limit) opensAt(w *waiter) clock.Instant {
	a := w.queue.allocator
	need := 1 + a.reservedForOthers(l, w)
	if l.room() < need {
		return clock.Never
	}
	return max(l.account.throttledUntil, l.hasTokensAt(need, a.Now))
}

func (l *limit) hasTokensAt(need int, now clock.Instant) clock.Instant {
	if l.tokens == nil {
		return now
	}
	perSecond := float64(l.tokens.Limit())
	if perSecond == 0 || need > l.tokens.Burst() {
		return clock.Never
	}
	lacking := float64(need) - l.tokens.TokensAt(timeOf(now))
	// Rounding keeps a float's last digit from costing one more timer.
	wait := min(math.Round(lacking/perSecond*float64(time.Second)), float64(clock.Never/2))
	return now.Add(time.Duration(max(wait, 0)))
}

// admits reports whether the waiter may take a slot now: there is room, and nobody is ahead of it.
func (l *limit) admits(w *waiter) bool {
	a := w.queue.allocator
	first := l.waiters.Len() == 0 || a.turn == turn{w, l} || a.hasReservation(w)
	return first && l.opensAt(w) <= a.Now
}

// timeOf serves the token buckets, which look only at differences.
func timeOf(i clock.Instant) time.Time { return time.Unix(0, int64(i)) }
