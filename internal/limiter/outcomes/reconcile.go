package outcomes

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
)

// firstRecheck is the least wait for a cache to show the write that followed an outcome.
const firstRecheck = 100 * time.Millisecond

// BeginReconcile clears the reasons to reconcile that this start satisfies.
func (s *Set) BeginReconcile(now clock.Instant) {
	s.undelivered = 0
	s.recheckAt = 0
	s.round++
	for s.retries.MinRank() <= now {
		c := s.retries.Min()
		c.Retry.Pending = false
		s.setTimers(c)
	}
	for _, c := range s.terminal {
		c.idleSince = now
		s.setTimers(c)
	}
	s.terminal = nil
}

// WaitOfReceivedFailure returns the code's wait for a failure that the running reconcile has
// received, so that returning the call's error does not count twice.
func (s *Set) WaitOfReceivedFailure() (backoff.CodeWait, bool) {
	for _, c := range s.received {
		if c.State() == Failed && !c.failure.Terminal {
			return c.Retry.Code, true
		}
	}
	return backoff.CodeWait{}, false
}

// AbandonReconcile is for a reconcile that still runs, and whose end will not be heard of. The next
// one receives its outcomes again. Its objects are not read, since it may be writing to them.
func (s *Set) AbandonReconcile() {
	for _, c := range s.received {
		c.receiver = nil
		if c.State() == Failed {
			c.Retry.Pending = !c.failure.Terminal
		}
		s.setTimers(c)
	}
	s.received = nil
}

// EndReconcile moves on the outcomes that the reconcile received. endedWell means with no error and
// no Requeue, and conflict that its error was one. It reports whether to reconcile again at once.
func (s *Set) EndReconcile(endedWell, conflict bool, now clock.Instant) (again bool) {
	for _, c := range s.received {
		switch {
		case c.phase == gone:
		case c.phase == failed && conflict && !c.failure.Conflict:
			// The failure has not reached the object's status yet. The reconcile's own backoff brings
			// the key back; the call's may be long over.
		case c.State() == Failed:
			// Only once: a later edit brings its own event, when the cache shows it.
			again = again || (c.phase == failed && c.receiver.GetGeneration() > c.Generation)
			c.phase = reported
			c.Retry.Pending = !c.failure.Terminal
		case endedWell:
			s.settle(c, now)
		}
		c.receiver = nil
		s.setTimers(c)
	}
	s.received = nil
	return again
}

func (s *Set) settle(c *Call, now clock.Instant) {
	if c.phase == succeeded {
		c.phase = settled
		c.idleSince = now
		c.writtenVersion = c.receiver.GetResourceVersion()
	}
	if c.receiver.GetGeneration() > c.Generation {
		// A predicate may filter the event of the status write, so look again, less and less often.
		c.askedAgain = true
		if at := now.Add(max(firstRecheck, now.Sub(c.idleSince))); s.recheckAt == 0 || at < s.recheckAt {
			s.recheckAt = at
		}
	}
}
