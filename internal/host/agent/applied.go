package agent

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
)

// mostInFull is how many pairs of a controller and a policy with objects a report lists in full.
// That shows people the names, and serves readers that do not know spec.selections.
const mostInFull = 250

// listsInFull reports whether each policy with objects gets an entry in spec.policies, and in each
// controller's objectSources.
func (a *Agent) listsInFull(members []member) bool {
	pairs := 0
	for i := range members {
		for _, g := range members[i].plan.groups {
			if g.hasObjects() {
				pairs += len(g.policies)
			}
		}
	}
	return pairs <= mostInFull || a.reporter.crdLacksSelections.Load()
}

// groupsOf returns the groups that match one of the controllers.
func groupsOf(members []member) map[*group]bool {
	groups := map[*group]bool{}
	for i := range members {
		for _, g := range members[i].plan.groups {
			groups[g] = true
		}
	}
	return groups
}

func hasWindows(members []member) bool {
	return slices.ContainsFunc(members, func(m member) bool {
		return slices.ContainsFunc(m.plan.groups, func(g *group) bool { return g.hasWindows })
	})
}

// addApplied lists the policies that match one of the controllers.
func addApplied(spec *v1alpha1.ConcurrencyReportSpec, members []member, inFull bool, found findings) {
	var empty []*policy.Policy
	for g := range groupsOf(members) {
		for i, p := range g.policies {
			entry := v1alpha1.AppliedPolicy{PolicyVersion: p.PolicyVersion, UnknownSettings: p.Unknown}
			if g.hasObjects() {
				entry.OverriddenSettings = g.overridden()[p]
				entry.SelectsNothing = found.of(g, i) == selectsNothing
				enforcement.AddSelection(spec, entry.PolicyVersion)
			}
			if inFull || !g.hasObjects() || len(entry.UnknownSettings)+len(entry.OverriddenSettings) > 0 {
				spec.Policies = append(spec.Policies, entry)
			} else if entry.SelectsNothing {
				empty = append(empty, p)
			}
		}
	}
	enforcement.AddEmptySelections(spec, empty)
	slices.SortFunc(spec.Policies, func(a, b v1alpha1.AppliedPolicy) int { return cmp.Compare(a.Name, b.Name) })
}
