package diagnosis

import (
	"fmt"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const tryAgain = "Look again in half a minute."

// Advice is what to do about a controller.
type Advice struct {
	// Diagnosis and Fix are sentences. Fix is empty if nothing is wrong.
	Diagnosis, Fix string
	// Workers is how many the controller should have, or zero to leave that as it is.
	Workers int32
	// MeasureFor is how long the figures should cover, if they cover too little to go by.
	MeasureFor Seconds
	// Changes are the fix as settings, to be made in this order. There are none if no policy would help.
	Changes []Change
	// Effect is nil unless the limits were changed lately.
	Effect *Effect
	// Notes are on settings that do less than they seem to.
	Notes []Note
}

// Change is a value to give a setting.
type Change struct {
	Setting v1alpha1.Setting
	// Value is spelled as for the plugin's flag. If it is empty, the setting goes back to the code's value.
	Value string
	// Budget is the budget to change, or nil for the controller's own limit.
	Budget *v1alpha1.BudgetReport
	// NewBudget is true if that budget does not exist yet, and is to cover only this controller.
	NewBudget bool
}

// Advise returns nil for a controller that is well and whose limits have not changed lately.
func (d *Diagnosis) Advise() *Advice {
	advice := d.adviseOnCause()
	notes := d.notes()
	if advice == nil && (len(notes) > 0 || d.evidence.Before != nil) {
		advice = &Advice{Diagnosis: "It keeps up."}
	}
	if advice == nil {
		return nil
	}
	advice.Effect = d.effect()
	advice.Notes = notes
	if d.evidence.Settings == nil {
		advice.Changes = nil
	}
	return advice
}

// adviseOnCause tries the rules in order. Each returns nil where it does not apply.
func (d *Diagnosis) adviseOnCause() *Advice {
	for _, rule := range []func() *Advice{
		d.adviseOnPause,
		d.adviseOnTenantBudget,
		d.adviseToWait,
		d.adviseOnFailuresAfterResize,
		d.adviseToUndo,
		d.adviseOnThrottling,
		d.adviseOnOverload,
		d.adviseOnTimeouts,
		d.adviseOnCrowder,
		d.adviseOnHanging,
		d.adviseOnFailures,
		d.adviseOnNotReady,
		d.adviseOnBacklog,
		d.adviseOnRetries,
		d.adviseOnSelected,
	} {
		if advice := rule(); advice != nil {
			return advice
		}
	}
	return nil
}

func (d *Diagnosis) adviseOnPause() *Advice {
	if d.Cause != Paused || !d.Behind() {
		return nil
	}
	return &Advice{
		Diagnosis: "It is paused, so nothing starts, and deletions stall.",
		Fix:       "Resume it once the reason for the pause is gone, unless the pause ends by itself.",
		Changes:   []Change{{Setting: v1alpha1.SettingPaused, Value: "false"}},
	}
}

// adviseToWait keeps one change from following another before the first has shown what it does.
func (d *Diagnosis) adviseToWait() *Advice {
	if d.evidence.Before == nil || d.settled() || (!d.Behind() && d.Trouble() == "") {
		return nil
	}
	return &Advice{Diagnosis: "Its new limits have not been measured for long enough.", Fix: tryAgain}
}

func (d *Diagnosis) adviseOnThrottling() *Advice {
	switch {
	case !d.Behind():
	case d.most.Reason == v1alpha1.WaitAdaptive && d.Cause != Hanging:
		return &Advice{
			Diagnosis: "adaptive has lowered its limit, because a service throttles it. More workers would not help.",
			Fix:       "Raise that service's quota. The limit rises by itself when the throttling ends.",
		}
	case d.most.Reason == v1alpha1.WaitThrottled:
		advice := &Advice{
			Diagnosis: "A service has asked it to wait. More workers would not help.",
			Fix:       "Raise that service's quota, or set a rateLimit under it.",
		}
		if d.settings.Limits.Adaptive == nil {
			advice.Fix += " Or let adaptive lower the concurrency while it is throttled."
			advice.Changes = []Change{{Setting: v1alpha1.SettingAdaptive, Value: "1"}}
		}
		return advice
	}
	return nil
}

// adviseOnBacklog is for healthy work that is behind.
func (d *Diagnosis) adviseOnBacklog() *Advice {
	if !d.Behind() || isRetry(d.most.Reason) {
		return nil
	}
	limits := &d.settings.Limits
	switch reason := d.most.Reason; {
	case d.Cause == ClientQPS, d.Cause == APIRateLimit:
		return d.adviseOnAPIClient()
	case d.Cause == Unknown:
		return &Advice{
			Diagnosis: "Keys wait, but its workers were not all busy. The keys may have only just come, or its caches may not have synced.",
			Fix:       tryAgain + " If they still wait, read the operator's log.",
		}
	case d.Cause == Ceiling:
		return d.orPollsLast(&Advice{
			Diagnosis: fmt.Sprintf("Its code allows no more than %d at once, and they are all busy.", d.settings.Ceiling),
			Fix:       "No policy can pass that. Ask the operator's author to raise sluice.WithCeiling, or to make reconciles faster.",
		})
	case reason == v1alpha1.WaitConcurrency && limits.AutoConcurrency != nil:
		return d.adviseOnAutoConcurrency(limits.AutoConcurrency)
	case d.full:
		return d.adviseOnFullPool()
	case reason == v1alpha1.WaitRateLimit && limits.RateLimit != nil:
		return d.adviseOnRate(limits.RateLimit, "Its rateLimit")
	case d.budget != nil && d.budget.Limits.RateLimit != nil:
		return d.adviseOnRate(d.budget.Limits.RateLimit, "A budget")
	case reason == v1alpha1.WaitStartup:
		return &Advice{
			Diagnosis: "It waits for its caches, or for the first list of policies.",
			Fix:       "If this lasts, read the operator's log and run kubectl sluice doctor.",
		}
	}
	return &Advice{
		Diagnosis: fmt.Sprintf("Most of its keys wait for the reason %s. More workers would not help.", d.most.Reason),
		Fix:       "kubectl sluice explain shows its limits, and where each comes from.",
	}
}

func (d *Diagnosis) adviseOnRate(rate *v1alpha1.Rate, owner string) *Advice {
	perSecond, _ := policy.RateOf(rate)
	return &Advice{
		Diagnosis: fmt.Sprintf("%s lets only %s reconciles start each second. More workers would not help.", owner, Rate(perSecond)),
		Fix:       "Double the rate, if the quota that it protects has room.",
		Changes:   []Change{{Setting: v1alpha1.SettingRateLimit, Value: doubled(rate), Budget: d.budget}},
	}
}

// orPollsLast is for a controller that cannot go faster. Putting polls behind events costs neither anything.
func (d *Diagnosis) orPollsLast(advice *Advice) *Advice {
	if polls := d.evidence.Polls; polls == nil || 2*polls.Rate <= d.reconciles.ended.Rate {
		return advice
	}
	if d.settings.Limits.Polling != nil {
		advice.Fix += " Or raise polling.interval, since most of its reconciles are polls."
		return advice
	}
	advice.Fix += " Meanwhile, let events go ahead of polls, which are most of its reconciles."
	advice.Changes = []Change{{Setting: v1alpha1.SettingPolling, Value: "on"}}
	return advice
}

// adviseOnSelected gives no command, since someone has singled these objects out.
func (d *Diagnosis) adviseOnSelected() *Advice {
	if len(d.selected) == 0 {
		return nil
	}
	keys := d.selected[0]
	if keys.Reason == v1alpha1.WaitPaused {
		return &Advice{
			Diagnosis: fmt.Sprintf("The policy %s pauses the objects that it selects, and %d of them wait. All others keep up.", keys.Budget, keys.Count),
			Fix:       "Their deletions stall. If the pause is no longer wanted, remove that policy.",
		}
	}
	return &Advice{
		Diagnosis: fmt.Sprintf("The policy %s limits the objects that it selects, and %d of them wait. All others keep up.", keys.Budget, keys.Count),
		Fix:       "If that is no longer wanted, raise or remove that policy's limits.",
	}
}
