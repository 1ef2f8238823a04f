package limiter

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/autolimit"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/recent"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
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
	Waiting [waits.Reasons]int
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
	waiting  [waits.Reasons]int
	reserved int

	priorities []int
	// depths has one for each of priorities, and a last one for all others.
	depths [mostPriorities + 1]int32
}

func (c *counts) setReason(current *waits.Reason, next waits.Reason) {
	c.waiting[*current]--
	c.waiting[next]++
	*current = next
}

func (c *counts) addDepth(priority int, change int32) {
	i := slices.Index(c.priorities, priority)
	if i < 0 {
		i = len(c.priorities)
		if i < mostPriorities {
			c.priorities = append(c.priorities, priority)
		}
	}
	c.depths[i] += change
}

// Load returns the queue's state.
func (q *Queue[K]) Load() Load {
	load, longestWaiting, longestRunning := q.lockAndReadLoad()
	// Only now, because a key's String method is the user's code.
	if longestWaiting != nil {
		load.LongestWaiting.Key = fmt.Sprint(longestWaiting.key)
	}
	if longestRunning != nil {
		load.LongestRunning.Key = fmt.Sprint(longestRunning.key)
	}
	return load
}

func (q *Queue[K]) lockAndReadLoad() (load Load, longestWaiting, longestRunning *entry[K]) {
	s := q.scheduler
	s.lock()
	defer s.unlock()
	load = q.readCounts()
	q.readGauges(&load)
	for c := range q.calls.Values() {
		if c.deadline < s.now {
			load.Overdue++
		}
	}
	if q.workers.busy.Len() > 0 {
		longestRunning = q.workers.busy.Front().entry
		load.LongestRunning.Age = s.now.Sub(longestRunning.startedAt)
	}
	since := clock.Never
	for group := range q.slots.Groups() {
		for r := range slots.Resources {
			q.countWaiting(group, r, &load)
			if e, at := q.longestWaiting(group, r, since); e != nil {
				longestWaiting = e
				since = at
				load.LongestWaiting.Age = s.now.Sub(at)
			}
		}
	}
	return load, longestWaiting, longestRunning
}

// readCounts returns the part of the load that is kept up to date.
func (q *Queue[K]) readCounts() Load {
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
		Unfinished:         (clock.Instant(busy.Len()) * q.scheduler.now).Sub(q.workers.startSum),
		AdaptiveReconciles: q.adaptive[slots.Reconciles].limit,
		AdaptiveCalls:      q.adaptive[slots.Calls].limit,
	}
	load.Waiting[waits.None] = 0
	for i, priority := range q.counts.priorities {
		load.Depth[priority] = int(q.counts.depths[i])
	}
	if q.tuner != nil {
		load.AutoLimit = q.tuner.Limit()
		load.AutoReason = q.tuner.Reason()
	}
	return load
}

func (q *Queue[K]) countWaiting(group *slots.Group, r slots.Resource, load *Load) {
	count := group.Len(r)
	if count == 0 {
		return
	}
	wait, lacks := q.waitOf(group, r)
	load.Waiting[wait.Reason] += count
	if wait.Reason == waits.Budget {
		load.WaitingByBudget[wait.Source] += count
	} else if wait.Source != "" {
		load.PausedBy[wait.Source] += count
	}
	switch {
	case lacks == slots.Calls:
		load.Parked += count
	case r == slots.Calls:
		load.Reserved += count
		load.Due += count
	default:
		load.Due += count
	}
}

// waitOf returns what keeps a group's keys that wait for a resource from starting, and which
// resource they lack. A parked key whose async slot is free lacks only a start.
func (q *Queue[K]) waitOf(group *slots.Group, r slots.Resource) (wait slots.Wait, lacks slots.Resource) {
	wait = group.Wait(r)
	if wait.Reason == waits.None && r == slots.Calls {
		return q.waitOf(group, slots.Reconciles)
	}
	switch halted := q.halted(); {
	case halted == waits.Shutdown:
		return slots.Wait{Reason: waits.Shutdown}, r
	case wait.Reason != waits.Paused && (halted == waits.Startup || !q.workers.present):
		return slots.Wait{Reason: waits.Startup}, r
	case wait.Reason == waits.Concurrency && q.adaptive[slots.Reconciles].limit != 0,
		wait.Reason == waits.AsyncSlot && q.adaptive[slots.Calls].limit != 0:
		return slots.Wait{Reason: waits.Adaptive}, r
	case wait.Reason == waits.None:
		// A worker is on its way.
		return slots.Wait{Reason: waits.Concurrency}, r
	default:
		return wait, r
	}
}
