package diagnosis

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/policy"
)

// causeBehind explains the reasons whose cause is not a limit.
var causeBehind = map[v1alpha1.WaitReason]string{
	v1alpha1.WaitStartup:   "startup",
	v1alpha1.WaitShutdown:  "shutdown",
	v1alpha1.WaitThrottled: "throttling by a dependency",
	v1alpha1.WaitBackoff:   "backoff after errors",
	v1alpha1.WaitBusy:      "backoff while busy",
}

// LimitedBy names what holds the controller back, and the policies that hold some of its objects.
// It returns "" if nothing does.
func (d *Diagnosis) LimitedBy() string {
	var parts []string
	if cause := d.causeInWords(); cause != "" {
		// Keys that only wait have no part in the trouble of those that run.
		if crowder, found := d.crowder(); found && (d.Trouble() == "" || 2*crowder.Running > d.reconciles.running) {
			cause += ", mostly in namespace " + crowder.Name
		}
		parts = append(parts, cause)
	}
	for _, keys := range d.selected {
		held := "limited"
		if keys.Reason == v1alpha1.WaitPaused {
			held = "paused"
		}
		parts = append(parts, fmt.Sprintf("%s %s (%s)", output.Count(int(keys.Count), "object", "objects"), held, SourceName(keys.Budget)))
	}
	return output.SomeOf(parts)
}

func (d *Diagnosis) causeInWords() string {
	switch d.Cause {
	case None:
		return ""
	case Unknown:
		return "unknown"
	case Paused:
		return d.withSource(v1alpha1.SettingPaused)
	case Standby:
		return "standby, with no lease"
	case Hanging:
		if d.pool.longest.Key != "" {
			return fmt.Sprintf("hung %s (%s)", d.pool.work, d.pool.longest)
		}
		return "hung " + d.pool.work
	case Failing:
		return "failing " + d.pool.work
	case TimedOut:
		return d.withSource(v1alpha1.SettingReconcileTimeout)
	case NotReady:
		return "objects not ready"
	case ClientQPS:
		return d.withSource("API client's QPS")
	case APIRateLimit:
		return d.withSource(v1alpha1.SettingAPIRateLimit)
	case Ceiling:
		return "ceiling (code)"
	}
	return d.reasonInWords()
}

func (d *Diagnosis) reasonInWords() string {
	switch reason := d.most.Reason; {
	case reason == v1alpha1.WaitBudget && d.evidence.Settings == nil:
		return "budget"
	case reason == v1alpha1.WaitBudget:
		return fmt.Sprintf("budget (%s)", SourceName(d.most.Budget))
	case reason == v1alpha1.WaitConcurrency && d.evidence.Settings == nil:
		return "workers"
	case reason == v1alpha1.WaitConcurrency && d.settings.Limits.AutoConcurrency != nil:
		return d.withSource(v1alpha1.SettingAutoConcurrency)
	case causeBehind[reason] != "":
		return causeBehind[reason]
	case policy.SettingBehind(reason) != "":
		return d.withSource(policy.SettingBehind(reason))
	}
	return string(d.most.Reason)
}

// withSource adds where a limit comes from, if that is known.
func (d *Diagnosis) withSource(setting v1alpha1.Setting) string {
	if d.evidence.Settings == nil {
		return string(setting)
	}
	return fmt.Sprintf("%s (%s)", setting, SourceName(SourceOf(d.settings.Sources, setting)))
}

// SourceOf returns the policy that decides a setting, or "" for the code.
func SourceOf(sources []v1alpha1.LimitSource, setting v1alpha1.Setting) string {
	for _, source := range sources {
		if slices.Contains(source.Settings, setting) {
			return source.Policy
		}
	}
	return ""
}

// SourceName names a policy as KIND can, or else the code.
func SourceName(policyName string) string {
	if policyName == "" {
		return "code"
	}
	return "cpolicy/" + policyName
}
