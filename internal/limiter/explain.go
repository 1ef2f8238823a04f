package limiter

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// KeyStatus says what a queue is doing about one key.
type KeyStatus struct {
	Tenant   string
	Priority int
	// RunningSince is zero unless a reconcile runs.
	RunningSince time.Time
	// Waiting is true if a further start is wanted. Wait and Until then say what it waits for. Until is
	// zero where the wait is not a matter of time.
	Waiting bool
	slots.Wait
	Until time.Time
	// Failures counts the reconciles that have failed in a row.
	Failures int
	Calls    []CallStatus
}

// CallStatus is the state of one async call. A permit has no name.
type CallStatus struct {
	Name     string
	State    outcomes.State
	Failures int
}

// Explain returns the status of a key, or false if the queue knows nothing of it.
func (q *Queue[K]) Explain(key K) (KeyStatus, bool) {
	s := q.scheduler
	s.lock()
	defer s.unlock()
	e := q.entries.Get(key)
	if e == nil {
		return KeyStatus{}, false
	}
	status := KeyStatus{Tenant: e.group.Tenant, Priority: e.priority, Wait: slots.Wait{Reason: e.waitsFor}}
	if e.worker != nil {
		status.RunningSince = s.timeOf(e.startedAt)
	}
	if retry := e.retry(); retry != nil {
		status.Failures = retry.Failures
	}
	switch {
	case e.item.Waits():
		status.Wait, _ = q.waitOf(e.group, slots.Reconciles)
	case e.async != nil && e.async.item.Waits():
		status.Wait, _ = q.waitOf(e.group, slots.Calls)
	case e.waitsFor != waits.None && !e.isDue():
		at, _, _ := q.nextStart(e)
		if at == clock.Never {
			at, _ = q.earliestStart(e)
		}
		status.Until = s.timeOf(at)
	}
	status.Waiting = status.Reason != waits.None
	if e.async != nil {
		for c := range e.async.calls.All() {
			status.Calls = append(status.Calls, CallStatus{Name: c.Name, State: c.State(), Failures: c.Retry.Failures})
		}
		slices.SortFunc(status.Calls, func(a, b CallStatus) int { return cmp.Compare(a.Name, b.Name) })
	}
	return status, true
}
