package diagnosis

import (
	"fmt"
	"math"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// mostSlots is the greatest concurrency that a policy may have.
	mostSlots = 10000
	// A limit under fewSlots is raised fourfold, and any other is doubled.
	fewSlots = 8
	// harmlessSlots is too few to overload a service.
	harmlessSlots = 4
	// overloadCut divides the limit of a controller that overloads a service. The service must get
	// less than it can take, to work off what has piled up.
	overloadCut = 8
	// recoveryTime is how long that may take.
	recoveryTime Seconds = 60

	// clearStep and fewestSamples are the least that it takes to see what a step did through the noise.
	clearStep     = 1.5
	fewestSamples = 10
	// worthwhileShare is how much of a step's factor must come back as successes for it to pay.
	worthwhileShare = 0.25
)

// adviseOnFullSlots is for work that is healthy and fills its limit.
func (d *Diagnosis) adviseOnFullSlots() Advice {
	s := &d.slots
	full := fmt.Sprintf("Its limit on %s is reached.", s.work)
	if d.budget != nil {
		full = fmt.Sprintf("A budget for %s is used up.", s.work)
	}
	switch {
	case !d.Figures.Measured():
		advice := d.adviseToRaise(full + " Its report has no rates, as from an older Sluice, so whether they succeed is unknown.")
		advice.Fix = "Check its log for errors and client-side throttling first. " + advice.Fix
		return advice
	case !d.settled():
		return Advice{Diagnosis: full + " They have not been measured for long enough.", Fix: tryAgain}
	case s.running > 0 && countOf(s.recent) == 0:
		return Advice{Diagnosis: full + " None has ended lately, so there is nothing to go by.", Fix: tryAgain}
	}

	factor, before, now := d.resized(), workOf(s.recentBefore), workOf(s.recent)
	compared := fmt.Sprintf("%d %s at once get %s/s done, and %d got %s/s.", s.running, s.work, now.Done, s.runningBefore, before.Done)
	switch {
	case factor < 1 && mostlyFailed(s.recentBefore):
		return Advice{
			Diagnosis: fmt.Sprintf("%s They succeed now. With %d at once, most failed.", full, s.runningBefore),
			Fix:       "If it must go faster, raise the limit in small steps, and run advise after each.",
		}
	case min(countOf(s.recent), countOf(s.recentBefore)) < fewestSamples:
	case factor >= clearStep && float64(now.Done) < float64(before.Done)*(1+worthwhileShare*(factor-1)):
		// This many would do the same work, if each took no longer than it did before.
		enough := max(float64(s.runningBefore), float64(now.Done)*float64(before.Mean)*headroom)
		if now.Done <= before.Done*noise {
			enough = float64(s.runningBefore)
		}
		return Advice{
			Diagnosis: compared + " More workers would not help: they only wait for something that they all call.",
			Fix:       "Lower the limit, to take that load off it.",
			Change:    d.resize(enough / float64(s.running)),
		}
	case factor <= 1/clearStep && before.Done <= now.Done*noise:
		return Advice{
			Diagnosis: compared + " More workers would not help.",
			Fix:       "To go faster, find what they all call, and give it more capacity.",
		}
	}
	return d.adviseToRaise(full + " They succeed, so more at once should help.")
}

func (d *Diagnosis) adviseToRaise(diagnosis string) Advice {
	s := &d.slots
	factor := 2.0
	if s.limit < fewSlots {
		factor = 4
	}
	// No more are of use than there are keys.
	factor = min(factor, 1+float64(d.heldBack)/float64(max(s.limit, 1)))

	advice := Advice{Diagnosis: diagnosis, Change: d.resize(factor)}
	switch {
	case advice.Change == nil:
		advice.Fix = "Raise the limit, if it can go higher."
	case d.budget != nil:
		advice.Fix = "Raise the budget, if what it protects has room."
	case s.areAsync():
		advice.Fix = "Raise the limit, if the operator has the memory for more calls."
	default:
		advice.Fix = "Raise the limit, if the reconciler is safe to run for several objects at once."
		if d.Figures.Measured() {
			advice.Fix += " With --auto-concurrency MAX in its place, Sluice finds the number."
		}
	}
	return advice
}

func (d *Diagnosis) adviseOnAutoConcurrency(bounds *v1alpha1.AutoConcurrency) Advice {
	if limit := d.slots.limit; limit < bounds.Max || limit >= mostSlots {
		return Advice{
			Diagnosis: fmt.Sprintf("autoConcurrency has chosen %d, and raises that by itself for as long as more workers help.", limit),
			Fix:       "If it stays there, find what the reconciles call, and give it more capacity.",
		}
	}
	return Advice{
		Diagnosis: fmt.Sprintf("autoConcurrency has reached its max of %d.", bounds.Max),
		Fix:       "Let it look further.",
		Change: &Change{
			Setting: v1alpha1.SettingAutoConcurrency,
			Value:   fmt.Sprintf("%d,%d", ptr.Deref(bounds.Min, 1), min(2*int64(bounds.Max), mostSlots)),
		},
	}
}

// adviseOnOverload is for work that fills its limit and mostly fails.
func (d *Diagnosis) adviseOnOverload() Advice {
	s := &d.slots
	failing := describeFailing(s)
	factor, failedBefore := d.resized(), mostlyFailed(s.recentBefore)
	switch {
	case d.budget == nil && !s.areAsync() && d.controller.Limits.AutoConcurrency != nil:
		advice := d.adviseOnErrors(failing)
		advice.Fix = "autoConcurrency lowers the limit by itself if that helps. " + advice.Fix
		return advice
	case factor > 1 && !failedBefore && s.recentBefore.Succeeded > 0:
		return Advice{
			Diagnosis: fmt.Sprintf("%s. With %d at once, most succeeded, so %d overload something.", failing, s.runningBefore, s.running),
			Fix:       "Lower the limit again.",
			Change:    d.resize(1 / factor),
		}
	case failedBefore && secondsOf(d.controller.Load.BeforeChange.AgeMilliseconds) < recoveryTime && factor <= 1:
		return Advice{Diagnosis: failing + ". An overloaded service needs time to work off what has piled up.", Fix: tryAgain}
	case s.running <= harmlessSlots:
		return d.adviseOnErrors(failing)
	}
	return Advice{
		Diagnosis: fmt.Sprintf("%s, while %d ran at once. That may overload something, and more workers would make it worse.", failing, s.running),
		Fix:       "Lower the limit. If they still fail, the cause is another, and is in the operator's log.",
		Change:    d.resize(1.0 / overloadCut),
	}
}

// resize returns the change that multiplies the full limit, or nil if that leaves it as it is.
func (d *Diagnosis) resize(factor float64) *Change {
	s := &d.slots
	most := float64(mostSlots)
	if ceiling := d.controller.Ceiling; ceiling > 0 && d.budget == nil && !s.areAsync() {
		most = float64(ceiling)
	}
	limit := min(max(math.Round(float64(s.limit)*factor), 1), most)
	// An abridged report has no limits.
	if s.limit == 0 || limit == float64(s.limit) {
		return nil
	}
	return &Change{s.setting, strconv.Itoa(int(limit)), d.budget}
}
