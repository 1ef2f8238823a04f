package outcomes

import (
	"iter"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
)

const (
	// settledLife is how long a success is repeated after it has settled, for caches that lag.
	settledLife = 30 * time.Second
	// UnaskedLife is how long an outcome is kept that nobody asks for.
	UnaskedLife = 10 * time.Minute
)

// Set holds the calls of one key. The zero value is empty.
type Set struct {
	// byObject is by the object's name. A key may make calls for thousands of children.
	byObject collections.Table[string, []*Call]
	bounds   backoff.Bounds

	// failing counts the calls whose last attempt failed.
	failing int
	// undelivered counts the calls that have ended since the last reconcile began, and that it has not
	// received. round counts the reconciles.
	undelivered, round int
	// received are the outcomes that the running reconcile has received.
	received []*Call
	// terminal are the terminal failures that do not age before the next reconcile.
	terminal []*Call
	// recheckAt, if set, is when to reconcile again to see whether the cache has caught up.
	recheckAt clock.Instant

	retries, settled, unasked collections.Heap[clock.Instant, *Call]
}

// Empty reports whether there is nothing to remember.
func (s *Set) Empty() bool { return s.byObject.Len() == 0 && s.undelivered == 0 }

// Failing reports whether some call's last attempt failed.
func (s *Set) Failing() bool { return s.failing > 0 }

// HasUndelivered reports whether a call has ended and the key should hear of it at once.
func (s *Set) HasUndelivered() bool { return s.undelivered > 0 }

// All yields the calls, in no order.
func (s *Set) All() iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		for calls := range s.byObject.Values() {
			for _, c := range calls {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// NextReconcile returns when the key is to be reconciled again, or Never. If that is for a retry, it
// returns that too.
func (s *Set) NextReconcile() (clock.Instant, *backoff.Retry) {
	switch at := s.retries.MinRank(); {
	case s.recheckAt != 0 && s.recheckAt < at:
		return s.recheckAt, nil
	case at != clock.Never:
		return at, &s.retries.Min().Retry
	default:
		return clock.Never, nil
	}
}

// SetBounds sets the bounds of all backoffs, those under way included.
func (s *Set) SetBounds(bounds backoff.Bounds) {
	if s.bounds != bounds {
		s.bounds = bounds
		for c := range s.All() {
			s.setTimers(c)
		}
	}
}

// Expire drops the outcomes whose time is up, and returns when the next one's is. With keepUnasked,
// for a key whose reconcile is sure to come, only settled ones go. It also reports whether the key
// is to be reconciled, because whoever got a repeat may truly have needed a new call.
func (s *Set) Expire(now clock.Instant, keepUnasked bool) (next clock.Instant, reconcile bool) {
	for s.settled.MinRank() <= now {
		reconcile = reconcile || s.settled.Min().askedAgain
		s.Forget(s.settled.Min())
	}
	if keepUnasked {
		return s.settled.MinRank(), reconcile
	}
	for s.unasked.MinRank() <= now {
		s.Forget(s.unasked.Min())
	}
	return min(s.settled.MinRank(), s.unasked.MinRank()), reconcile
}

// Forget drops a call and its backoff, if the set still has it.
func (s *Set) Forget(c *Call) {
	if c.phase == gone {
		return
	}
	s.countFailing(c, -1)
	s.clearUndelivered(c)
	c.phase = gone
	c.receiver = nil
	c.Retry.Pending = false
	s.setTimers(c)
	if calls := slices.DeleteFunc(s.byObject.Get(c.objectName), func(other *Call) bool { return other == c }); len(calls) > 0 {
		s.byObject.Put(c.objectName, calls)
	} else {
		s.byObject.Remove(c.objectName)
	}
}

func (s *Set) add(c *Call, p phase) {
	c.phase = p
	s.countFailing(c, 1)
	s.setTimers(c)
	s.byObject.Put(c.objectName, append(s.byObject.Get(c.objectName), c))
}

func (s *Set) countFailing(c *Call, change int) {
	if c.Retry.Failures > 0 {
		s.failing += change
	}
}

func (s *Set) markUndelivered(c *Call) {
	s.undelivered++
	c.undeliveredIn = s.round + 1
}

func (s *Set) clearUndelivered(c *Call) {
	if c.undeliveredIn == s.round+1 {
		s.undelivered--
		c.undeliveredIn = 0
	}
}

// setTimers puts a call in the one heap that fits its phase, if any. Every change to a call ends here.
func (s *Set) setTimers(c *Call) {
	s.retries.Remove(&c.retryTimer)
	s.settled.Remove(&c.settledTimer)
	s.unasked.Remove(&c.unaskedTimer)
	switch {
	case c.phase == gone || c.phase == running:
	case c.phase == settled:
		s.settled.Put(&c.settledTimer, c, c.idleSince.Add(settledLife), 0)
	case c.Retry.Pending:
		s.retries.Put(&c.retryTimer, c, s.bounds.End(&c.Retry), 0)
	default:
		s.unasked.Put(&c.unaskedTimer, c, c.idleSince.Add(UnaskedLife), 0)
	}
}
