package limiter

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
)

// alarm is the one runtime timer of a scheduler and all its queues.
type alarm struct {
	timer *time.Timer
	// at is zero while the timer is off.
	at clock.Instant
}

// setAlarm makes sure that the alarm rings no later than the next thing that is to be done.
func (s *Scheduler) setAlarm() {
	at := s.wakeUps.MinRank()
	if !s.stopping {
		at = min(at, s.slots.WakeAt())
	}
	switch a := &s.alarm; {
	case at == clock.Never:
		a.stop()
	case a.at != 0 && a.at <= at:
	case a.timer != nil:
		a.at = at
		a.timer.Reset(at.Sub(s.now))
	default:
		a.at = at
		a.timer = time.AfterFunc(at.Sub(s.now), s.ring)
	}
}

// ring is called without the lock.
func (s *Scheduler) ring() {
	s.lock()
	defer s.unlock()
	s.alarm.at = 0
	for s.wakeUps.MinRank() <= s.now {
		s.wakeUps.Min().wakeUp()
	}
}

func (a *alarm) stop() {
	if a.at != 0 {
		a.at = 0
		a.timer.Stop()
	}
}
