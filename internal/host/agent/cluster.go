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

// clusterShares keeps the process within its shares of the cluster budgets. It stands between the
// agent and the scheduler, and puts a share in the place of each such budget's whole sum.
type clusterShares struct {
	log      logr.Logger
	reporter *reporter
	// stale asks for a step ahead of time.
	stale signal
	// account is what reports say. It is replaced, never changed.
	account atomic.Pointer[v1alpha1.ClusterBudgets]

	// mu guards the fields below, and is held while the scheduler is given limits.
	mu       sync.Mutex
	claimant shares.Claimant
	queues   sharedQueues
}

func newClusterShares(scheduler *limiter.Scheduler, reporter *reporter, log logr.Logger) *clusterShares {
	c := &clusterShares{log: log, reporter: reporter, stale: newSignal(), queues: sharedQueues{scheduler: scheduler}}
	c.account.Store(&v1alpha1.ClusterBudgets{})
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
	c.stale.raise()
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
	account, urgent := c.claimant.Step(now, &c.queues)
	before := c.account.Swap(&account)
	if urgent {
		c.reporter.stale.raise()
	}
	switch fallbackOf(&account) {
	case fallbackOf(before):
	case v1alpha1.ClaimDisconnected:
		c.log.Info("Running one at a time under cluster budgets, because the report cannot be written")
	case v1alpha1.ClaimNoAnswer:
		c.log.Info("Running one at a time under a cluster budget, because no share has arrived", "cure", "Check that the Sluice operator runs.")
	default:
		c.log.Info("No longer running one at a time for want of a share")
	}
}

// fallbackOf returns why the process runs outside a sum, or "".
func fallbackOf(account *v1alpha1.ClusterBudgets) v1alpha1.ClaimState {
	for _, claim := range account.Claims {
		if claim.State == v1alpha1.ClaimDisconnected || claim.State == v1alpha1.ClaimNoAnswer {
			return claim.State
		}
	}
	return ""
}

func (c *clusterShares) wrote(sentAt time.Time, account v1alpha1.ClusterBudgets) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claimant.Wrote(time.Now(), sentAt, account)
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
	c.stale.raise()
}

// run has no ticker and no watch unless a cluster budget is in force.
func (c *clusterShares) run(ctx context.Context) {
	for {
		select {
		case <-c.stale:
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
		case <-c.stale:
		case <-ctx.Done():
			return
		}
		if !c.step() {
			return
		}
	}
}

// running counts the work under cluster budgets, some of it perhaps twice.
func (c *clusterShares) running() (reconciles, calls int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, budget := range c.queues.budgets {
		for _, queue := range budget.queues {
			load := queue.Load()
			reconciles, calls = reconciles+load.Running, calls+load.Calls
		}
	}
	return reconciles, calls
}
