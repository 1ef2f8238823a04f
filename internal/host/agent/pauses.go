package agent

import (
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/policy"
)

// objectPauses returns the policies that pause some of a controller's objects now. One that selects
// nothing is a switch that nobody has used, and one for deletions counts only while it holds any.
func (m *member) objectPauses(load *limiter.Load, found findings) []*policy.Policy {
	selector := m.plan.needs.Selector
	if selector == nil {
		return nil
	}
	var pauses []*policy.Policy
	for _, g := range selector.groups {
		for _, i := range g.pauses() {
			p := g.policies[i]
			beatsWhole := selector.key.pause == nil || policy.Compare(p, selector.key.pause) < 0
			selects := found.of(g, i) == selectsSomething && !ptr.Deref(p.Spec.Target.Objects.Deleting, false)
			if load.PausedBy[p.Name] > 0 || (selects && beatsWhole && selector.usable(p)) {
				pauses = append(pauses, p)
			}
		}
	}
	return pauses
}
