package agent

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/policy"
)

// plan is what the policies mean for one controller, in the scheduler's terms.
type plan struct {
	kind schema.GroupVersionKind
	// groups are those that match the controller. resolution is of the ones without objects.
	groups     []*group
	resolution policy.Resolution
	limits     limiter.Limits
	needs      Needs
	// budgets are those in force, in the order of limits.Budgets.
	budgets []policy.BudgetDecision
	// refused are the needs that the controller cannot meet.
	refused []v1alpha1.UnsupportedSetting
	// unsupported are the settings of the resolution that the plan leaves out.
	unsupported []v1alpha1.UnsupportedSetting
	// lastChange is nil unless the limits changed while the controller was behind.
	lastChange *change
}

// planFor is for policies without objects.
func planFor(controller *policy.Controller, policies []*policy.Policy) *plan {
	p := &plan{kind: controller.Kind, resolution: policy.Resolve(policies, controller, time.Now())}
	resolved := &p.resolution.Limits
	p.limits = limitsOf(resolved)
	p.limits.FairPriorities = len(p.resolution.Matched) > 0
	p.needs = Needs{
		Tenancy:          ptr.Deref(resolved.Tenancy, v1alpha1.Tenancy{}),
		SpecChange:       p.limits.SpecChangeOnly,
		APIRate:          rateOf(resolved.APIRateLimit),
		ReconcileTimeout: policy.DurationOr(resolved.ReconcileTimeout, 0),
	}

	for _, decision := range p.resolution.Budgets {
		if decision.Budget == nil {
			continue
		}
		perTenant := decision.Key.Scope == v1alpha1.ScopeTenant
		if perTenant && resolved.Tenancy == nil {
			p.needs.Tenancy.By = v1alpha1.TenantByNamespace
			p.needs.TenancyImplied = true
		}
		sums := policy.BudgetLimits(decision.Budget)
		p.budgets = append(p.budgets, decision)
		p.limits.Budgets = append(p.limits.Budgets, slots.Budget{
			ID: fmt.Sprintf("%q", decision.Key) + decision.Name, PerTenant: perTenant, Capacity: capacityOf(&sums),
			Exceptions: exceptionsOf(decision.Budget),
		})
	}
	return p
}

// budgetPolicy returns the name of the policy behind a budget, or "" for the code's.
func (p *plan) budgetPolicy(id string) string {
	if name := capPolicy(id); name != "" {
		return name
	}
	i := slices.IndexFunc(p.limits.Budgets, func(b slots.Budget) bool { return b.ID == id })
	if i < 0 || p.budgets[i].Winner == nil || p.budgets[i].Unset {
		return ""
	}
	return p.budgets[i].Winner.Name
}

func limitsOf(resolved *v1alpha1.Limits) limiter.Limits {
	async := ptr.Deref(resolved.Async, v1alpha1.Async{})
	retries := ptr.Deref(resolved.Backoff, v1alpha1.Backoff{})
	limits := limiter.Limits{
		Capacity: capacityOf(resolved),
		Timing: limiter.Timing{
			Backoff: backoff.Bounds{
				BaseDelay: policy.DurationOr(retries.BaseDelay, 0),
				MaxDelay:  policy.DurationOr(retries.MaxDelay, 0),
				Jitter:    float64(ptr.Deref(retries.JitterPercent, 0)) / 100,
			},
			MinInterval:    policy.DurationOr(resolved.MinInterval, 0),
			SpecChangeOnly: retries.InterruptedBy == v1alpha1.InterruptedBySpecChange,
			RetryRate:      rateOf(retries.RetryRate),
			Polling:        pollingOf(resolved.Polling),
		},
		Paused:         ptr.Deref(resolved.Paused, false),
		HoldQueue:      async.WhenFull == v1alpha1.WhenFullHoldQueue,
		CallTimeout:    policy.DurationOr(async.Timeout, 0),
		MaxRetryAfter:  policy.DurationOr(retries.MaxRetryAfter, policy.DefaultMaxRetryAfter),
		QuietRetries:   int(ptr.Deref(retries.QuietRetries, policy.DefaultQuietRetries)),
		QuietConflicts: ptr.Deref(retries.QuietConflicts, false),
	}
	if debounce := resolved.Debounce; debounce != nil {
		limits.QuietPeriod, limits.MaxWait = policy.DebounceOf(debounce)
	}
	if auto := resolved.AutoConcurrency; auto != nil {
		limits.Auto = limiter.Auto{Min: int(ptr.Deref(auto.Min, 1)), Max: int(auto.Max)}
	}
	if resolved.Adaptive != nil {
		limits.AdaptiveFloor = int(ptr.Deref(resolved.Adaptive.MinConcurrency, 1))
	}
	return limits
}

// pollingOf gives a threshold even for nil, so that polls are counted before anyone sets polling.
func pollingOf(polling *v1alpha1.Polling) limiter.Polling {
	interval, jitterPercent, threshold := policy.PollingOf(cmp.Or(polling, &v1alpha1.Polling{}))
	return limiter.Polling{Enabled: polling != nil, Interval: interval, Jitter: float64(jitterPercent) / 100, Threshold: max(threshold, 1)}
}

func capacityOf(resolved *v1alpha1.Limits) slots.Capacity {
	return slots.Capacity{
		MaxReconciles: int(ptr.Deref(resolved.MaxConcurrentReconciles, 0)),
		MaxCalls:      int(ptr.Deref(resolved.MaxInFlightAsync, 0)),
		Rate:          rateOf(resolved.RateLimit),
	}
}

// exceptionsOf returns nil for a budget that has none.
func exceptionsOf(budget *v1alpha1.Budget) map[string]slots.Capacity {
	if budget.Exceptions == nil {
		return nil
	}
	byTenant := map[string]slots.Capacity{}
	for _, exception := range *budget.Exceptions {
		sums := policy.TenantLimits(budget, &exception)
		byTenant[exception.Tenant] = capacityOf(&sums)
	}
	return byTenant
}

func rateOf(rate *v1alpha1.Rate) slots.Rate {
	if rate == nil {
		return slots.Rate{}
	}
	perSecond, burst := policy.RateOf(rate)
	return slots.Rate{PerSecond: perSecond, Burst: burst}
}
