package cluster

import (
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// codeBudget returns the budget that a process's code sets, unless a policy has replaced it.
// The report does not say which controllers share it, so all are taken to. Several of one scope
// are added up, because a policy replaces them together and must not start from less.
func codeBudget(process *v1alpha1.ConcurrencyReport) *v1alpha1.Budget {
	var total *v1alpha1.Budget
	for _, budget := range process.Spec.Budgets {
		switch sums := &budget.Limits.Limits; {
		case budget.Policy != "":
		case total == nil:
			total = BudgetOf(budget.Scope, sums)
		case total.Scope == budget.Scope:
			total.MaxConcurrentReconciles = addLimits(total.MaxConcurrentReconciles, sums.MaxConcurrentReconciles)
			total.MaxInFlightAsync = addLimits(total.MaxInFlightAsync, sums.MaxInFlightAsync)
			total.RateLimit = addRates(total.RateLimit, sums.RateLimit)
		}
	}
	return total
}

// addLimits returns nil, which is no limit, if either is nil.
func addLimits(a, b *int32) *int32 {
	if a == nil || b == nil {
		return nil
	}
	return ptr.To(*a + *b)
}

// addRates is addLimits for rates. The result has the period of the first.
func addRates(a, b *v1alpha1.Rate) *v1alpha1.Rate {
	if a == nil || b == nil {
		return nil
	}
	_, burstA := policy.RateOf(a)
	perSecond, burstB := policy.RateOf(b)
	count := math.Round(perSecond * policy.DurationOr(a.Per, time.Second).Seconds())
	return &v1alpha1.Rate{Count: a.Count + int32(count), Per: a.Per, Burst: ptr.To(int32(burstA + burstB))}
}
