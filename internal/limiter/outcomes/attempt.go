package outcomes

import (
	"slices"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
)

// Ask answers a reconcile that wants to make an attempt. It returns the earlier attempt that is to be
// shown instead, if any, or else whether the new one may start. If neither, the reconcile must wait.
func (s *Set) Ask(attempt *Call, object Object, now clock.Instant) (shown *Call, mayStart bool) {
	previous, rival := s.find(attempt)
	if previous != nil {
		shown, stands := s.repeat(previous, object, now)
		if !stands {
			// The key is being parked or started now; the old attempt need not queue it as well.
			previous.Retry.Pending = false
			previous.askedAgain = false
		}
		s.setTimers(previous)
		if stands {
			return shown, false
		}
	}
	if rival != nil {
		rival.awaited = true
	}
	return nil, rival == nil
}

// find returns the earlier attempt at the same call, and another call that runs for the same object.
func (s *Set) find(attempt *Call) (previous, rival *Call) {
	for _, c := range s.byObject.Get(attempt.objectName) {
		switch {
		case c.objectUID != attempt.objectUID:
		case c.Name == attempt.Name && c.isPermit == attempt.isPermit:
			previous = c
		case c.phase == running:
			rival = c
		}
	}
	return previous, rival
}

// repeat gives an attempt's state to a reconcile, unless it is time for a new attempt.
func (s *Set) repeat(c *Call, object Object, now clock.Instant) (shown *Call, stands bool) {
	s.clearUndelivered(c)
	edited := object.GetGeneration() > c.Generation
	switch c.phase {
	case running:
		c.askedAgain = true
		c.awaited = c.awaited || edited
		c.obsolete = false
		return c, true
	case succeeded:
		c.idleSince = now
		if c.receiver == nil {
			c.receivedVersion = object.GetResourceVersion()
		}
	case settled:
		if c.supersededBy(object) {
			return nil, false
		}
		c.askedAgain = true
	default:
		c.idleSince = now
		over := edited || (!c.failure.Terminal && s.bounds.End(&c.Retry) <= now)
		if c.phase == reported && c.receiver == nil && over {
			return nil, false
		}
		s.keepIfTerminal(c)
		if c.Retry.Quiet || c.isPermit {
			c.Retry.Pending = !c.failure.Terminal
			return nil, true
		}
	}
	if c.receiver == nil {
		s.received = append(s.received, c)
	}
	c.receiver = object
	return c, true
}

// keepIfTerminal stops a terminal failure from ageing while every reconcile asks for it, however
// rare they are. One that does not ask, as after a deletion, starts its ten minutes.
func (s *Set) keepIfTerminal(c *Call) {
	if c.failure.Terminal {
		c.idleSince = clock.Never
		s.terminal = append(s.terminal, c)
	}
}

// Start records that an attempt runs, after Ask has allowed it. If the object has been recreated,
// its predecessor's failures are dropped, and Start reports whether there were any.
func (s *Set) Start(attempt *Call) (droppedFailures bool) {
	previous, _ := s.find(attempt)
	if previous == nil {
		droppedFailures = s.dropPredecessors(attempt)
	} else {
		attempt.Retry = previous.Retry
		if previous.phase == reported {
			attempt.previous = previous
		}
		s.Forget(previous)
	}
	s.add(attempt, running)
	return droppedFailures
}

// dropPredecessors leaves successes to expire, in case the two objects live in different clusters
// and only share a name.
func (s *Set) dropPredecessors(attempt *Call) (hadFailures bool) {
	for _, c := range slices.Clone(s.byObject.Get(attempt.objectName)) {
		if c.objectUID == attempt.objectUID {
			continue
		}
		hadFailures = hadFailures || c.Retry.Failures > 0
		if c.phase == running {
			s.countFailing(c, -1)
			c.obsolete = true
			c.previous = nil
			c.Retry = backoff.Retry{}
		} else if c.State() == Failed {
			s.Forget(c)
		}
	}
	return hadFailures
}

// Obsolete reports whether the call's object was recreated while it ran, so that its failure is of
// no interest.
func (c *Call) Obsolete() bool { return c.obsolete }

// Succeed ends a running call.
func (s *Set) Succeed(c *Call, value any, now clock.Instant) {
	s.Forget(c)
	c.Value = value
	c.Retry = backoff.Retry{}
	c.idleSince = now
	c.askedAgain = false
	c.previous = nil
	s.markUndelivered(c)
	if !c.isPermit {
		s.add(c, succeeded)
	}
}

// Fail ends a running call. retry is the call's own, with this failure counted.
func (s *Set) Fail(c *Call, err error, failure backoff.Failure, retry backoff.Retry, now clock.Instant) {
	s.Forget(c)
	c.Err = err
	c.failure = failure
	c.Retry = retry
	c.idleSince = now
	c.previous = nil
	if c.isPermit || retry.Quiet {
		// Nobody is told of these, so the key need only come back for the retry.
		s.add(c, reported)
	} else {
		s.add(c, failed)
	}
	if c.phase == failed || c.awaited || failure.Terminal {
		s.markUndelivered(c)
	}
}

// Abandon ends a running call as if it had never started. It reports whether a reconcile was told to
// wait for it.
func (s *Set) Abandon(c *Call) (awaited bool) {
	s.Forget(c)
	if c.previous != nil {
		// Its count of failures still holds.
		s.add(c.previous, reported)
	}
	return c.awaited || c.askedAgain
}
