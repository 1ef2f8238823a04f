package agent

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/shares"
)

// clusterShares keeps the process within its shares of the cluster budgets. It passes limits from
// the agent to the scheduler, and replaces each cluster budget's limit with this process's share.
type clusterShares struct {
	log      logr.Logger
	reporter *reporter
	// changed asks for a step before the next tick.
	changed signal
	// reported is what the next report says. It is replaced, never modified.
	reported atomic.Pointer[v1alpha1.ClusterBudgets]

	// mu guards the fields below, and is held while the scheduler is given limits.
	mu       sync.Mutex
	claimant shares.Claimant
	queues   sharedQueues
}

func newClusterShares(scheduler *limiter.Scheduler, reporter *reporter, log logr.Logger) *clusterShares {
	c := &clusterShares{log: log, reporter: reporter, changed: newSignal(), queues: sharedQueues{scheduler: scheduler}}
	c.reported.Store(&v1alpha1.ClusterBudgets{})
	reporter.stored = c.wrote
	return c
}

// apply is Scheduler.Apply for limits that may have cluster budgets. The plans include those of
// controllers that have not started.
func (c *clusterShares) apply(plans map[Controller]*plan, limits map[limiter.Tunable]limiter.Limits) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.claimant.SetLimits(now, c.queues.replace(plans, limits))
	c.stepLocked(now)
	c.changed.notify()
}

// step reports whether a cluster budget is in force.
func (c *clusterShares) step() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queues.budgets) == 0 {
		return false
	}
	c.stepLocked(time.Now())
	return true
}

func (c *clusterShares) stepLocked(now time.Time) {
	budgets, urgent := c.claimant.Step(now, &c.queues)
	before := c.reported.Swap(&budgets)
	if urgent {
		c.reporter.changed.notify()
	}
	switch fallbackState(&budgets) {
	case fallbackState(before):
	case v1alpha1.ClaimDisconnected:
		c.log.Info("Running one at a time under cluster budgets, because the report cannot be written")
	case v1alpha1.ClaimNoAnswer:
		c.log.Info("Running one at a time under a cluster budget, because no share has arrived", "fix", "Check that the Sluice operator runs.")
	default:
		c.log.Info("Running under shares of cluster budgets again")
	}
}

// fallbackState returns why the process runs one at a time without a share, or "".
func fallbackState(budgets *v1alpha1.ClusterBudgets) v1alpha1.ClaimState {
	for _, claim := range budgets.Claims {
		if claim.State == v1alpha1.ClaimDisconnected || claim.State == v1alpha1.ClaimNoAnswer {
			return claim.State
		}
	}
	return ""
}

func (c *clusterShares) wrote(sentAt time.Time, budgets v1alpha1.ClusterBudgets) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claimant.Wrote(time.Now(), sentAt, budgets)
}

// observe takes nil if the report has been deleted.
func (c *clusterShares) observe(status *v1alpha1.ConcurrencyReportStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if status == nil {
		c.claimant.ObserveDeletion()
	} else {
		c.claimant.Observe(time.Now(), *status)
	}
	c.changed.notify()
}

// run has no ticker and no watch unless a cluster budget is in force.
func (c *clusterShares) run(ctx context.Context) {
	for {
		select {
		case <-c.changed:
		case <-ctx.Done():
			return
		}
		if c.step() {
			c.runWhileInForce(ctx)
		}
	}
}

func (c *clusterShares) runWhileInForce(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	own := &reportWatch{client: c.reporter.client, namespace: c.reporter.namespace, name: c.reporter.name, log: c.log, observe: c.observe}
	watching.Go(func() { own.run(ctx) })

	ticker := time.NewTicker(shares.StepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-c.changed:
		case <-ctx.Done():
			return
		}
		if !c.step() {
			return
		}
	}
}

// running counts the work under cluster budgets. Work under two budgets is counted twice.
func (c *clusterShares) running() (reconciles, calls int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, budget := range c.queues.budgets {
		for _, queue := range budget.queues {
			load := queue.Load()
			reconciles += load.Running
			calls += load.Calls
		}
	}
	return reconciles, calls
}
