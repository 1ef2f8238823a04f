package controllers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
)

// maxQuoted bounds text whose length a policy's author decides, inside the limit on a message.
const maxQuoted = 4096

// desiredStatus is what one generation's status should say.
type desiredStatus struct {
	accepted, enforced       metav1.Condition
	matchedControllers       int32
	controllers              []v1alpha1.MatchedController
	nextOpening, nextClosing *metav1.Time
}

// desiredStatuses returns the status of every stored policy.
func desiredStatuses(stored []*inventory.StoredPolicy, reports []*inventory.Report, now time.Time) map[v1alpha1.PolicyVersion]*desiredStatus {
	statuses := make(map[v1alpha1.PolicyVersion]*desiredStatus, len(stored))
	var valid []*policy.Policy
	for _, s := range stored {
		if s.Policy == nil {
			statuses[s.PolicyVersion] = invalidStatus(s.Err)
		} else {
			valid = append(valid, s.Policy)
		}
	}
	for p, verdict := range enforcement.Evaluate(valid, inventory.Objects(reports), now) {
		statuses[p.PolicyVersion] = validStatus(p, verdict, now)
	}
	return statuses
}

func invalidStatus(err error) *desiredStatus {
	message := fmt.Sprintf(
		"The policy is invalid: %s. Correct it or delete it. Until then, a process that applied an earlier generation keeps that one.",
		clip(err.Error(), maxQuoted))
	return &desiredStatus{
		accepted: condition(v1alpha1.ConditionAccepted, false, v1alpha1.ReasonInvalid, message),
		enforced: condition(v1alpha1.ConditionEnforced, false, v1alpha1.ReasonNotAccepted, message),
	}
}

func validStatus(p *policy.Policy, verdict *enforcement.Verdict, now time.Time) *desiredStatus {
	status := &desiredStatus{
		accepted:           condition(v1alpha1.ConditionAccepted, true, v1alpha1.ReasonAccepted, "The policy is valid."),
		enforced:           condition(v1alpha1.ConditionEnforced, verdict.InForce, verdict.Reason, verdict.Message()),
		matchedControllers: verdict.Matched,
		controllers:        verdict.Controllers,
	}
	opening, closing := p.NextWindow(now)
	status.nextOpening = timeOrNil(opening)
	status.nextClosing = timeOrNil(closing)
	switch {
	case verdict.Reason == v1alpha1.ReasonNotAccepted:
		status.accepted = condition(v1alpha1.ConditionAccepted, false, v1alpha1.ReasonExpired, verdict.Message())
	case len(p.Unknown) > 0:
		status.accepted.Message = fmt.Sprintf("The Sluice operator does not know %s, so this status leaves that out. Upgrade it to the version of the CRD.",
			clip(strings.Join(p.Unknown, ", "), maxQuoted))
	}
	return status
}

func timeOrNil(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	// As it is stored, so that a stored status compares equal.
	return &metav1.Time{Time: t.Truncate(time.Second)}
}

func condition(conditionType string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message}
}

// applyTo returns the status that the policy should have, and whether it has another.
func (d *desiredStatus) applyTo(stored *inventory.StoredPolicy) (status v1alpha1.ConcurrencyPolicyStatus, changed bool) {
	status = v1alpha1.ConcurrencyPolicyStatus{
		ObservedGeneration: stored.Generation,
		Conditions:         slices.Clone(stored.Status.Conditions),
		MatchedControllers: d.matchedControllers,
		Controllers:        d.controllers,
		NextOpening:        d.nextOpening,
		NextClosing:        d.nextClosing,
	}
	for _, condition := range []metav1.Condition{d.accepted, d.enforced} {
		condition.ObservedGeneration = stored.Generation
		changed = meta.SetStatusCondition(&status.Conditions, condition) || changed
	}
	return status, changed || status.ObservedGeneration != stored.Status.ObservedGeneration ||
		!status.NextOpening.Equal(stored.Status.NextOpening) || !status.NextClosing.Equal(stored.Status.NextClosing) ||
		status.MatchedControllers != stored.Status.MatchedControllers || !slices.Equal(status.Controllers, stored.Status.Controllers)
}
