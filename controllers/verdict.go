package controllers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
)

// maxQuoted bounds text whose length a policy's author decides, inside the limit on a message.
const maxQuoted = 4096

// verdict is what one generation's status should say. It holds nothing that changes with load or
// with the number of replicas, so that neither causes a write.
type verdict struct {
	accepted, enforced metav1.Condition
	matchedControllers int32
	controllers        []v1alpha1.MatchedController
}

// statusOf returns the status that the policy should have, and whether it has another.
func (v *verdict) statusOf(stored *inventory.StoredPolicy) (status v1alpha1.ConcurrencyPolicyStatus, changed bool) {
	status = v1alpha1.ConcurrencyPolicyStatus{
		ObservedGeneration: stored.Generation,
		Conditions:         slices.Clone(stored.Status.Conditions),
		MatchedControllers: v.matchedControllers,
		Controllers:        v.controllers,
	}
	for _, condition := range []metav1.Condition{v.accepted, v.enforced} {
		condition.ObservedGeneration = stored.Generation
		changed = meta.SetStatusCondition(&status.Conditions, condition) || changed
	}
	return status, changed || status.ObservedGeneration != stored.Status.ObservedGeneration ||
		status.MatchedControllers != stored.Status.MatchedControllers || !slices.Equal(status.Controllers, stored.Status.Controllers)
}

func condition(conditionType string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message}
}

func notAccepted(reason, message string) *verdict {
	return &verdict{
		accepted: condition(v1alpha1.ConditionAccepted, false, reason, message),
		enforced: condition(v1alpha1.ConditionEnforced, false, v1alpha1.ReasonNotAccepted, message),
	}
}

func invalid(err error) *verdict {
	return notAccepted(v1alpha1.ReasonInvalid, fmt.Sprintf(
		"The policy is invalid: %s. Correct it or delete it. Until then, a process that applied an earlier generation keeps that one.",
		clip(err.Error(), maxQuoted)))
}

func expired(p *policy.Policy) *verdict {
	return notAccepted(v1alpha1.ReasonExpired, fmt.Sprintf(
		"The policy expired at %s. Delete it, or move or remove spec.expiresAt to apply it again.",
		p.Spec.ExpiresAt.UTC().Format(time.RFC3339)))
}

func accepted(p *policy.Policy) metav1.Condition {
	message := "The policy is valid."
	if len(p.Unknown) > 0 {
		message = fmt.Sprintf("The Sluice operator does not know %s, so this status leaves that out. Upgrade it to the version of the CRD.",
			clip(strings.Join(p.Unknown, ", "), maxQuoted))
	}
	return condition(v1alpha1.ConditionAccepted, true, v1alpha1.ReasonAccepted, message)
}

func matched(p *policy.Policy, found *finding) *verdict {
	v := &verdict{
		accepted:           accepted(p),
		enforced:           condition(v1alpha1.ConditionEnforced, found.outcome.inForce(), found.outcome.reason(), describe(found)),
		matchedControllers: found.controllers,
	}
	for _, c := range found.listed {
		v.controllers = append(v.controllers, v1alpha1.MatchedController{
			Operator: c.operator, Name: c.name, Group: c.group, Kind: c.kind, Reason: reasonsByUrgency[c.urgency],
		})
	}
	return v
}

func describe(found *finding) string {
	for _, obstacle := range []outcome{unsupported, pending} {
		if found.outcome&obstacle != 0 {
			return found.causes[obstacle]
		}
	}
	controllers := fmt.Sprintf("%d controllers", found.controllers)
	if found.controllers == 1 {
		controllers = "1 controller"
	}
	var sentences []string
	switch {
	case found.outcome == lost:
		sentences = append(sentences, fmt.Sprintf("Matches %s but decides nothing.", controllers))
	case found.outcome&lost != 0:
		sentences = append(sentences, fmt.Sprintf("Matches %s and is in force in part.", controllers))
	default:
		sentences = append(sentences, fmt.Sprintf("In force in %s.", controllers))
	}
	if found.outcome&capped != 0 {
		sentences = append(sentences, found.causes[capped])
	}
	if len(found.lostTo) > 0 {
		sentences = append(sentences, fmt.Sprintf(
			"It is overridden by %s. If it should win, raise its spec.priority, or remove those settings there.", found.lostTo))
	}
	if len(found.beat) > 0 {
		sentences = append(sentences, fmt.Sprintf("It overrides %s.", found.beat))
	}
	return strings.Join(sentences, " ")
}

func (r rivals) String() string {
	var names []string
	for _, rival := range r[:min(len(r), maxRivals)] {
		var settings []string
		for _, setting := range rival.settings {
			settings = append(settings, string(setting))
		}
		name := fmt.Sprintf("%q (%s)", rival.name, strings.Join(settings, ", "))
		if rival.advantage != "" {
			name += ", which " + rival.advantage
		}
		names = append(names, name)
	}
	if len(r) > maxRivals {
		names = append(names, "and others")
	}
	return strings.Join(names, "; ")
}

func unmatched(p *policy.Policy, surveys []*survey) *verdict {
	return &verdict{
		accepted: accepted(p),
		enforced: condition(v1alpha1.ConditionEnforced, false, v1alpha1.ReasonNoMatchingController,
			"No running controller matches the target. "+adviceOnTarget(&p.Spec.Target, surveys)),
	}
}

// adviceOnTarget names the field that keeps a target from a controller of its kind, if one runs.
func adviceOnTarget(target *v1alpha1.Target, surveys []*survey) string {
	var closest []string
	for _, s := range surveys {
		for i := range s.byKind[target.Kind] {
			if cures := curesFor(target, &s.byKind[target.Kind][i]); closest == nil || len(cures) < len(closest) {
				closest = cures
			}
		}
	}
	if closest != nil {
		return fmt.Sprintf("A controller of %s would match with %s in spec.target; change the target if that is the one.",
			target.Kind, strings.Join(closest, " and "))
	}
	return "Compare spec.target with the output of: kubectl get creport --all-namespaces -o yaml. " +
		"If the operator has no report there, check that it runs, is built with the Sluice library and may write reports."
}

func curesFor(target *v1alpha1.Target, controller *policy.Controller) []string {
	var cures []string
	for _, field := range []struct {
		name, value string
		matches     bool
	}{
		{"group", controller.Kind.Group, policy.MatchesGroup(target.Group, controller.Kind.Group)},
		{"version", controller.Kind.Version, target.Version == "" || target.Version == controller.Kind.Version},
		{"operator", controller.Operator, target.Operator == "" || target.Operator == controller.Operator},
		{"controller", controller.Name, target.Controller == "" || target.Controller == controller.Name},
	} {
		if !field.matches {
			cures = append(cures, fmt.Sprintf("%s: %q", field.name, field.value))
		}
	}
	return cures
}
