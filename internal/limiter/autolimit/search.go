package autolimit

import "math"

const (
	// precision is the standard error, as a share of the step, at which measuring ends.
	precision = 0.17
	// usualRounds is how long a trial should take. It sets the least step that noise allows, up to maxLeastStep.
	usualRounds  = 10
	maxLeastStep = 0.36
	// maxRounds ends a measurement however noisy it is.
	maxRounds = 50
	// These are the least changes of the rate at one limit that start the search again, and that
	// suggest another client.
	minShift       = 0.15
	minSharedShift = 0.05
)

// search chooses limits, one round at a time.
type search struct {
	least, most int
	// held is the best limit known. target is the same, or the limit on trial.
	held, target int
	reason       Reason
	// base is what has been measured at held. recent is what has been measured at target since.
	base, recent tally
	// failsAbove is true if the last rise was undone because of failures.
	failsAbove bool

	plan    plan
	noise   noise
	sharing sharing
}

func newSearch(least, most, start int, reason Reason) search {
	start = min(max(start, least), most)
	return search{least: least, most: most, held: start, target: start, reason: reason, plan: newPlan(up, maxStep)}
}

func (s *search) setBounds(least, most int) {
	switch {
	case min(s.held, s.target) < least || max(s.held, s.target) > most:
		*s = newSearch(least, most, s.target, Bounded)
	case least != s.least || most != s.most:
		s.least = least
		s.most = most
		s.plan = newPlan(s.plan.next, maxStep/2)
	}
}

func (s *search) moveTo(target int, reason Reason) {
	s.target = target
	s.reason = reason
	s.recent = tally{}
	s.noise.last = tally{}
}

// take acts on a round that is over.
func (s *search) take(o *round) {
	if !o.hasBacklog() && !o.mayBeOverloaded() {
		return
	}
	s.noise.learn(&o.tally)
	s.sharing.pass(o.total() / float64(s.target))
	s.recent.add(o.tally, 1)
	switch {
	case s.target > s.held && !o.hasBacklog():
		s.undo() // The rise has sent the backlog into backoff.
	case s.target != s.held:
		s.judge(o.peak)
	case s.beginsToFail(&o.tally) && min(s.held, o.peak) > s.least:
		s.base = o.tally
		s.cut(o.peak)
	default:
		s.hold(o)
	}
}

func (s *search) beginsToFail(round *tally) bool {
	return round.mostlyFails() &&
		(s.base.total() == 0 || round.failsMoreThan(&s.base) || s.base.successes+round.successes == 0)
}

// cut tries a much lower limit at once. It starts from what ran, which may be far under the limit.
func (s *search) cut(peak int) {
	divisor := 2
	if s.base.successes == 0 {
		divisor = 4
	}
	s.plan = newPlan(down, maxStep)
	s.moveTo(max(min(s.held, peak)/divisor, s.least), Failures)
}

// hold measures the held limit, and starts a trial when one is due.
func (s *search) hold(o *round) {
	if s.shifted() {
		return
	}
	s.plan.rest -= o.total() / float64(s.held)
	step := s.nextStep()
	// In a rest, recent grows until it could show a shift.
	if s.recent.successes < minRoundSize || s.plan.resting() && !s.precise(&s.recent, step) {
		return
	}
	if s.plan.resting() || s.precise(&s.base, step) {
		s.base.add(s.base, -0.5)
	}
	s.base.add(s.recent, 1)
	s.recent = tally{}
	if s.precise(&s.base, 2*step) || s.base.total() >= 2*usualRounds*float64(s.held) {
		s.try(o.waitsFor(s.held))
	}
}

// shifted starts the search again if the service has changed, and reports whether it has.
func (s *search) shifted() bool {
	if s.base.total() == 0 {
		return false
	}
	shift := s.recent.logRate() - s.base.logRate()
	if math.Abs(shift) <= max(minSharedShift, beyondChance*s.noise.errorOf(&s.base, &s.recent)) {
		return false
	}
	// Failures, and the workers that broken objects take, explain a shift by themselves.
	suspected := s.recent.failures+s.base.failures+s.recent.brokenTime+s.base.brokenTime == 0 && s.sharing.suspect()
	if !suspected && math.Abs(shift) <= minShift {
		return false
	}
	s.plan = newPlan(up, maxStep/2)
	if shift < 0 {
		s.plan.next = down
	}
	s.base = tally{}
	s.recent = tally{}
	return true
}

// try starts the next trial that is possible, unless the plan comes to a rest first.
func (s *search) try(mayRise bool) {
	for !s.plan.resting() {
		switch target := s.limitAfter(s.nextStep()); {
		case target > s.held && mayRise:
			s.moveTo(target, TryingHigher)
			return
		case target < s.held:
			s.moveTo(target, TryingLower)
			return
		}
		s.plan.undone(s.nextStep(), true)
	}
}

func (s *search) nextStep() float64 { return max(s.plan.steps[s.plan.next], s.leastStep()) }

// leastStep is the shortest step whose effect can be measured in usualRounds. Failures show at any step.
func (s *search) leastStep() float64 {
	if s.plan.next == up && s.failsAbove {
		return minStep
	}
	return min(max(s.noise.errorAfter(usualRounds*s.held)/precision, minStep), maxLeastStep)
}

// limitAfter returns the limit one step from held, which is held itself only at a bound.
func (s *search) limitAfter(step float64) int {
	if s.plan.next == up {
		return min(max(int(math.Round(float64(s.held)*math.Exp(step))), s.held+1), s.most)
	}
	return max(min(int(math.Round(float64(s.held)/math.Exp(step))), s.held-1), s.least)
}

// precise reports whether a tally is enough to judge a step by.
func (s *search) precise(t *tally, step float64) bool {
	return s.noise.errorOf(t, t) <= precision*step || t.successes >= maxRounds*float64(s.held)
}
