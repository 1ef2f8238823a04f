package sluice

import (
	"errors"
	"fmt"
	"math"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// Option configures a governed controller. Of two of a kind, the later wins.
type Option func(*settings) error

// settings is what the options have set.
type settings struct {
	defaults   v1alpha1.Limits
	budget     *v1alpha1.Budget
	budgetName string
	ceiling    int32
	tenant     func(client.Object) string

	slotWaitCountedOnce bool

	// Only NewManager takes these.
	kind         client.Object
	byController map[string][]Option
}

// settingsOf is for a controller that is built with Sluice.
func settingsOf(options []Option) (settings, error) {
	s, err := applied(settings{}, options)
	switch {
	case err != nil:
		return s, err
	case s.byController != nil:
		return s, errors.New("sluice.ForController is only for NewManager: here, pass its options directly")
	case s.kind != nil:
		return s, errors.New("sluice.WithKind is only for NewManager: here, name the kind with the builder's Governs, or in Govern's obj")
	default:
		return s, nil
	}
}

func applied(s settings, options []Option) (settings, error) {
	for _, option := range options {
		if option == nil {
			continue
		}
		if err := option(&s); err != nil {
			return s, err
		}
	}
	return s, nil
}

// WithDefaults sets limits in code, below every policy. Its MaxConcurrentReconciles takes the place
// of that in the controller's or the manager's options.
func WithDefaults(limits v1alpha1.Limits) Option {
	return func(s *settings) error {
		if errs := policy.ValidateLimits(&limits); len(errs) > 0 {
			return fmt.Errorf("sluice.WithDefaults: %w", errs.ToAggregate())
		}
		s.defaults = *limits.DeepCopy()
		return nil
	}
}

// WithBudget sets a budget in code: one sum over all the manager's controllers that pass it.
// A policy replaces it with a budget of the same scope whose target is
// {group: "*", kind: "*", operator: <this operator's name>}.
func WithBudget(budget v1alpha1.Budget) Option {
	return WithNamedBudget("", budget)
}

// WithNamedBudget is [WithBudget] for a manager with several groups of controllers: those that pass
// the same name share a budget. A controller is in one group. A policy replaces the budgets of all
// the groups with its one.
func WithNamedBudget(name string, budget v1alpha1.Budget) Option {
	return func(s *settings) error {
		if errs := policy.ValidateBudget(&budget); len(errs) > 0 {
			return fmt.Errorf("sluice.WithBudget: %w", errs.ToAggregate())
		}
		if budget.Scope == v1alpha1.ScopeCluster {
			return errors.New("sluice.WithBudget: only a ConcurrencyPolicy can set scope Cluster; in code, use Process or Tenant")
		}
		s.budget = budget.DeepCopy()
		s.budgetName = name
		return nil
	}
}

// WithSlotWaitCountedOnce makes a reconcile that is refused an async slot, and the one that follows
// when a slot is free, count as one towards each budget's rateLimit. A cap on async calls then uses
// up none of the rate, but the controller may reconcile up to twice as often as the rate says.
// The controller's own rateLimit still counts both.
func WithSlotWaitCountedOnce() Option {
	return func(s *settings) error {
		s.slotWaitCountedOnce = true
		return nil
	}
}

// WithCeiling sets the most concurrent reconciles that the code can stand. No policy passes it,
// and the status of one that tries says Capped. Pass 1 for a reconciler that is not safe to run
// concurrently. More than 1 says that it is safe, so that a policy for every kind may raise even a
// controller with one worker. Otherwise only a policy that names it or its kind does.
func WithCeiling(reconciles int) Option {
	return func(s *settings) error {
		if reconciles < 1 {
			return fmt.Errorf("sluice.WithCeiling: got %d; pass 1 or more, or leave the option out", reconciles)
		}
		s.ceiling = int32(min(reconciles, math.MaxInt32))
		return nil
	}
}

// WithTenant names an object's tenant, such as its cloud account, for a policy with
// tenancy.by: Operator. The empty name is the default tenant.
//
// The function runs each time a key is queued, on the cache's own copy of the object, so it must
// be quick and must not change it.
func WithTenant(tenantOf func(client.Object) string) Option {
	return func(s *settings) error {
		if tenantOf == nil {
			return errors.New("sluice.WithTenant: got nil; pass a function, or leave the option out")
		}
		s.tenant = tenantOf
		return nil
	}
}
