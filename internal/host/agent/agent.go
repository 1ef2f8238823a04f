// Package agent joins policies to controllers. Each manager has one agent, which watches policies,
// applies their limits to the scheduler and writes the manager's report.
//
// Nothing that the API server does or fails to do makes the agent return an error: its host goes
// on with the last good limits, or else with those in its code.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/apilimit"
	"github.com/sluice/sluice/internal/host/metrics"
	"github.com/sluice/sluice/internal/limiter"
)

// cancelGrace is how long cancelled calls get to return before the report is removed.
const cancelGrace = 500 * time.Millisecond

// Agent is the manager.Runnable that governs the controllers of one manager.
type Agent struct {
	options   Options
	log       logr.Logger
	scheduler *limiter.Scheduler
	policies  *policyWatch
	reporter  *reporter
	cluster   *clusterShares
	elected   <-chan struct{}

	// stale asks for the limits to be worked out again.
	stale signal
	// misuse carries the first programming error, which stops the manager.
	misuse chan error
	// leaseGone is closed when the manager stops the runnables that need its lease.
	leaseGone chan struct{}
	// withControllers carries what is left of a stop once the controllers are stopping too.
	withControllers chan func()
	baseValues      atomic.Pointer[context.Context]

	// mu guards the fields below. It is never held during a call into a controller or the scheduler.
	mu      sync.Mutex
	members []*member
	// codeBudgets are the budgets set in code, at most one for each scope.
	codeBudgets map[v1alpha1.BudgetScope]*v1alpha1.Budget
	// applied are the policies behind the members' limits.
	applied policySet
}

func newAgent(mgr manager.Manager, options Options) (*Agent, error) {
	options, err := options.complete()
	if err != nil {
		return nil, err
	}
	// The host's own requests must not hold up an edit that is meant to relieve it.
	config := rest.CopyConfig(mgr.GetConfig())
	config.RateLimiter, config.QPS = nil, -1
	client, err := dynamic.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("making a client for policies: %w", err)
	}

	a := &Agent{
		options:     options,
		log:         mgr.GetLogger().WithName("sluice"),
		scheduler:   limiter.NewScheduler(),
		elected:     mgr.Elected(),
		stale:       newSignal(),
		misuse:      make(chan error, 1),
		leaseGone:   make(chan struct{}),
		codeBudgets: map[v1alpha1.BudgetScope]*v1alpha1.Budget{},
	}
	a.policies = newPolicyWatch(client, a.log, a.stale)
	a.reporter = newReporter(client, a.log, options, a.Snapshot)
	a.cluster, a.withControllers = newClusterShares(a.scheduler, a.reporter, a.log), make(chan func(), 1)
	return a, nil
}

// Operator returns the name that policies know this manager by.
func (a *Agent) Operator() string { return a.options.Operator }

// Scheduler returns the scheduler that the manager's queues share.
func (a *Agent) Scheduler() *limiter.Scheduler { return a.scheduler }

// BaseContext returns a context with the values that the manager gives its runnables.
func (a *Agent) BaseContext() context.Context {
	if ctx := a.baseValues.Load(); ctx != nil {
		return *ctx
	}
	return context.Background()
}

// Fail stops the manager because of a misuse of the library that shows only once it runs.
func (a *Agent) Fail(err error) {
	select {
	case a.misuse <- err:
	default:
	}
}

// NeedLeaderElection is false, so that a standby has its limits at hand and reports them.
func (*Agent) NeedLeaderElection() bool { return false }

// Start governs until the context is done, and then winds the async calls down.
func (a *Agent) Start(ctx context.Context) error {
	defer a.retire()
	values := context.WithoutCancel(ctx)
	a.baseValues.Store(&values)
	defer metrics.NewAgent(a.options.Operator, a.policies.health).Close()

	requests := apilimit.Exempt(values)
	running, stop := context.WithCancel(requests)
	var background sync.WaitGroup
	background.Go(func() { a.policies.run(running) })
	background.Go(func() { a.cluster.run(running) })
	background.Go(func() { a.reporter.run(running, a.elected) })

	err := a.govern(ctx)

	a.drain(values)
	stop()
	background.Wait()
	a.removeReport(requests)
	return err
}

// govern applies limits whenever they may have changed.
func (a *Agent) govern(ctx context.Context) error {
	var waitOver, nextExpiry <-chan time.Time
	if a.options.PolicyWait > 0 {
		waitOver = time.After(a.options.PolicyWait)
	}
	waiting := true
	// Not once the manager stops: a controller that has left may still have calls under a share.
	for ctx.Err() == nil {
		policies := a.policies.current()
		waiting = waiting && !policies.answered
		nextExpiry = a.enforce(policies, waiting)
		a.reporter.stale.raise()

		select {
		case <-a.stale:
		case <-nextExpiry:
		case <-waitOver:
			if waiting {
				a.log.Info("Starting on the limits in the code, because policies have not arrived", "waited", a.options.PolicyWait)
			}
			waiting = false
		case err := <-a.misuse:
			return err
		case <-ctx.Done():
		}
	}
	return nil
}

func (a *Agent) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, a.options.DrainTimeout)
	defer cancel()
	go func() {
		select {
		case <-a.leaseGone:
			// A manager that stops in order waits for the agent first, so this one has lost its
			// lease or its patience, and another leader may already be making the same calls.
			cancel()
		case <-ctx.Done():
		}
	}()
	a.scheduler.Stop(ctx)
	select {
	case <-a.scheduler.Idle():
	case <-time.After(cancelGrace):
	}
}

// holdLease runs for as long as the manager lets its leader-elected runnables run.
func (a *Agent) holdLease(ctx context.Context) error {
	<-ctx.Done()
	close(a.leaseGone)
	a.finishRemoval()
	return nil
}

func (a *Agent) addTo(mgr manager.Manager) error {
	err := errors.Join(mgr.Add(a), mgr.Add(manager.RunnableFunc(a.holdLease)))
	if err == nil && a.options.DebugPage {
		err = mgr.AddMetricsServerExtraHandler(debugPath, debugPage{a})
	}
	return err
}

// signal wakes one goroutine. Raising it twice before that wakes it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
