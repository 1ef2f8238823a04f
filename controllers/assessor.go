package controllers

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
)

// assessor gives every policy a verdict. It surveys each operator apart, and keeps a survey until
// one of the operator's reports, or a policy that concerns it, changes. Its zero value is ready.
type assessor struct {
	inForce map[*policy.Policy]bool
	surveys map[string]*survey
}

func (a *assessor) assess(
	stored []*inventory.StoredPolicy, reports []*inventory.Report, now time.Time,
) map[v1alpha1.PolicyVersion]*verdict {
	surveys := a.refresh(inventory.InForce(stored, now), reports, now)
	totals := make(map[*policy.Policy]*finding, len(stored))
	for _, s := range surveys {
		for p, found := range s.findings {
			if totals[p] == nil {
				totals[p] = &finding{}
			}
			totals[p].merge(found)
		}
	}

	verdicts := make(map[v1alpha1.PolicyVersion]*verdict, len(stored))
	for _, s := range stored {
		switch p := s.Policy; {
		case p == nil:
			verdicts[s.PolicyVersion] = invalid(s.Err)
		case p.Expired(now):
			verdicts[s.PolicyVersion] = expired(p)
		case totals[p] == nil:
			verdicts[s.PolicyVersion] = unmatched(p, surveys)
		default:
			verdicts[s.PolicyVersion] = matched(p, totals[p])
		}
	}
	return verdicts
}

// refresh returns a current survey of each operator, by name.
func (a *assessor) refresh(policies []*policy.Policy, reports []*inventory.Report, now time.Time) []*survey {
	changed := a.replacePolicies(policies)
	byOperator := map[string][]*inventory.Report{}
	for _, report := range reports {
		byOperator[report.Spec.Operator] = append(byOperator[report.Spec.Operator], report)
	}
	previous := a.surveys
	a.surveys = make(map[string]*survey, len(byOperator))

	var ordered []*survey
	for _, operator := range slices.Sorted(maps.Keys(byOperator)) {
		s := previous[operator]
		if s == nil || !s.covers(byOperator[operator]) || slices.ContainsFunc(changed, s.concerns) {
			s = newSurvey(operator, byOperator[operator], policies, now)
		}
		a.surveys[operator] = s
		ordered = append(ordered, s)
	}
	return ordered
}

// replacePolicies returns the generations that have come into force or left it.
func (a *assessor) replacePolicies(policies []*policy.Policy) (changed []*policy.Policy) {
	gone := a.inForce
	a.inForce = make(map[*policy.Policy]bool, len(policies))
	for _, p := range policies {
		a.inForce[p] = true
		if !gone[p] {
			changed = append(changed, p)
		}
		delete(gone, p)
	}
	return slices.AppendSeq(changed, maps.Keys(gone))
}
