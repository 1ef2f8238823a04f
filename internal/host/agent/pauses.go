package agent

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/policy"
)

// pauseState reports whether the controller or some of its objects are paused, and if so, whether
// that is only by policies with windows.
func (m *member) pauseState(load *limiter.Load, found findings) (paused, scheduled bool) {
	pauses := m.objectPauses(load, found)
	if m.plan.limits.Paused {
		pauses = append(pauses, m.plan.pausedBy())
	}
	unplanned := slices.ContainsFunc(pauses, func(p *policy.Policy) bool { return p == nil || p.Spec.Target.Windows == nil })
	return len(pauses) > 0, len(pauses) > 0 && !unplanned
}

// pausedBy returns the policy that pauses the whole controller, or nil if its code does.
func (p *plan) pausedBy() *policy.Policy {
	for _, decision := range p.resolution.Decisions {
		if decision.Setting == v1alpha1.SettingPaused && !decision.Unset {
			return decision.Winner
		}
	}
	return nil
}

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
