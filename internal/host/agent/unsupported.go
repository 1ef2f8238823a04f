package agent

import (
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/policy"
)

// settingsOf returns Needs.Settings. Of those for selected objects, only a cap on calls needs support.
func settingsOf(p *plan) []v1alpha1.Setting {
	var settings []v1alpha1.Setting
	for _, value := range policy.Values(&p.resolution.Limits) {
		settings = append(settings, value.Setting)
	}
	if p.resolution.Limits.MaxInFlightAsync == nil && slices.ContainsFunc(p.groups, func(g *group) bool { return g.capsCalls }) {
		settings = append(settings, v1alpha1.SettingMaxInFlightAsync)
	}
	return settings
}

// drop takes out of a new plan the settings that its controller cannot support, and those that
// depend on them.
func (p *plan) drop(unsupported []v1alpha1.UnsupportedSetting) {
	p.refused = unsupported
	p.unsupported = slices.Clone(unsupported)
	if p.lacks(v1alpha1.SettingInterruptedBy) {
		p.limits.SpecChangeOnly = false
	}
	if p.lacks(v1alpha1.SettingMaxConcurrentReconciles) || p.lacks(v1alpha1.SettingAutoConcurrency) {
		p.limits.MaxReconciles = 0
		p.limits.Auto = limiter.Auto{}
	}
	byDeleting := slices.ContainsFunc(p.groups, func(g *group) bool { return g.byDeleting })
	if problem := p.problemWith(v1alpha1.SettingObjectSelector); problem != "" && byDeleting {
		// Both need the object itself.
		p.unsupported = append(p.unsupported, v1alpha1.UnsupportedSetting{Setting: v1alpha1.SettingObjectDeleting, Message: problem})
	}
	perTenant := func(budget slots.Budget) bool { return budget.PerTenant }
	if problem := p.problemWith(v1alpha1.SettingTenancy); problem != "" && slices.ContainsFunc(p.limits.Budgets, perTenant) {
		p.unsupported = append(p.unsupported, v1alpha1.UnsupportedSetting{
			Setting: v1alpha1.SettingBudget, Message: budgetNeedsTenancy + problem,
		})
	}
	if p.lacks(v1alpha1.SettingBudget) {
		// All keys have the default tenant, so one tenant's budget would hold the whole controller.
		p.limits.Budgets = slices.DeleteFunc(p.limits.Budgets, perTenant)
		p.budgets = slices.DeleteFunc(p.budgets, func(d policy.BudgetDecision) bool { return d.Key.Scope == v1alpha1.ScopeTenant })
	}
}

func (p *plan) lacks(setting v1alpha1.Setting) bool { return p.problemWith(setting) != "" }

func (p *plan) problemWith(setting v1alpha1.Setting) string {
	for _, unsupported := range p.unsupported {
		if unsupported.Setting == setting && unsupported.Policy == "" {
			return unsupported.Message
		}
	}
	return ""
}

// inForce returns the limits for the metrics.
func (p *plan) inForce() v1alpha1.Limits {
	if len(p.unsupported) == 0 {
		return p.resolution.Limits
	}
	return policy.Without(&p.resolution.Limits, p.lacks)
}
