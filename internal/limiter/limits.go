package limiter

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// Limits are what one queue enforces. The zero value limits nothing.
type Limits struct {
	slots.Capacity
	Timing

	// Auto, if set, takes the place of MaxReconciles.
	Auto   Auto
	Paused bool
	// FairPriorities gives a lower priority a start once it has been passed over nine times in a row.
	FairPriorities bool
	// HoldQueue starts only keys with an outcome while every async slot is taken.
	HoldQueue bool
	// CallTimeout bounds each async call, those that run included. Zero is no bound.
	CallTimeout time.Duration
	// MaxRetryAfter bounds how long a tenant is throttled. Zero is no bound.
	MaxRetryAfter time.Duration
	// QuietRetries is how many busy failures in a row are not errors.
	QuietRetries int
	// QuietConflicts counts a conflict as a busy failure.
	QuietConflicts bool
	// AdaptiveFloor is the least that throttling lowers the caps to. Zero leaves them alone.
	AdaptiveFloor int

	// Budgets apply as well, and are shared with every queue that names the same ID.
	Budgets []slots.Budget
}

// Timing holds the limits that decide when a key is due, and among which others it then waits.
type Timing struct {
	Backoff backoff.Bounds
	// QuietPeriod postpones an event until no other has followed for this long, or MaxWait is over.
	QuietPeriod time.Duration
	MaxWait     time.Duration
	// MinInterval is the least time between two starts of one key.
	MinInterval time.Duration
	// SpecChangeOnly lets an event end a backoff only if the key's Revision has changed.
	SpecChangeOnly bool
	// RetryRate limits the starts for which a retry is the only reason.
	RetryRate slots.Rate
	Polling   Polling
}

// countBusy decides whether a failure is to be retried quietly.
func (l *Limits) countBusy(r *backoff.Retry, failure backoff.Failure) {
	r.CountBusy(!failure.Terminal && (failure.Busy || (failure.Conflict && l.QuietConflicts)), l.QuietRetries)
}
