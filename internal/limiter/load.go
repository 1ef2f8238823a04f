package limiter

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/autolimit"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/recent"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// Reason is what a key waits for.
type Reason uint8

// The values of Reason, and their number.
const (
	notWaiting Reason = iota
	Startup
	Shutdown
	Paused
	Concurrency
	Adaptive
	RateLimit
	RetryRate
	OverBudget
	Throttled
	AsyncSlot
	InBackoff
	Busy
	SpecChange
	Debounce
	MinInterval
	Scheduled
	OwnReconcile
	Reasons
)

// mostPriorities is how many priorities Depth lists. It is controller-runtime's guard against a
// metric series for each of many.
const mostPriorities = 25

// Load is a queue's state.
type Load struct {
	Running int
	// Calls counts the async calls that run, and Overdue those of them that are past their timeout.
	Calls, Overdue int
	// Reserved counts the keys for which an async slot is kept or free, and that have yet to use it.
	Reserved int
	// Due counts the keys that lack only a start, and Parked those that lack an async slot.
	Due, Parked int
	// Starts and CallStarts count the slots ever taken, for reconciles and for async calls.
	Starts, CallStarts uint64

	// Waiting counts each waiting key under one reason, or under two while it is both parked and due.
	Waiting [Reasons]int
	// WaitingByBudget splits Waiting[OverBudget] by the budget's ID.
	WaitingByBudget map[string]int
	// PausedBy counts those of Waiting[Paused] that a Selection pauses, by its PausedBy.
	PausedBy map[string]int
	// Depth counts the due keys, those that are still running included. It lists the first priorities
	// that the queue has seen, and OtherDepth has the rest.
	Depth      map[int]int
	OtherDepth int

	// Unfinished is the sum of the running reconciles' ages.
	Unfinished time.Duration
	// LongestWaiting is among the keys that are due or parked, and LongestRunning among the reconciles.
	LongestWaiting, LongestRunning KeyAge
	// Hung counts the reconciles that have run for HungAfter or longer.
	Hung      int
	HungAfter time.Duration

	RecentReconciles, RecentCalls recent.Totals
	// These are among RecentReconciles. A retry is one whose key had failed the time before.
	RecentPolls, RecentRetries, RecentNotReady recent.Totals
	// RecentEvents are those that queued a key, less a single burst.
	RecentEvents recent.Totals
	Surge        Surge

	// AutoLimit is what Auto has arrived at, or zero.
	AutoLimit  int
	AutoReason autolimit.Reason
	// AdaptiveReconciles and AdaptiveCalls are the lowered caps, or zero.
	AdaptiveReconciles, AdaptiveCalls int
}

// counts are kept up to date, so that Load need not look at any key.
type counts struct {
	// waiting has the keys that wait for something other than a slot.
	waiting  [Reasons]int
	reserved int

	priorities []int
	// depths has one for each of priorities, and a last one for all others.
	depths [mostPriorities + 1]int32
}

func (c *counts) setReason(current *Reason, next Reason) {
	c.waiting[*current]--
	c.waiting[next]++
	*current = next
}

func (c *counts) addDepth(priority int, change int32) {
	i := slices.Index(c.priorities, priority)
	if i < 0 {
		if i = len(c.priorities); i < mostPriorities {
			c.priorities = append(c.priorities, priority)
		}
	}
	c.depths[i] += change
}

// Load returns the queue's state. With thousands of tenants or calls it lets keys start meanwhile,
// so its counts may be of slightly different instants.
func (q *Queue[K]) Load() Load {
	s := q.scheduler
	s.lock()
	defer s.unlock()
	busy := &q.workers.busy
	load := Load{
		Running:            busy.Len(),
		Calls:              q.calls.Len(),
		Reserved:           q.counts.reserved,
		Starts:             q.slots.Starts[slots.Reconciles],
		CallStarts:         q.slots.Starts[slots.Calls],
		Waiting:            q.counts.waiting,
		WaitingByBudget:    map[string]int{},
		PausedBy:           map[string]int{},
		Depth:              map[int]int{},
		OtherDepth:         int(q.counts.depths[mostPriorities]),
		Unfinished:         (clock.Instant(busy.Len()) * s.now).Sub(q.workers.startSum),
		AdaptiveReconciles: q.adaptive[slots.Reconciles].limit,
		AdaptiveCalls:      q.adaptive[slots.Calls].limit,
	}
	load.Waiting[notWaiting] = 0
	for i, priority := range q.counts.priorities {
		load.Depth[priority] = int(q.counts.depths[i])
	}
	if q.tuner != nil {
		load.AutoLimit, load.AutoReason = q.tuner.Limit(), q.tuner.Reason()
	}
	q.readGauges(&load)
	for c := range inBatches(s, q.calls.Values()) {
		if c.deadline < s.now {
			load.Overdue++
		}
	}
	var longest *entry[K]
	since := clock.Never
	for group := range inBatches(s, q.slots.Groups()) {
		for r := range slots.Resources {
			q.countWaiting(group, r, &load)
			if e, at := q.longestWaiting(group, r, since); e != nil {
				longest, since = e, at
			}
		}
	}
	if longest != nil {
		load.LongestWaiting = KeyAge{fmt.Sprint(longest.key), s.now.Sub(since)}
	}
	return load
}

func (q *Queue[K]) countWaiting(group *slots.Group, r slots.Resource, load *Load) {
	count := group.Len(r)
	if count == 0 {
		return
	}
	reason, source, lacks := q.obstacle(group, r)
	if load.Waiting[reason] += count; reason == OverBudget {
		load.WaitingByBudget[source] += count
	} else if source != "" {
		load.PausedBy[source] += count
	}
	switch {
	case lacks == slots.Calls:
		load.Parked += count
	case r == slots.Calls:
		load.Reserved, load.Due = load.Reserved+count, load.Due+count
	default:
		load.Due += count
	}
}

var reasons = [slots.Obstacles]Reason{
	// A worker is on its way.
	slots.NoObstacle:     Concurrency,
	slots.Paused:         Paused,
	slots.Throttled:      Throttled,
	slots.OverBudget:     OverBudget,
	slots.RetryRate:      RetryRate,
	slots.RateLimit:      RateLimit,
	slots.ReconcileLimit: Concurrency,
	slots.CallLimit:      AsyncSlot,
}

// obstacle returns what keeps a group's keys that wait for a resource from starting, and which
// resource they lack. A parked key whose async slot is free lacks only a start.
func (q *Queue[K]) obstacle(group *slots.Group, r slots.Resource) (reason Reason, source string, lacks slots.Resource) {
	obstacle, source := group.Obstacle(r)
	if obstacle == slots.NoObstacle && r == slots.Calls {
		return q.obstacle(group, slots.Reconciles)
	}
	switch halted := q.halted(); {
	case halted == Shutdown:
		return Shutdown, "", r
	case obstacle != slots.Paused && (halted == Startup || !q.workers.present):
		return Startup, "", r
	case obstacle == slots.ReconcileLimit && q.adaptive[slots.Reconciles].limit != 0,
		obstacle == slots.CallLimit && q.adaptive[slots.Calls].limit != 0:
		return Adaptive, "", r
	default:
		return reasons[obstacle], source, r
	}
}
