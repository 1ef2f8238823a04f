package limiter

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
)

// alarm calls ring, if it is not nil, under the scheduler's lock.
type alarm struct {
	ring  func()
	timer *time.Timer
	// at is zero while the timer is off.
	at clock.Instant
}

// set makes sure that the alarm rings at the instant or before it, so ring must check what is due.
// Never turns it off.
func (a *alarm) set(s *Scheduler, at clock.Instant) {
	switch {
	case at == clock.Never:
		a.stop()
	case a.at != 0 && a.at <= at:
	case a.timer != nil:
		a.at = at
		a.timer.Reset(at.Sub(s.now))
	default:
		a.at = at
		a.timer = time.AfterFunc(at.Sub(s.now), func() {
			s.lock()
			defer s.unlock()
			if a.at = 0; a.ring != nil {
				a.ring()
			}
		})
	}
}

func (a *alarm) stop() {
	if a.at != 0 {
		a.at = 0
		a.timer.Stop()
	}
}
