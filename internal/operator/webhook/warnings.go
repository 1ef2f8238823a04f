package webhook

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
)

// maxNamed bounds the names that one warning offers, and the policies that an answer warns of.
const maxNamed = 3

// matchedControllers returns the running controllers that the target selects, once for each process.
func matchedControllers(target *v1alpha1.Target, reports []*inventory.Report) []*policy.Controller {
	var matched []*policy.Controller
	for _, report := range reports {
		for i := range report.Spec.Controllers {
			if controller := policy.ControllerOf(report.ConcurrencyReport, &report.Spec.Controllers[i]); policy.Matches(target, &controller) {
				matched = append(matched, &controller)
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
	if p.NeverApplies(now) {
		return append(warnings, "spec.target.windows: none of them will open, so the policy does nothing; check their dates and spec.expiresAt")
	}
	if paused := p.Spec.Paused; paused != nil && *paused && target.Objects == nil &&
		(target.Kind == policy.Wildcard || strings.HasPrefix(target.Group, policy.Wildcard)) {
		warning := "spec.paused: this stops every controller that the wildcard matches, finalizers included, so deletions will wait"
		if !p.Timed() {
			warning += "; set spec.expiresAt to end the pause by itself"
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// effectWarnings say where the policy would not do all that it says, in a running controller or
// wherever its target could match.
func effectWarnings(p *policy.Policy, stored []*policy.Policy, running []*policy.Controller, now time.Time) []string {
	policies := append(slices.DeleteFunc(stored, func(other *policy.Policy) bool { return other.Name == p.Name }), p)
	prediction := enforcement.Predict(p, policies, append(slices.Clip(running), policy.ControllerLike(p.Spec.Target)), now)

	var warnings []string
	if len(prediction.Capped) > 0 {
		c := slices.MinFunc(prediction.Capped, func(a, b *policy.Controller) int { return cmp.Compare(a.Ceiling, b.Ceiling) })
		setting, asked := policy.Concurrency(&p.Spec.Limits)
		warnings = append(warnings, fmt.Sprintf("spec.%s: %d is over the ceiling in the code of controller %q of operator %q, which will run at most %d",
			setting, asked, c.Name, c.Operator, c.Ceiling))
	}
	if len(prediction.Serial) > 0 {
		c := prediction.Serial[0]
		setting, _ := policy.Concurrency(&p.Spec.Limits)
		warnings = append(warnings, fmt.Sprintf("spec.%s: controller %q of operator %q has one worker in its code, "+
			"so only a policy that names it or its kind raises it", setting, c.Name, c.Operator))
	}
	if len(prediction.Unreachable) > 0 {
		warnings = append(warnings, "spec.maxConcurrentReconciles: with target.objects it never raises a limit, "+
			"and a matched controller's own is lower; raise that with a policy without objects")
	}

	lost := map[*policy.Policy][]string{}
	for _, loss := range prediction.Lost {
		lost[loss.Winner] = append(lost[loss.Winner], string(loss.Setting))
	}
	winners := slices.SortedFunc(maps.Keys(lost), policy.Compare)
	for _, winner := range winners[:min(len(winners), maxNamed)] {
		where := "where both match"
		if policy.Covers(winner.Spec.Target, p.Spec.Target) {
			where = "everywhere"
		}
		warnings = append(warnings, fmt.Sprintf("policy %q overrides %s %s, because it %s; raise spec.priority if this one should win",
			winner.Name, strings.Join(lost[winner], ", "), where, policy.Advantage(winner, p)))
	}
	return warnings
}

// namespaceWarnings catch the namespace of the objects given as that of the operator. They are for
// a target that matches no running controller.
func namespaceWarnings(target v1alpha1.Target, reports []*inventory.Report) []string {
	namespace := target.OperatorNamespace
	target.OperatorNamespace = ""
	var elsewhere []string
	for _, c := range matchedControllers(&target, reports) {
		elsewhere = append(elsewhere, c.Namespace)
	}
	if len(elsewhere) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("spec.target.operatorNamespace: no matching operator runs in %q; write %s, or to select the objects in %[1]q, use spec.target.objects.namespaces",
		namespace, alternatives(slices.Compact(elsewhere)))}
}
