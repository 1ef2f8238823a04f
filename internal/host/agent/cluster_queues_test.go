package agent

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
	"github.com/sluice/sluice/internal/shares"
)

// loadedQueue is a queue with a fixed load.
type loadedQueue struct {
	Queue
	load limiter.Load
}

func (q *loadedQueue) Load() limiter.Load { return q.load }

func sumOf(resource v1alpha1.BudgetResource) v1alpha1.BudgetSum {
	return v1alpha1.BudgetSum{Budget: "cloud", Resource: resource}
}

func TestAProcessAsksOnlyForWhatItCouldUse(t *testing.T) {
	const reconciles, calls = v1alpha1.ResourceReconciles, v1alpha1.ResourceAsyncCalls
	heldBy := func(budget string, load limiter.Load) limiter.Load {
		load.Waiting[waits.Budget] = load.Due + load.Parked
		load.WaitingByBudget = map[string]int{budget: load.Due + load.Parked}
		return load
	}
	auto := limiter.Limits{Capacity: slots.Capacity{MaxReconciles: 1}, Auto: limiter.Auto{Min: 1, Max: 20}}
	fullAt := func(autoLimit int) limiter.Load {
		load := limiter.Load{Running: autoLimit, Due: 50, AutoLimit: autoLimit}
		load.Waiting[waits.Concurrency] = load.Due
		return load
	}
	for name, c := range map[string]struct {
		resource v1alpha1.BudgetResource
		share    int64
		own      limiter.Limits
		load     limiter.Load
		blocked  int64
	}{
		"keys that the budget holds": {reconciles, 1, limiter.Limits{}, heldBy("cloud", limiter.Load{Due: 50, Parked: 9}), 50},
		"up to its own limit": {
			reconciles, 1, limiter.Limits{Capacity: slots.Capacity{MaxReconciles: 4}}, heldBy("cloud", limiter.Load{Running: 1, Due: 50}), 3,
		},
		"room for autoConcurrency to rise": {reconciles, 12, auto, fullAt(12), 4},
		"but not past its max":             {reconciles, 19, auto, fullAt(19), 1},
		"not paused keys":                  {reconciles, 1, limiter.Limits{Paused: true}, limiter.Load{Due: 50}, 0},
		"not keys under another budget":    {reconciles, 1, limiter.Limits{}, heldBy("other", limiter.Load{Due: 50}), 0},
		"unless it has no share at all":    {reconciles, 0, limiter.Limits{}, heldBy("other", limiter.Load{Due: 50}), 50},
		"parked keys and reservations":     {calls, 1, limiter.Limits{}, heldBy("cloud", limiter.Load{Due: 50, Parked: 9, Reserved: 1}), 10},
		"keys that HoldQueue keeps behind": {calls, 0, limiter.Limits{HoldQueue: true}, heldBy("cloud", limiter.Load{Due: 50}), 50},
	} {
		queue := &loadedQueue{load: c.load}
		host := sharedQueues{
			limits:     map[limiter.Tunable]limiter.Limits{queue: c.own},
			budgets:    map[string]*sharedBudget{"cloud": {slots.Budget{ID: "cloud"}, []Queue{queue}}},
			allowances: map[v1alpha1.BudgetSum]shares.Allowance{sumOf(c.resource): {Amount: c.share}},
			loads:      map[Queue]*limiter.Load{},
		}
		NewWithT(t).Expect(host.Measure(sumOf(c.resource)).Blocked).To(Equal(c.blocked), name)
	}
}

func TestARateShareTakesItsPartOfTheBurst(t *testing.T) {
	whole := slots.Capacity{Rate: slots.Rate{PerSecond: 10, Burst: 100}}
	for allowance, want := range map[shares.Allowance]slots.Capacity{
		{}:                                {Rate: slots.Rate{Burst: 1}},
		{Amount: shares.OnePerSecond / 2}: {Rate: slots.Rate{PerSecond: 0.5, Burst: 5}},
		{Amount: shares.OnePerSecond, Fallback: true}: {MaxReconciles: 1, Rate: slots.Rate{PerSecond: 1, Burst: 1}},
	} {
		host := sharedQueues{allowances: map[v1alpha1.BudgetSum]shares.Allowance{sumOf(v1alpha1.ResourceRate): allowance}}
		NewWithT(t).Expect(host.capacityOfShare("cloud", whole)).To(Equal(want))
	}
}
