// Package enforcement says whether a policy is in force, and if not, why.
//
// It is the only copy of those rules: a policy's status, the plugin and sluicetest all ask it.
// Evaluate compares what the precedence rules expect with what each process reports. Predict
// answers from the rules alone, for a policy that no process has seen yet. Nothing here reads a
// clock or makes a request.
package enforcement

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// Evaluate returns a verdict on each of the valid policies, from the reports of the live processes.
func Evaluate(policies []*policy.Policy, reports []*v1alpha1.ConcurrencyReport, now time.Time) map[*policy.Policy]*Verdict {
	e := newEvaluation(policies, now)
	byOperator := map[string][]*process{}
	for _, report := range reports {
		byOperator[report.Spec.Operator] = append(byOperator[report.Spec.Operator], newProcess(report, policies, now))
	}
	for _, name := range slices.Sorted(maps.Keys(byOperator)) {
		e.addOperator(name, byOperator[name])
	}
	noteUngranted(e.summaries, reports)

	verdicts := make(map[*policy.Policy]*Verdict, len(policies))
	for _, p := range policies {
		switch {
		case p.Expired(now):
			verdicts[p] = expired(p)
		case e.summaries[p] == nil:
			verdicts[p] = unmatched(p, e.byKind[p.Spec.Target.Kind])
		default:
			verdicts[p] = matched(p, e.summaries[p], now)
		}
	}
	return verdicts
}

// Applied returns a process's entry for this or a later generation of a policy, or nil.
func Applied(process *v1alpha1.ConcurrencyReport, version v1alpha1.PolicyVersion) *v1alpha1.AppliedPolicy {
	for i := range process.Spec.Policies {
		if entry := &process.Spec.Policies[i]; includes(entry, version) {
			return entry
		}
	}
	if entry := selectionIn(&process.Spec, version); includes(entry, version) {
		return entry
	}
	return nil
}

func includes(entry *v1alpha1.AppliedPolicy, version v1alpha1.PolicyVersion) bool {
	return entry != nil && entry.UID == version.UID && entry.Generation >= version.Generation
}

// StillApplies reports whether a process goes by a policy that has been deleted, or has expired.
func StillApplies(process *v1alpha1.ConcurrencyReport, version v1alpha1.PolicyVersion) bool {
	return selectionIn(&process.Spec, version) != nil ||
		slices.ContainsFunc(process.Spec.Policies, func(entry v1alpha1.AppliedPolicy) bool { return entry.Name == version.Name })
}
