package limiter

import "github.com/sluice/sluice/internal/limiter/waits"

// Reason is what a key waits for.
type Reason = waits.Reason

// The values of Reason, and their number.
const (
	Startup      = waits.Startup
	Shutdown     = waits.Shutdown
	Paused       = waits.Paused
	Concurrency  = waits.Concurrency
	Adaptive     = waits.Adaptive
	RateLimit    = waits.RateLimit
	RetryRate    = waits.RetryRate
	OverBudget   = waits.Budget
	Throttled    = waits.Throttled
	AsyncSlot    = waits.AsyncSlot
	InBackoff    = waits.Backoff
	Busy         = waits.Busy
	SpecChange   = waits.SpecChange
	Debounce     = waits.Debounce
	MinInterval  = waits.MinInterval
	Scheduled    = waits.Scheduled
	OwnReconcile = waits.OwnReconcile
	Reasons      = waits.Reasons
)
