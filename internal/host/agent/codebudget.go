package agent

import (
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// codeBudgetKey is the same for the controllers that share a budget set in code.
type codeBudgetKey struct {
	name  string
	scope v1alpha1.BudgetScope
}

// codeBudget is a budget set in code, and the number of controllers that have it.
type codeBudget struct {
	budget      *v1alpha1.Budget
	controllers int
}

// ShareBudget checks that a budget set in code agrees with those of the same name that the
// manager's other controllers have. Each call that succeeds needs a call of ReleaseBudget.
func (a *Agent) ShareBudget(name string, budget *v1alpha1.Budget) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := codeBudgetKey{name, policy.ScopeOf(budget)}
	shared := a.codeBudgets[key]
	if shared == nil {
		shared = &codeBudget{budget: budget}
		a.codeBudgets[key] = shared
	}
	if !equality.Semantic.DeepEqual(policy.BudgetLimits(shared.budget), policy.BudgetLimits(budget)) ||
		!maps.Equal(exceptionsOf(shared.budget), exceptionsOf(budget)) {
		return errors.New("another controller of this manager has a different budget of this scope: " +
			"they share one, so pass the same to each, or keep them apart with WithNamedBudget and two names")
	}
	shared.controllers++
	return nil
}

// ReleaseBudget forgets a budget set in code with the last controller that has it.
func (a *Agent) ReleaseBudget(name string, budget *v1alpha1.Budget) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := codeBudgetKey{name, policy.ScopeOf(budget)}
	shared := a.codeBudgets[key]
	shared.controllers--
	if shared.controllers == 0 {
		delete(a.codeBudgets, key)
	}
}
