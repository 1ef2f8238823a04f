package diagnosis

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// mostRate and longestDuration are the bounds of a policy's values.
	mostRate        = 1_000_000
	longestDuration = 24 * time.Hour
	// headroom is added to a limit that is worked out from what is needed now.
	headroom          = 1.25
	pollJitterPercent = 10

	tryAgain = "Run advise again in half a minute."
)

// Advice is what to do about a controller.
type Advice struct {
	// Diagnosis and Fix are sentences. Fix is empty if nothing is wrong.
	Diagnosis, Fix string
	// Change is nil if no policy would help.
	Change *Change
	// Effect is nil unless the limits were changed lately.
	Effect *Effect
}

// Change is a value to give a setting, spelled as for the plugin's flag.
type Change struct {
	Setting v1alpha1.Setting
	Value   string
	// Budget is the budget to change, or nil for the controller's own limit.
	Budget *v1alpha1.BudgetReport
}

// Advise returns nil for a controller that is well and whose limits have not changed lately.
func (d *Diagnosis) Advise() *Advice {
	var advice Advice
	switch trouble := d.Trouble(); {
	case d.Cause == Hanging:
		advice = d.adviseOnHanging()
	case d.Cause == Failing && d.full:
		advice = d.adviseOnOverload()
	case d.behind() && !d.retrying():
		advice = d.orFewerPolls(d.adviseOnBacklog())
	case trouble != "":
		advice = d.adviseOnErrors(trouble)
	case d.behind():
		advice = d.adviseOnRetries()
	case len(d.Selected) > 0:
		advice = adviseOnSelected(d.Selected[0])
	case d.controller.Load.BeforeChange != nil:
		advice.Diagnosis = "It keeps up."
	default:
		return nil
	}
	advice.Effect = d.effect()
	return &advice
}

func (d *Diagnosis) adviseOnBacklog() Advice {
	limits := &d.controller.Limits
	switch reason := d.Most.Reason; {
	case d.Cause == Paused:
		return Advice{
			Diagnosis: "It is paused, so nothing starts, and deletions stall.",
			Fix:       "Resume it, once the reason for the pause is gone.",
			Change:    &Change{Setting: v1alpha1.SettingPaused, Value: "false"},
		}
	case d.Cause == ClientQPS, d.Cause == APIRateLimit:
		return d.adviseOnAPIClient()
	case d.Cause == Ceiling:
		return Advice{
			Diagnosis: fmt.Sprintf("Its code allows no more than %d at once, and they are all busy.", d.controller.Ceiling),
			Fix:       "No policy can pass that. Ask the operator's author to raise sluice.WithCeiling, or to make reconciles faster.",
		}
	case reason == v1alpha1.WaitAdaptive:
		return Advice{
			Diagnosis: "adaptive has lowered its limit, because a service throttles it. More workers would not help.",
			Fix:       "Raise that service's quota. The limit rises by itself when the throttling ends.",
		}
	case reason == v1alpha1.WaitConcurrency && limits.AutoConcurrency != nil:
		return d.adviseOnAutoConcurrency(limits.AutoConcurrency)
	case d.full:
		return d.adviseOnFullSlots()
	case reason == v1alpha1.WaitRateLimit && limits.RateLimit != nil:
		return d.adviseOnRate(limits.RateLimit, "Its rateLimit")
	case d.budget != nil && d.budget.Limits.RateLimit != nil:
		return d.adviseOnRate(d.budget.Limits.RateLimit, "A budget")
	case reason == v1alpha1.WaitThrottled:
		return d.adviseOnThrottling()
	case reason == v1alpha1.WaitStartup:
		return Advice{
			Diagnosis: "It waits for its caches, or for the first list of policies.",
			Fix:       "If this lasts, read the operator's log and run kubectl sluice doctor.",
		}
	}
	return Advice{
		Diagnosis: fmt.Sprintf("Most of its keys wait for the reason %s. More workers would not help.", d.Most.Reason),
		Fix:       "kubectl sluice explain shows its limits, and where each comes from.",
	}
}

