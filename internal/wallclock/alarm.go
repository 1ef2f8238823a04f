// Package wallclock waits for a time of day. A timer alone would not do: it counts elapsed time, so it
// is wrong once the clock has been set or the machine has been suspended.
package wallclock

import (
	"sync"
	"time"
)

// checkInterval bounds how late a jump of the clock is noticed.
const checkInterval = 10 * time.Second

// Alarm rings when the clock reaches a time, or is set back.
type Alarm struct {
	now   func() time.Time
	rings chan struct{}

	// mu guards the fields below.
	mu sync.Mutex
	// at is zero if no time is awaited. checked is zero while the alarm is stopped.
	at, checked time.Time
	timer       *time.Timer
}

// NewAlarm returns one that is stopped.
func NewAlarm(now func() time.Time) *Alarm {
	return &Alarm{now: now, rings: make(chan struct{}, 1)}
}

// Rings gets a value when the alarm rings, which stops it.
func (a *Alarm) Rings() <-chan struct{} { return a.rings }

// Set replaces the time to wait for. The caller has worked that out at the time from, so the alarm also
// rings if the clock has gone back since. With a zero at, it rings only if the clock goes back.
func (a *Alarm) Set(from, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.at = at.Round(0)
	a.checked = from.Round(0)
	a.checkLocked()
}

// Stop ends the wait.
func (a *Alarm) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopLocked()
}

func (a *Alarm) stopLocked() {
	a.checked = time.Time{}
	if a.timer != nil {
		a.timer.Stop()
	}
}

func (a *Alarm) check() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.checked.IsZero() {
		a.checkLocked()
	}
}

func (a *Alarm) checkLocked() {
	now := a.now().Round(0)
	wait := checkInterval
	if !a.at.IsZero() {
		wait = min(wait, a.at.Sub(now))
	}
	setBack := now.Before(a.checked)
	a.stopLocked()
	if wait > 0 && !setBack {
		a.checked = now
		a.timer = time.AfterFunc(wait, a.check)
		return
	}
	select {
	case a.rings <- struct{}{}:
	default:
	}
}
