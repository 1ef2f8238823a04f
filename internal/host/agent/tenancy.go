package agent

import (
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
)

const budgetNeedsTenancy = "a budget of scope Tenant needs tenancy, and for that "

// planWithUsableTenancy is planFor, as if no policy had a tenancy that the controller cannot support.
// Such a tenancy would displace one that works, and so lift the budgets of other policies. It also
// returns what it has left out.
func planWithUsableTenancy(m *member, policies []*policy.Policy) (*plan, []v1alpha1.UnsupportedSetting) {
	var ignored []v1alpha1.UnsupportedSetting
	for {
		p := planFor(&m.identity, policies)
		decisions := p.resolution.Decisions
		i := slices.IndexFunc(decisions, func(d policy.Decision) bool { return d.Setting == v1alpha1.SettingTenancy && !d.Unset })
		if i < 0 {
			return p, ignored
		}
		winner := decisions[i].Winner
		refusals := refusalsOfTenancy(m.controller, winner)
		if len(refusals) == 0 {
			return p, ignored
		}
		ignored = append(ignored, refusals...)
		policies[slices.Index(policies, winner)] = enforcement.WithoutRefused(refusals, winner)
	}
}

// refusalsOfTenancy returns nil if the controller supports a policy's tenancy. Otherwise that policy's
// own budget for each tenant goes too, because it was not meant for other tenants.
func refusalsOfTenancy(controller Controller, p *policy.Policy) []v1alpha1.UnsupportedSetting {
	unsupported := controller.Unsupported(Needs{Tenancy: *p.Spec.Tenancy})
	i := slices.IndexFunc(unsupported, func(u v1alpha1.UnsupportedSetting) bool { return u.Setting == v1alpha1.SettingTenancy })
	if i < 0 {
		return nil
	}
	problem := unsupported[i].Message
	refusals := []v1alpha1.UnsupportedSetting{{Setting: v1alpha1.SettingTenancy, Policy: p.Name, Message: problem}}
	if budget := p.Spec.Budget; budget != nil && policy.ScopeOf(budget) == v1alpha1.ScopeTenant {
		refusals = append(refusals, v1alpha1.UnsupportedSetting{Setting: v1alpha1.SettingBudget, Policy: p.Name, Message: budgetNeedsTenancy + problem})
	}
	return refusals
}

// stillRefusesTenancy reports whether the controller refuses each tenancy that its plan has left
// out, and for the same reason.
func (m *member) stillRefusesTenancy() bool {
	for _, refusal := range m.plan.unsupported {
		if refusal.Policy == "" {
			continue
		}
		for _, g := range m.plan.groups {
			i := slices.IndexFunc(g.policies, func(p *policy.Policy) bool { return p.Name == refusal.Policy })
			if i >= 0 && !slices.Contains(refusalsOfTenancy(m.controller, g.policies[i]), refusal) {
				return false
			}
		}
	}
	return true
}
