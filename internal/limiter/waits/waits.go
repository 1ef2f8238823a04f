// Package waits names the things that a key can wait for.
package waits

// Reason is what a key waits for.
type Reason uint8

// The values of Reason, and their number.
const (
	None Reason = iota
	Startup
	Shutdown
	Paused
	Concurrency
	Adaptive
	RateLimit
	RetryRate
	Budget
	Throttled
	AsyncSlot
	Backoff
	Busy
	SpecChange
	Debounce
	MinInterval
	Scheduled
	OwnReconcile
	Reasons
)

var names = [Reasons]string{
	None:         "None",
	Startup:      "Startup",
	Shutdown:     "Shutdown",
	Paused:       "Paused",
	Concurrency:  "Concurrency",
	Adaptive:     "Adaptive",
	RateLimit:    "RateLimit",
	RetryRate:    "RetryRate",
	Budget:       "Budget",
	Throttled:    "Throttled",
	AsyncSlot:    "AsyncSlot",
	Backoff:      "Backoff",
	Busy:         "Busy",
	SpecChange:   "SpecChange",
	Debounce:     "Debounce",
	MinInterval:  "MinInterval",
	Scheduled:    "Scheduled",
	OwnReconcile: "OwnReconcile",
}

// String returns the name that reports, metrics and logs use.
func (r Reason) String() string { return names[r] }
