package cli

import (
	"fmt"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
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

func (g *governed) diagnosis() *diagnosis.Diagnosis {
	return diagnosis.Of(&g.process.Spec, g.report)
}

// limitedBy names what holds a controller back, and the policies that hold some of its objects.
func limitedBy(g *governed, d *diagnosis.Diagnosis) string {
	var parts []string
	if cause := causeText(g, d); cause != "" {
		parts = append(parts, cause)
	}
	for _, keys := range d.Selected {
		held := "limited"
		if keys.Reason == v1alpha1.WaitPaused {
			held = "paused"
		}
		parts = append(parts, fmt.Sprintf("%s %s (%s)", count(int(keys.Count), "object", "objects"), held, sourceName(keys.Budget)))
	}
	return someOf(parts)
}

func causeText(g *governed, d *diagnosis.Diagnosis) string {
	setting := func(name v1alpha1.Setting) string { return fmt.Sprintf("%s (%s)", name, sourceName(g.sourceOf(name))) }
	switch d.Cause {
	case diagnosis.None:
		return ""
	case diagnosis.Paused:
		return setting(v1alpha1.SettingPaused)
	case diagnosis.Standby:
		return "standby, with no lease"
	case diagnosis.Hanging:
		if key, named := d.HungKey(); named {
			return fmt.Sprintf("hung %s (%s)", d.Work(), key)
		}
		return "hung " + d.Work()
	case diagnosis.Failing:
		return "failing " + d.Work()
	case diagnosis.ClientQPS:
		return "API client's QPS (code)"
	case diagnosis.APIRateLimit:
		return setting(v1alpha1.SettingAPIRateLimit)
	case diagnosis.Ceiling:
		return "ceiling (code)"
	}
	switch reason := d.Most.Reason; {
	case reason == v1alpha1.WaitBudget:
		return fmt.Sprintf("budget (%s)", sourceName(d.Most.Budget))
	case reason == v1alpha1.WaitConcurrency && g.report.Limits.AutoConcurrency != nil:
		return setting(v1alpha1.SettingAutoConcurrency)
	case causeBehind[reason] != "":
		return causeBehind[reason]
	case policy.SettingBehind(reason) != "":
		return setting(policy.SettingBehind(reason))
	}
	return string(d.Most.Reason)
}
