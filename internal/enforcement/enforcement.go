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
	revisions := make([]Report, len(reports))
	for i, report := range reports {
		revisions[i].ConcurrencyReport = report
	}
	return new(Evaluator).Evaluate(policies, revisions, now)
}

// Report is the report of a live process.
type Report struct {
	*v1alpha1.ConcurrencyReport

	// Revision is unique to this report, and stays the same while only its load changes.
	Revision int
}

// Evaluator is for a caller that evaluates again after each change. It keeps each operator's results
// until one of its reports, or a policy that concerns it, changes. Its zero value is ready.
type Evaluator struct {
	unexpired map[*policy.Policy]bool
	operators map[string]*operator
}

// Evaluate is as the function of that name. A policy must be the same pointer throughout a generation.
func (e *Evaluator) Evaluate(policies []*policy.Policy, reports []Report, now time.Time) map[*policy.Policy]*Verdict {
	operators := e.refresh(slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return p.Expired(now) }), reports, now)
	totals := make(map[*policy.Policy]*summary, len(policies))
	for _, o := range operators {
		for p, part := range o.summaries {
			if totals[p] == nil {
				totals[p] = &summary{}
			}
			totals[p].merge(part)
		}
	}
	noteUngranted(totals, reports)

	verdicts := make(map[*policy.Policy]*Verdict, len(policies))
	for _, p := range policies {
		switch {
		case p.Expired(now):
			verdicts[p] = expired(p)
		case totals[p] == nil:
			verdicts[p] = unmatched(p, operators)
		default:
			verdicts[p] = matched(totals[p])
		}
	}
	return verdicts
}

// refresh returns the present results of each operator, in the order of their names.
func (e *Evaluator) refresh(policies []*policy.Policy, reports []Report, now time.Time) []*operator {
	changed := e.replacePolicies(policies)
	byOperator := map[string][]Report{}
	for _, report := range reports {
		byOperator[report.Spec.Operator] = append(byOperator[report.Spec.Operator], report)
	}
	previous := e.operators
	e.operators = make(map[string]*operator, len(byOperator))

	var ordered []*operator
	for _, name := range slices.Sorted(maps.Keys(byOperator)) {
		o := previous[name]
		if o == nil || !o.madeFrom(byOperator[name]) || slices.ContainsFunc(changed, o.affectedBy) {
			o = evaluateOperator(name, byOperator[name], policies, now)
		}
		e.operators[name] = o
		ordered = append(ordered, o)
	}
	return ordered
}

// replacePolicies returns the generations that have come or gone since the last call.
func (e *Evaluator) replacePolicies(policies []*policy.Policy) (changed []*policy.Policy) {
	gone := e.unexpired
	e.unexpired = make(map[*policy.Policy]bool, len(policies))
	for _, p := range policies {
		e.unexpired[p] = true
		if !gone[p] {
			changed = append(changed, p)
		}
		delete(gone, p)
	}
	return slices.AppendSeq(changed, maps.Keys(gone))
}

// Applied returns a process's entry for this or a later generation of a policy, or nil.
func Applied(process *v1alpha1.ConcurrencyReport, version v1alpha1.PolicyVersion) *v1alpha1.AppliedPolicy {
	for i := range process.Spec.Policies {
		if entry := &process.Spec.Policies[i]; includes(entry, version) {
			return entry
		}
	}
	return nil
}

func includes(entry *v1alpha1.AppliedPolicy, version v1alpha1.PolicyVersion) bool {
	return entry != nil && entry.UID == version.UID && entry.Generation >= version.Generation
}

// StillApplies reports whether a process goes by a policy that has been deleted, or has expired.
func StillApplies(process *v1alpha1.ConcurrencyReport, name string) bool {
	return slices.ContainsFunc(process.Spec.Policies, func(entry v1alpha1.AppliedPolicy) bool { return entry.Name == name })
}
