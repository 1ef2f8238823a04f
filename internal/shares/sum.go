package shares

import (
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// OnePerSecond is the amount of v1alpha1.ResourceRate that is one start a second.
	OnePerSecond = 1_000_000_000
	// maxAmount and maxClaims are bounds in the report's schema.
	maxAmount = 1_000_000 * OnePerSecond
	maxClaims = 300
)

// Limit is one sum as a policy sets it.
type Limit struct {
	v1alpha1.BudgetSum

	Policy string
	Amount int64
}

// LimitsOf returns the sums of a policy's budget, or nil unless its scope is Cluster.
func LimitsOf(p *policy.Policy) []Limit {
	budget := p.Spec.Budget
	if budget == nil || budget.Scope != v1alpha1.ScopeCluster {
		return nil
	}
	name := policy.ClusterBudgetName(&p.Spec.Target)

	var limits []Limit
	add := func(resource v1alpha1.BudgetResource, amount int64) {
		limits = append(limits, Limit{v1alpha1.BudgetSum{Budget: name, Resource: resource}, p.Name, amount})
	}
	if slots := budget.MaxConcurrentReconciles; slots != nil {
		add(v1alpha1.ResourceReconciles, int64(*slots))
	}
	if slots := budget.MaxInFlightAsync; slots != nil {
		add(v1alpha1.ResourceAsyncCalls, int64(*slots))
	}
	if budget.RateLimit != nil {
		perSecond, _ := policy.RateOf(budget.RateLimit)
		add(v1alpha1.ResourceRate, int64(min(perSecond*OnePerSecond, maxAmount)))
	}
	return limits
}

// claimOn returns the zero claim if there is none.
func claimOn(sum v1alpha1.BudgetSum, spec *v1alpha1.ClusterBudgets) (v1alpha1.BudgetClaim, bool) {
	if i := slices.IndexFunc(spec.Claims, func(c v1alpha1.BudgetClaim) bool { return c.BudgetSum == sum }); i >= 0 {
		return spec.Claims[i], true
	}
	return v1alpha1.BudgetClaim{}, false
}

// shareOf returns an empty share of the sum if there is none.
func shareOf(sum v1alpha1.BudgetSum, status *v1alpha1.ConcurrencyReportStatus) v1alpha1.BudgetShare {
	if i := slices.IndexFunc(status.Shares, func(s v1alpha1.BudgetShare) bool { return s.BudgetSum == sum }); i >= 0 {
		return status.Shares[i]
	}
	return v1alpha1.BudgetShare{BudgetSum: sum}
}

// countedUse returns the most of a sum that a process could be using, to judge by its report.
func countedUse(sum v1alpha1.BudgetSum, spec *v1alpha1.ClusterBudgets, status *v1alpha1.ConcurrencyReportStatus) int64 {
	claim, _ := claimOn(sum, spec)
	share := shareOf(sum, status)
	if spec.Acknowledged == status.Revision {
		return max(claim.Held, share.Amount)
	}
	return max(claim.Held, share.Amount, share.Reserved)
}