// adviseOnSelected gives no command, since someone has singled these objects out.
func adviseOnSelected(keys v1alpha1.WaitingKeys) Advice {
	advice := Advice{
		Diagnosis: fmt.Sprintf("The policy %s limits the objects that it selects, and %d of them wait. All others keep up.", keys.Budget, keys.Count),
		Fix:       "If that is no longer wanted, raise or remove that policy's limits.",
	}
	if keys.Reason == v1alpha1.WaitPaused {
		advice.Diagnosis = fmt.Sprintf("The policy %s pauses the objects that it selects, and %d of them wait. All others keep up.", keys.Budget, keys.Count)
		advice.Fix = "Their deletions stall. If the pause is no longer wanted, remove that policy."
	}
	return advice
}

func (d *Diagnosis) adviseOnRate(rate *v1alpha1.Rate, owner string) Advice {
	perSecond, _ := policy.RateOf(rate)
	return Advice{
		Diagnosis: fmt.Sprintf("%s lets only %s reconciles start each second. More workers would not help.", owner, Rate(perSecond)),
		Fix:       "Double the rate, if the quota that it protects has room.",
		Change:    &Change{v1alpha1.SettingRateLimit, doubled(rate), d.budget},
	}
}

func (d *Diagnosis) adviseOnThrottling() Advice {
	advice := Advice{
		Diagnosis: "A service has asked it to wait. More workers would not help.",
		Fix:       "Raise that service's quota, or set a rateLimit under it.",
	}
	if d.controller.Limits.Adaptive == nil {
		advice.Fix += " Or let adaptive lower the concurrency while it is throttled."
		advice.Change = &Change{Setting: v1alpha1.SettingAdaptive, Value: "1"}
	}
	return advice
}

// orFewerPolls offers the last resort for a controller that cannot go faster: less to do.
func (d *Diagnosis) orFewerPolls(advice Advice) Advice {
	load := &d.controller.Load
	polls, all := load.Recent.Polls, load.Recent.Reconciles
	if advice.Change != nil || !d.settled() || 2*countOf(polls) <= countOf(all) {
		return advice
	}
	keys := d.heldBack + int64(load.Running)
	for _, waiting := range load.Waiting {
		if waiting.Reason == v1alpha1.WaitScheduled {
			keys += int64(waiting.Count)
		}
	}
	// Polls then take half of what it can do.
	minutes := math.Ceil(2 * float64(keys) / float64(d.Figures.Reconciles.Done+d.Figures.Reconciles.Errors) / 60)
	interval := time.Duration(min(minutes, longestDuration.Minutes())) * time.Minute
	present := ptr.Deref(d.controller.Limits.Polling, v1alpha1.Polling{})
	if interval <= policy.DurationOr(present.Interval, 0) {
		return advice
	}
	value := fmt.Sprintf("%s,%d%%", durationText(interval), ptr.Deref(present.JitterPercent, pollJitterPercent))
	if present.Threshold != nil {
		value += "," + string(*present.Threshold)
	}
	advice.Fix += " Or poll less often, since most of its reconciles are polls. That also moves a RequeueAfter that is a deadline."
	advice.Change = &Change{Setting: v1alpha1.SettingPolling, Value: value}
	return advice
}

// durationText spells a time for a flag, in whole minutes or else seconds.
func durationText(d time.Duration) string {
	if d = min(d, longestDuration); d < time.Minute {
		return fmt.Sprintf("%.0fs", math.Ceil(d.Seconds()))
	}
	return fmt.Sprintf("%.0fm", math.Ceil(d.Minutes()))
}

// doubled spells twice a rate for a flag, with the same period and burst.
func doubled(rate *v1alpha1.Rate) string {
	text := strconv.FormatInt(min(2*int64(rate.Count), mostRate), 10)
	if rate.Per != nil {
		text += "/" + string(*rate.Per)
	}
	if rate.Burst != nil {
		text += fmt.Sprintf(",%d", *rate.Burst)
	}
	return text
}

// rateText rounds up to two digits, since a rate that is worked out is no more exact than that.
func rateText(perSecond float64) string {
	perSecond = min(max(perSecond, 1), mostRate)
	step := math.Pow(10, max(math.Floor(math.Log10(perSecond))-1, 0))
	return strconv.Itoa(int(math.Ceil(perSecond/step) * step))
}
