// Package clock is how the parts of the scheduler spell a time. None of them reads a clock: each is
// told the time by its caller.
package clock

import (
	"math"
	"time"
)

// Instant is a reading of a monotonic clock, in nanoseconds. It is a third the size of a time.Time.
// Zero means "not set".
type Instant int64

// The first and the last instant.
const (
	Start Instant = 1
	Never Instant = math.MaxInt64
)

// Add stops at Never instead of overflowing.
func (i Instant) Add(d time.Duration) Instant {
	return i + min(Instant(d), Never-i)
}

// Sub returns the time since an earlier instant.
func (i Instant) Sub(earlier Instant) time.Duration {
	return time.Duration(i - earlier)
}
