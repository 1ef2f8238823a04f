package agent

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
	"github.com/sluice/sluice/internal/shares"
)

// sharedQueues is the scheduler as a shares.Host.
type sharedQueues struct {
	scheduler *limiter.Scheduler
	// limits are the queues' limits, with the full amount of each cluster budget.
	limits map[limiter.Tunable]limiter.Limits
	// budgets are the cluster budgets, by the name that claims give them.
	budgets map[string]*sharedBudget
	// allowances are those in force, or nil if the limits have yet to be applied.
	allowances map[v1alpha1.BudgetSum]shares.Allowance
	// loads holds what has been measured since Enforce.
	loads map[Queue]*limiter.Load
}

// sharedBudget is a cluster budget in its full amount, and the queues that are under it.
type sharedBudget struct {
	whole  slots.Budget
	queues []Queue
}

// replace takes the limits for the next Enforce, and returns the sums to claim.
func (s *sharedQueues) replace(plans map[Controller]*plan, limits map[limiter.Tunable]limiter.Limits) []shares.Limit {
	s.limits = limits
	s.budgets = map[string]*sharedBudget{}
	s.allowances = nil
	var sums []shares.Limit
	for controller, p := range plans {
		for i, decision := range p.budgets {
			if decision.Key.Scope != v1alpha1.ScopeCluster {
				continue
			}
			// The code cannot set this scope, so a policy has.
			own := shares.LimitsOf(decision.Winner)
			if len(own) == 0 {
				continue
			}
			budget := s.budgets[own[0].Budget]
			if budget == nil {
				budget = &sharedBudget{whole: p.limits.Budgets[i]}
				s.budgets[own[0].Budget] = budget
				sums = append(sums, own...)
			}
			if queue := controller.Queue(); queue != nil {
				budget.queues = append(budget.queues, queue)
			}
		}
	}
	slices.SortStableFunc(sums, func(a, b shares.Limit) int { return cmp.Compare(a.Budget, b.Budget) })
	return sums
}

// Enforce implements shares.Host.
func (s *sharedQueues) Enforce(allowances map[v1alpha1.BudgetSum]shares.Allowance) {
	s.loads = map[Queue]*limiter.Load{}
	if s.allowances != nil && maps.Equal(s.allowances, allowances) {
		return
	}
	s.allowances = allowances

	parts := map[string]slots.Capacity{}
	for name, budget := range s.budgets {
		parts[budget.whole.ID] = s.capacityOfShare(name, budget.whole.Capacity)
	}
	limits := maps.Clone(s.limits)
	for queue, own := range limits {
		own.Budgets = slices.Clone(own.Budgets)
		for i, budget := range own.Budgets {
			if part, shared := parts[budget.ID]; shared {
				own.Budgets[i].Capacity = part
			}
		}
		limits[queue] = own
	}
	s.scheduler.Apply(limits)
}

func (s *sharedQueues) capacityOfShare(budget string, whole slots.Capacity) (part slots.Capacity) {
	if share, limited := s.allowances[v1alpha1.BudgetSum{Budget: budget, Resource: v1alpha1.ResourceReconciles}]; limited {
		part.MaxReconciles = cmp.Or(int(share.Amount), slots.NoSlots)
	}
	if share, limited := s.allowances[v1alpha1.BudgetSum{Budget: budget, Resource: v1alpha1.ResourceAsyncCalls}]; limited {
		part.MaxCalls = cmp.Or(int(share.Amount), slots.NoSlots)
	}
	if rate, limited := s.allowances[v1alpha1.BudgetSum{Budget: budget, Resource: v1alpha1.ResourceRate}]; limited {
		perSecond := float64(rate.Amount) / shares.OnePerSecond
		part.Rate = slots.Rate{PerSecond: perSecond, Burst: max(int(float64(whole.Rate.Burst)*perSecond/whole.Rate.PerSecond), 1)}
		if rate.Fallback {
			part.Rate.Burst = 1
			if part.MaxReconciles != slots.NoSlots {
				part.MaxReconciles = 1
			}
		}
	}
	return part
}

// Measure implements shares.Host.
func (s *sharedQueues) Measure(sum v1alpha1.BudgetSum) (usage shares.Usage) {
	budget := s.budgets[sum.Budget]
	for _, queue := range budget.queues {
		if s.loads[queue] == nil {
			load := queue.Load()
			s.loads[queue] = &load
		}
		load := s.loads[queue]
		own := s.limits[queue]
		blocked := load.WaitingByBudget[budget.whole.ID]
		if s.allowances[sum].Amount == 0 {
			// Keys that another budget holds would stop here next.
			blocked = load.Waiting[waits.Budget]
		}

		running := load.Running
		starts := load.Starts
		waiting := load.Due
		most := cmp.Or(load.AdaptiveReconciles, own.MaxReconciles, math.MaxInt32)
		if load.AutoLimit > 0 && load.AdaptiveReconciles == 0 {
			most = load.AutoLimit
			if sum.Resource == v1alpha1.ResourceReconciles {
				// A trial of a higher limit is over before a share could follow it, so ask ahead.
				most = min(most+most/4+1, own.Auto.Max)
				blocked += load.Waiting[waits.Concurrency]
			}
		}
		if sum.Resource == v1alpha1.ResourceAsyncCalls {
			running = load.Calls
			starts = load.CallStarts
			waiting = load.Parked
			most = cmp.Or(load.AdaptiveCalls, own.MaxCalls, math.MaxInt32)
			if own.HoldQueue {
				// Without a slot no key is reconciled, so none gets as far as parking.
				waiting += load.Due
			}
			blocked += load.Reserved
			waiting += load.Reserved
		}
		usage.Running += int64(running)
		usage.Blocked += int64(max(min(blocked, waiting, most-running), 0))
		usage.Starts += starts
	}
	return usage
}
