package cli

import (
	"fmt"

	"github.com/sluice/sluice/api/v1alpha1"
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

// heldBack is false for waits that are no sign of falling behind.
func heldBack(reason v1alpha1.WaitReason) bool {
	return reason != v1alpha1.WaitScheduled && reason != v1alpha1.WaitOwnReconcile
}

// limitedBy names what holds back most of a controller's keys, or returns "".
func limitedBy(g *governed) string {
	limits := &g.report.Limits.Limits
	if valueOf(limits.Paused) {
		return fmt.Sprintf("paused (%s)", sourceName(g.sourceOf(v1alpha1.SettingPaused)))
	}
	most := longestWait(&g.report.Load)
	setting := policy.SettingBehind(most.Reason)
	switch {
	case g.process.Spec.Role == v1alpha1.RoleStandby && (most.Count == 0 || most.Reason == v1alpha1.WaitStartup):
		return "standby, with no lease"
	case most.Reason == v1alpha1.WaitBudget:
		return fmt.Sprintf("budget (%s)", sourceName(most.Budget))
	case most.Reason == v1alpha1.WaitConcurrency && g.Ceiling > 0 && valueOf(limits.MaxConcurrentReconciles) == g.Ceiling:
		return "ceiling (code)"
	case causeBehind[most.Reason] != "":
		return causeBehind[most.Reason]
	case setting != "":
		return fmt.Sprintf("%s (%s)", setting, sourceName(g.sourceOf(setting)))
	}
	return string(most.Reason)
}

func longestWait(load *v1alpha1.Load) v1alpha1.WaitingKeys {
	var most, requests v1alpha1.WaitingKeys
	for _, keys := range load.Waiting {
		if keys.Reason == v1alpha1.WaitAPIRateLimit {
			requests = keys
		}
		if heldBack(keys.Reason) && keys.Count > most.Count {
			most = keys
		}
	}
	// Requests wait inside Reconcile and so fill the slots. More slots would not help.
	if most.Reason == v1alpha1.WaitConcurrency && requests.Count > 0 && requests.Count >= load.Running {
		return requests
	}
	return most
}
