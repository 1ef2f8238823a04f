package webhook

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
)

// maxNamed bounds the names that one warning offers, and the policies that an answer warns of.
const maxNamed = 3

// runningController is a controller in a live report.
type runningController struct {
	process *v1alpha1.ConcurrencyReport
	*v1alpha1.ControllerReport
}

func (c runningController) matches(target *v1alpha1.Target) bool {
	controller := policy.ControllerOf(c.process, c.ControllerReport)
	return policy.Matches(target, &controller)
}

func matchedControllers(target *v1alpha1.Target, reports []*inventory.Report) []runningController {
	var matched []runningController
	for _, report := range reports {
		for i := range report.Spec.Controllers {
			if controller := (runningController{report.ConcurrencyReport, &report.Spec.Controllers[i]}); controller.matches(target) {
				matched = append(matched, controller)
			}
		}
	}
	return matched
}

// specWarnings point out what is valid but rarely meant.
func specWarnings(p *policy.Policy, now time.Time) []string {
	var warnings []string
	target := &p.Spec.Target
	if target.Kind == policy.Wildcard && target.Group == "" {
		warnings = append(warnings, `spec.target: kind "*" with no group matches the core group alone; write group: "*" to match every group`)
	}
	if p.Expired(now) {
		return append(warnings, fmt.Sprintf("spec.expiresAt: %s has passed, so the policy does nothing; move it or remove it",
			p.Spec.ExpiresAt.UTC().Format(time.RFC3339)))
	}
	if paused := p.Spec.Paused; paused != nil && *paused && (target.Kind == policy.Wildcard || strings.HasPrefix(target.Group, policy.Wildcard)) {
		warning := "spec.paused: this stops every controller that the wildcard matches, finalizers included, so deletions will wait"
		if p.Spec.ExpiresAt == nil {
			warning += "; set spec.expiresAt to end the pause by itself"
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// ceilingWarnings name the lowest ceiling that the policy passes.
func ceilingWarnings(p *policy.Policy, controllers []runningController) []string {
	setting, asked := policy.Concurrency(&p.Spec.Limits)
	var warnings []string
	lowest := asked
	for _, c := range controllers {
		if c.Ceiling > 0 && c.Ceiling < lowest {
			lowest = c.Ceiling
			warnings = []string{fmt.Sprintf(
				"spec.%s: %d is over the ceiling in the code of controller %q of operator %q, which will run at most %d",
				setting, asked, c.Name, c.process.Spec.Operator, c.Ceiling)}
		}
	}
	return warnings
}

// overrideWarnings name the strongest policies that take a setting from this one, in a running
// controller or wherever its target could match.
func overrideWarnings(p *policy.Policy, others []*policy.Policy, controllers []runningController, now time.Time) []string {
	stronger := slices.DeleteFunc(others, func(other *policy.Policy) bool {
		return other.Name == p.Name || policy.Compare(other, p) > 0
	})
	slices.SortFunc(stronger, policy.Compare)
	byKind := map[string][]runningController{policy.Wildcard: controllers}
	for _, c := range controllers {
		byKind[c.Kind] = append(byKind[c.Kind], c)
	}
	// Only a target that covers the whole of this one matches its wildcards and blanks as if they were names.
	target := &p.Spec.Target
	wholeTarget := policy.Controller{
		Operator: target.Operator, Name: target.Controller,
		Kind: schema.GroupVersionKind{Group: target.Group, Version: target.Version, Kind: target.Kind},
	}

	var warnings []string
	for _, other := range stronger {
		shared, where := wholeTarget, "everywhere"
		if !policy.Matches(&other.Spec.Target, &wholeTarget) {
			candidates := byKind[other.Spec.Target.Kind]
			i := slices.IndexFunc(candidates, func(c runningController) bool { return c.matches(&other.Spec.Target) })
			if i < 0 {
				continue
			}
			shared, where = policy.ControllerOf(candidates[i].process, candidates[i].ControllerReport), "where both match"
		}
		if settings := contested(policy.Resolve([]*policy.Policy{p, other}, &shared, now)); len(settings) > 0 {
			warnings = append(warnings, fmt.Sprintf("policy %q overrides %s %s, because it %s; raise spec.priority if this one should win",
				other.Name, strings.Join(settings, ", "), where, policy.Advantage(other, p)))
		}
		if len(warnings) == maxNamed {
			break
		}
	}
	return warnings
}

// contested lists the settings that more than one policy wants to decide.
func contested(resolution policy.Resolution) []string {
	var settings []string
	for _, decision := range resolution.Decisions {
		if len(decision.Losers) > 0 {
			settings = append(settings, string(decision.Setting))
		}
	}
	if slices.ContainsFunc(resolution.Budgets, func(d policy.BudgetDecision) bool { return len(d.Losers) > 0 }) {
		settings = append(settings, string(v1alpha1.SettingBudget))
	}
	return settings
}
