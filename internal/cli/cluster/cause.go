package cluster

import (
	"fmt"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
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

// Diagnosis says what holds the controller back.
func (g *Controller) Diagnosis() *diagnosis.Diagnosis {
	return diagnosis.Of(&g.Process.Spec, g.Report)
}

// limitedBy names what holds a controller back, and the policies that hold some of its objects.
func limitedBy(g *Controller, d *diagnosis.Diagnosis) string {
	var parts []string
	if cause := causeText(g, d); cause != "" {
		parts = append(parts, cause)
	}
	for _, keys := range d.Selected {
		held := "limited"
		if keys.Reason == v1alpha1.WaitPaused {
			held = "paused"
		}
		parts = append(parts, fmt.Sprintf("%s %s (%s)", output.Count(int(keys.Count), "object", "objects"), held, SourceName(keys.Budget)))
	}
	return output.SomeOf(parts)
}

func causeText(g *Controller, d *diagnosis.Diagnosis) string {
	setting := func(name v1alpha1.Setting) string { return fmt.Sprintf("%s (%s)", name, SourceName(g.SourceOf(name))) }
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
		return fmt.Sprintf("budget (%s)", SourceName(d.Most.Budget))
	case reason == v1alpha1.WaitConcurrency && g.Report.Limits.AutoConcurrency != nil:
		return setting(v1alpha1.SettingAutoConcurrency)
	case causeBehind[reason] != "":
		return causeBehind[reason]
	case policy.SettingBehind(reason) != "":
		return setting(policy.SettingBehind(reason))
	}
	return string(d.Most.Reason)
}
