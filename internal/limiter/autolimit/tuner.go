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
	Probing         Reason = "it is checking whether the failures come from the load"
	BackAtCode      Reason = "nothing shows that less than the code's value gets more done"
)

// Reconcile is one that has ended.
type Reconcile struct {
	// Start and End are times since any one earlier instant.
	Start, End time.Duration
	Failed     bool
	// FailedBefore is true if the key's previous reconcile failed.
	FailedBefore bool
	// NotReady is true for one that is neither a success nor a failure. Only the time that it took counts.
	NotReady bool
	// Running counts the reconciles that ran at its end, itself included.
	Running int
	// Waiting is true if any key was due at its end, whatever held that key back.
	Waiting bool
}

func (r Reconcile) seconds() float64 { return (r.End - r.Start).Seconds() }

// Tuner finds the limit of one controller. It is not safe for concurrent use.
type Tuner struct {
	bounds Bounds
	floor  floor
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

// Bounds are what a Tuner stays within.
type Bounds struct {
	// Least and Most must be at least 1, and in order.
	Least, Most int
	// Code is the value in the controller's code. The limit goes under it only on evidence.
	Code int
}

func (b Bounds) floor() int { return min(max(b.Code, b.Least), b.Most) }

// New returns a Tuner whose limit is start, or the nearest that the bounds allow.
func New(bounds Bounds, start int) *Tuner {
	t := &Tuner{bounds: bounds, floor: floor{code: bounds.floor()}, settling: true}
	t.search = newSearch(t.floor.code, bounds.Most, start, Started)
	t.limit = t.search.target
	return t
}

// SetBounds changes the bounds. A limit outside them moves at once.
func (t *Tuner) SetBounds(bounds Bounds) {
	if bounds == t.bounds {
		return
	}
	target := t.target()
	t.bounds = bounds
	t.floor.code = bounds.floor()
	if t.floor.state == lifted {
		t.search.setBounds(bounds.Least, bounds.Most)
	} else {
		t.floor.enter(holding, t.last.End)
		t.search.setBounds(t.floor.code, bounds.Most)
	}
	if t.target() != target {
		t.beginSettling()
	}
	t.limit = min(max(t.limit, t.target()), bounds.Most)
}

// Limit returns how many reconciles may run at once.
func (t *Tuner) Limit() int { return t.limit }

// Reason returns why the limit is what it is.
func (t *Tuner) Reason() Reason { return t.search.reason }

// target is the limit that is wanted. The one in force may still be on its way down to it.
func (t *Tuner) target() int {
	if t.floor.state == probing {
		return t.bounds.Least
	}
	return t.search.target
}

func (t *Tuner) beginSettling() {
	t.round = round{}
	t.settling = true
}

// Deadline returns when Expire is due, or false unless the limit may be under the code's value.
func (t *Tuner) Deadline() (time.Duration, bool) {
	return t.floor.deadline, t.floor.allowsLess()
}

// Expire goes back to the code's value if the deadline has passed. Hung work could otherwise fill a
// lower limit for good, since no reconcile would end to raise it.
func (t *Tuner) Expire(now time.Duration) {
	before := t.floor.state
	t.floor.expire(now)
	if t.floor.state != before {
		t.followFloor()
		t.movedAt = now
		t.limit = max(t.limit, t.target())
	}
}

// Observe takes in a reconcile that has ended, and reports whether the limit has changed.
// Reconciles must come in the order of their ends.
func (t *Tuner) Observe(r Reconcile) (changed bool) {
	limit, target, before := t.limit, t.target(), t.floor.state
	if before == holding || before == lifted {
		t.measure(r)
	}
	atFloor := max(t.search.held, t.search.target) == t.floor.code
	t.floor.observe(r, atFloor && min(r.Running, t.floor.code) > t.bounds.Least)
	if t.floor.state != before {
		t.followFloor()
	} else if before == lifted && min(t.search.held, t.search.target) >= t.floor.code {
		t.floor.enter(holding, r.End)
		t.search.least = t.floor.code
	}
	moved := t.target() != target
	if moved {
		t.beginSettling()
		t.movedAt = r.End
	}
	t.follow(r, moved)
	t.last = r
	return t.limit != limit
}

// followFloor starts the search afresh, after the floor has changed its state.
func (t *Tuner) followFloor() {
	switch t.floor.state {
	case lifted:
		t.search = newSearch(t.bounds.Least, t.bounds.Most, t.floor.firstLowerLimit(), Failures)
	case holding:
		t.search = newSearch(t.floor.code, t.bounds.Most, t.floor.code, BackAtCode)
	case probing, refilling, confirming:
		t.search.reason = Probing
	}
	t.beginSettling()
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
	case r.NotReady, t.isBrokenObject(r):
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
		t.round = round{}
		t.settling = false
	}
}

// isBrokenObject reports whether a key has failed again while few others begin to.
func (t *Tuner) isBrokenObject(r Reconcile) bool {
	if r.Failed && r.FailedBefore {
		return t.newFailures < 0.25
	}
	t.newFailures *= 15.0 / 16
	if r.Failed {
		t.newFailures += 1.0 / 16
	}
	return false
}

// follow brings the limit to the target. On the way down it always keeps one slot that is known to
// turn over: if all that still runs were hung, no reconcile would end to bring the limit up again.
func (t *Tuner) follow(r Reconcile, moved bool) {
	if moved || r.Start >= t.keptAt {
		t.older = r.Running - 1
		t.keptAt = r.End
	} else {
		// r.Running cannot stand in for this count: the kept slot may not have been filled yet.
		t.older--
	}
	t.limit = max(min(t.limit, t.older+1), t.target())
}
