package autolimit

import "math"

// The gain, as a share of the step, for which the higher of two limits wins.
const (
	neededGain       = 0.2
	neededGainShared = 0.7
)

// fewWorkers is the limit under which a rise is kept on less evidence.
const fewWorkers = 8

// How long a service is taken to be shared, in rounds.
const (
	firstSharedFor = 200
	lastSharedFor  = 2000
)

// sharing remembers that another client seems to compete for the service.
type sharing struct {
	// left counts down from length. That doubles when the suspicion soon returns, and fades otherwise.
	left, length float64
}

// suspect starts or renews the suspicion, and reports whether it is new.
func (s *sharing) suspect() (isNew bool) {
	isNew = s.left <= 0
	if isNew {
		s.length = min(max(2*s.length, firstSharedFor), lastSharedFor)
	}
	s.left = s.length
	return isNew
}

func (s *sharing) pass(rounds float64) {
	s.left -= rounds
	if s.left <= 0 {
		s.length = max(s.length-rounds, 0)
	}
}

func (s *sharing) neededGain() float64 {
	if s.left > 0 {
		return neededGainShared
	}
	return neededGain
}

// step is the length of the step on trial.
func (s *search) step() float64 { return math.Abs(math.Log(float64(s.target) / float64(s.held))) }

// judge ends the trial if there is enough to go by.
func (s *search) judge(peak int) {
	if s.cutWasNeeded() {
		s.keep(false)
		if s.base.mostlyFails() && min(s.held, peak) > s.least {
			s.cut(peak)
		}
		return
	}
	rising, higher, lower := s.target > s.held, &s.recent, &s.base
	if !rising {
		higher, lower = lower, higher
	}
	gain, failsMore := higher.logRate()-lower.logRate(), higher.failsMoreThan(lower)
	if failsMore {
		gain += (higher.logSuccessShare() - lower.logSuccessShare()) / 2
	}
	higherWins, known := s.verdict(gain - s.sharing.neededGain()*s.step())
	if !known && s.recent.total() < maxRounds*float64(s.held) {
		return
	}
	if failsMore || rising && !higherWins {
		s.failsAbove = failsMore
	}
	if higherWins == rising {
		s.keep(rising && gain < neededGainShared*s.step())
	} else {
		s.undo()
	}
}

// verdict says which limit is ahead, given the higher one's margin, and whether that can be trusted.
func (s *search) verdict(margin float64) (higherWins, known bool) {
	errors := beyondChance
	switch {
	case margin <= 0:
	case s.target < s.held:
		errors /= 2 // A lower limit that seems worse costs work for as long as it is tried.
	case s.recent.endedShare() < s.base.endedShare()*math.Exp(-s.step()/2):
		return false, false // The added workers may be hanging, which shows only when they time out.
	case s.held < fewWorkers:
		errors /= 2 // Evidence comes slowly, and a few workers too many do little harm.
	}
	return margin > 0, math.Abs(margin) >= errors*s.noise.errorOf(&s.base, &s.recent) || s.precise(&s.recent, s.step())
}

// cutWasNeeded reports whether a lower limit wins whatever the rates are: nothing succeeded at the
// higher one, or most still fails but less of it.
func (s *search) cutWasNeeded() bool {
	return s.target < s.held && (s.base.successes == 0 || s.recent.mostlyFails() && s.base.failsMoreThan(&s.recent))
}

// abandonRise undoes a rise in the middle of a round if it has made most reconciles fail, and
// reports whether it did.
func (s *search) abandonRise(round tally) bool {
	if s.target <= s.held {
		return false
	}
	round.add(s.recent, 1)
	if !round.mostlyFails() || !round.failsMoreThan(&s.base) {
		return false
	}
	s.undo()
	s.failsAbove = true
	s.reason = Failures
	return true
}

func (s *search) keep(endIsNear bool) {
	reason := LowerDidAsWell
	if s.target > s.held {
		reason = HigherPaid
	}
	s.plan.kept(s.step(), endIsNear)
	s.held = s.target
	s.base = s.recent
	s.recent = tally{}
	s.reason = reason
}

func (s *search) undo() {
	reason := LowerDidWorse
	if s.target > s.held {
		reason = HigherDidNotPay
	}
	s.plan.undone(s.step(), s.plan.steps[s.plan.next] <= s.leastStep() || s.limitAfter(s.leastStep()) == s.target)
	s.moveTo(s.held, reason)
}
