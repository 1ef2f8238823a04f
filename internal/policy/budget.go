package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
)

// BudgetKey identifies a budget, whichever policy sets it: those with the same key compete.
type BudgetKey struct {
	Target v1alpha1.Target
	Scope  v1alpha1.BudgetScope
}

// String is different for each key. A budget's target has no objects and no windows.
func (k BudgetKey) String() string {
	t := &k.Target
	return fmt.Sprintf("%q", []string{t.Group, t.Kind, t.Version, t.Operator, t.Controller, t.OperatorNamespace, string(k.Scope)})
}

// ClusterBudgetName is the name that claims and shares give to the cluster budget of a target.
// Processes and Sluice operators of every version must agree on it.
func ClusterBudgetName(target *v1alpha1.Target) string {
	name := fmt.Appendf(nil, "%s/%s/%s/%x/%x", target.Group, target.Kind, target.Version, target.Operator, target.Controller)
	if target.OperatorNamespace != "" {
		name = fmt.Appendf(name, "/%s", target.OperatorNamespace)
	}
	hash := sha256.Sum256(name)
	return hex.EncodeToString(hash[:8])
}

// BudgetDecision says which policy decides a budget. Winner is nil when only the code sets it.
type BudgetDecision struct {
	Decision

	Key BudgetKey
	// Budget is the budget in force. It is nil when the winner unsets one that the code lacks.
	Budget *v1alpha1.Budget
	// Name is that of the code's budget while it is in force. A policy's has none, so it replaces
	// the budgets of all names with one.
	Name string
}

// ScopeOf returns a budget's scope, with the default filled in.
func ScopeOf(budget *v1alpha1.Budget) v1alpha1.BudgetScope {
	return cmp.Or(budget.Scope, v1alpha1.ScopeProcess)
}

// DefaultBudgetTarget is the target of the budget that an operator's code sets. A policy replaces
// that budget by naming this target and the same scope.
func DefaultBudgetTarget(operator string) v1alpha1.Target {
	return v1alpha1.Target{Group: Wildcard, Kind: Wildcard, Operator: operator}
}

func decideBudgets(strongestFirst []*Policy, controller *Controller) []BudgetDecision {
	var decisions []BudgetDecision
	if budget := controller.DefaultBudget; budget != nil {
		key := BudgetKey{DefaultBudgetTarget(controller.Operator), ScopeOf(budget)}
		decisions = append(decisions, BudgetDecision{Key: key, Budget: budget, Name: controller.DefaultBudgetName})
	}
	for _, p := range strongestFirst {
		if p.Spec.Budget == nil {
			continue
		}
		key := BudgetKey{WithoutWindows(p.Spec.Target), ScopeOf(p.Spec.Budget)}
		if !slices.ContainsFunc(decisions, func(d BudgetDecision) bool { return d.Key == key }) {
			decisions = append(decisions, BudgetDecision{Key: key})
		}
	}
	for i := range decisions {
		decisions[i].decide(strongestFirst)
	}
	return decisions
}

func (d *BudgetDecision) decide(strongestFirst []*Policy) {
	d.Setting = v1alpha1.SettingBudget
	for _, p := range strongestFirst {
		sets := p.Spec.Budget != nil && ScopeOf(p.Spec.Budget) == d.Key.Scope
		if (sets || slices.Contains(p.Spec.Unset, v1alpha1.SettingBudget)) && WithoutWindows(p.Spec.Target) == d.Key.Target {
			d.enter(p, sets)
		}
	}
	if d.Winner != nil && !d.Unset {
		d.Budget = d.Winner.Spec.Budget
		d.Name = ""
	}
}

// BudgetLimits returns a budget's sums in the shape of Limits, for reporting and for Values.
func BudgetLimits(budget *v1alpha1.Budget) v1alpha1.Limits {
	return v1alpha1.Limits{
		MaxConcurrentReconciles: budget.MaxConcurrentReconciles,
		MaxInFlightAsync:        budget.MaxInFlightAsync,
		RateLimit:               budget.RateLimit,
	}
}

// ExceptionsOf returns a budget's exceptions, if it has any.
func ExceptionsOf(budget *v1alpha1.Budget) v1alpha1.BudgetExceptions {
	return valueOr(budget.Exceptions, nil)
}

// ExceptionLimits returns what an exception itself sets, in the shape of Limits.
func ExceptionLimits(exception *v1alpha1.BudgetException) v1alpha1.Limits {
	l := v1alpha1.Limits{MaxConcurrentReconciles: exception.MaxConcurrentReconciles, MaxInFlightAsync: exception.MaxInFlightAsync}
	if rate := exception.RateLimit; rate != nil {
		l.RateLimit = &v1alpha1.Rate{Count: rate.Count, Burst: rate.Burst}
		if per := v1alpha1.Duration(rate.Per); per != "" {
			l.RateLimit.Per = &per
		}
	}
	return l
}

// TenantLimits returns the sums of the tenant that has an exception: its own, and else the budget's.
func TenantLimits(budget *v1alpha1.Budget, exception *v1alpha1.BudgetException) v1alpha1.Limits {
	own := ExceptionLimits(exception)
	return v1alpha1.Limits{
		MaxConcurrentReconciles: cmp.Or(own.MaxConcurrentReconciles, budget.MaxConcurrentReconciles),
		MaxInFlightAsync:        cmp.Or(own.MaxInFlightAsync, budget.MaxInFlightAsync),
		RateLimit:               cmp.Or(own.RateLimit, budget.RateLimit),
	}
}
