package autolimit

import "time"

// Reason says why the limit is what it is, in words for the user.
type Reason string

// The values of Reason.
const (
	Started         Reason = "it has not moved yet"
	Bounded         Reason = "min or max changed"
	TryingHigher    Reason = "it is trying a higher limit"
	HigherPaid      Reason = "this got more done than a lower limit"
	HigherDidNotPay Reason = "a higher limit did not pay"
	TryingLower     Reason = "it is trying a lower limit"
	LowerDidAsWell  Reason = "this did as well as a higher limit"
	LowerDidWorse   Reason = "a lower limit got less done"
	Failures        Reason = "most reconciles failed at a higher limit"
)

// Reconcile is one that has ended.
type Reconcile struct {
	// Start and End are times since any one earlier instant.
	Start, End time.Duration
	Failed     bool
	// FailedBefore is true if the key's previous reconcile failed. It is read only if Failed is true.
	FailedBefore bool
	// Running counts the reconciles that ran at its end, itself included.
	Running int
	// Waiting is true if any key was due at its end, whatever held that key back.
	Waiting bool
}

func (r Reconcile) seconds() float64 { return (r.End - r.Start).Seconds() }

// Tuner finds the limit of one controller. It is not safe for concurrent use.
type Tuner struct {
	search search
	round  round
	// settling is true in the first round after a move, which still shows the earlier limit.
	settling bool

	// limit follows the search's target: up at once, and down as reconciles end.
	limit int
	// movedAt is when the target last moved, and keptAt when a slot above it was last kept.
	movedAt, keptAt time.Duration
	// older counts the reconciles that ran beside the kept slot at keptAt, and still run.
	older int

	last Reconcile
	// newFailures is the share of failures among about the last 16 reconciles, repeated ones aside.
	newFailures float64
}

// New returns a Tuner that stays between two bounds, which must be at least 1 and in order.
func New(least, most, start int) *Tuner {
	t := &Tuner{search: newSearch(least, most, start, Started), settling: true}
	t.limit = t.search.target
	return t
}

// SetBounds changes the bounds. A limit outside them moves at once.
func (t *Tuner) SetBounds(least, most int) {
	target := t.search.target
	if t.search.setBounds(least, most); t.search.target != target {
		t.round, t.settling = round{}, true
	}
	t.limit = min(max(t.limit, t.search.target), most)
}

// Limit returns how many reconciles may run at once.
func (t *Tuner) Limit() int { return t.limit }

// Reason returns why the limit is what it is.
func (t *Tuner) Reason() Reason { return t.search.reason }

// Observe takes in a reconcile that has ended, and reports whether the limit has changed.
// Reconciles must come in the order of their ends.
func (t *Tuner) Observe(r Reconcile) (changed bool) {
	limit, target := t.limit, t.search.target
	t.measure(r)
	moved := t.search.target != target
	if moved {
		t.round, t.settling, t.movedAt = round{}, true, r.End
	}
	t.follow(r, moved)
	t.last = r
	return t.limit != limit
}

func (t *Tuner) measure(r Reconcile) {
	if r.End <= r.Start {
		return // The clock is too coarse for this reconcile.
	}
	elapsed := (r.End - t.last.End).Seconds()
	if !t.last.Waiting {
		elapsed = min(elapsed, r.seconds()) // Idle time is not the limit's doing.
	}
	t.round.pass(elapsed, r, t.search.target)

	fresh := r.Start >= t.movedAt
	switch {
	case t.isBrokenObject(r):
		t.round.brokenTime += r.seconds()
		return
	case r.Failed && (!fresh || r.Running > t.search.target):
		return // A failure under a higher limit says nothing about this one.
	}
	t.round.count(r, fresh)
	if r.Failed && t.search.abandonRise(t.round.tally) {
		return
	}
	if t.round.over(t.search.target, t.search.base.usualTime()) {
		// Timeouts are slow, so a round of nothing else is not waited for twice.
		if !t.settling || t.round.successes == 0 {
			t.search.take(&t.round)
		}
		t.round, t.settling = round{}, false
	}
}

// isBrokenObject reports whether a key has failed again while few others begin to.
func (t *Tuner) isBrokenObject(r Reconcile) bool {
	if r.Failed && r.FailedBefore {
		return t.newFailures < 0.25
	}
	if t.newFailures *= 15.0 / 16; r.Failed {
		t.newFailures += 1.0 / 16
	}
	return false
}

// follow brings the limit to the target. On the way down it always keeps one slot that is known to
// turn over: if all that still runs were hung, no reconcile would end to bring the limit up again.
func (t *Tuner) follow(r Reconcile, moved bool) {
	if moved || r.Start >= t.keptAt {
		t.older, t.keptAt = r.Running-1, r.End
	} else {
		// r.Running cannot stand in for this count: the kept slot may not have been filled yet.
		t.older--
	}
	t.limit = max(min(t.limit, t.older+1), t.search.target)
}
