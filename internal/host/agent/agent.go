// Package agent applies policies to controllers. Each manager has one agent, which watches policies,
// applies their limits to the scheduler and writes the manager's report.
//
// No API error makes the agent fail. The host goes on with the last good limits, or else with those
// in its code.
//
// Nothing here may import controller-runtime, which takes client-go's set-once hooks from a host that
// is built on client-go alone. Package agents fits an agent to a manager.
package agent

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/host/apilimit"
	"github.com/sluice/sluice/internal/host/metrics"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/wallclock"
)

// cancelGrace is how long cancelled calls get to return before the report is removed.
const cancelGrace = 500 * time.Millisecond

// Host is what an agent needs of the program that it runs in.
type Host struct {
	Config     *rest.Config
	HTTPClient *http.Client
	// Logger is used unless the options have one.
	Logger logr.Logger
	// Elected is closed once the host leads.
	Elected <-chan struct{}
	// Lease is the NAMESPACE/NAME of the lease that it then holds, or empty.
	Lease string
}

// Agent governs the controllers of one host.
type Agent struct {
	options   Options
	log       logr.Logger
	clients   *clients
	scheduler *limiter.Scheduler
	policies  *policyWatch
	reporter  *reporter
	cluster   *clusterShares
	elected   <-chan struct{}
	tenures   tenures
	census    census

	// changed is notified when a policy or a controller changes, so that limits are computed again.
	changed signal
	// alarm rings when the clock changes which policies apply.
	alarm *wallclock.Alarm
	// fatal carries the first misuse of the library, which stops the manager.
	fatal chan error
	// leaseEnded is closed when the manager stops the runnables that need its lease.
	leaseEnded chan struct{}
	// lateRemoval carries the removal of the report, when that has to wait for running reconciles.
	lateRemoval chan func()
	afterApply  callbacks
	catalog     catalog

	// mu guards the fields below. It is never held during a call into a controller or the scheduler.
	mu      sync.Mutex
	members []*member
	// codeBudgets are the budgets set in code, at most one for each name and scope.
	codeBudgets map[codeBudgetKey]*codeBudget
	// ungoverned holds, by name, the controllers that cannot be governed.
	ungoverned map[string]*ungovernedController
	// applied are the policies behind the members' limits.
	applied policySet
	// windowsAt is a time at which exactly those policies were inside their windows that the limits go by.
	windowsAt time.Time
}

// New returns an agent that does nothing until Start.
func New(host Host, options Options) (*Agent, error) {
	options, err := options.complete()
	if err != nil {
		return nil, err
	}
	if options.Logger.IsZero() {
		options.Logger = host.Logger
	}
	clients, err := newClients(host, options.Namespace)
	if err != nil {
		return nil, fmt.Errorf("making Sluice's API clients: %w", err)
	}

	a := &Agent{
		options:     options,
		log:         options.Logger.WithName("sluice"),
		clients:     clients,
		scheduler:   limiter.NewScheduler(),
		elected:     host.Elected,
		changed:     newSignal(),
		alarm:       wallclock.NewAlarm(time.Now),
		fatal:       make(chan error, 1),
		leaseEnded:  make(chan struct{}),
		ungoverned:  map[string]*ungovernedController{},
		codeBudgets: map[codeBudgetKey]*codeBudget{},
	}
	a.policies = newPolicyWatch(clients, a.log, a.changed)
	a.reporter = newReporter(clients.reports, a.log, options, a.Snapshot)
	a.tenures = newTenures(options.Operator, a.reporter.instance, host.Lease)
	a.cluster = newClusterShares(a.scheduler, a.reporter, a.log)
	a.lateRemoval = make(chan func(), 1)
	return a, nil
}

// Operator returns the name that policies know this manager by.
func (a *Agent) Operator() string { return a.options.Operator }

// Logger returns the logger for Sluice's own lines.
func (a *Agent) Logger() logr.Logger { return a.log }

// Scheduler returns the scheduler that the manager's queues share.
func (a *Agent) Scheduler() *limiter.Scheduler { return a.scheduler }

// Fail stops the manager because of a misuse of the library that shows only once it runs.
func (a *Agent) Fail(err error) {
	select {
	case a.fatal <- err:
	default:
	}
}

// Start applies policies until the context is done, and then drains the async calls.
func (a *Agent) Start(ctx context.Context) error {
	defer a.releaseUnstarted()
	values := context.WithoutCancel(ctx)
	defer metrics.NewAgent(a.options.Operator, a.policies.health).Close()

	requests := apilimit.Exempt(values)
	running, stop := context.WithCancel(requests)
	var background sync.WaitGroup
	background.Go(func() { a.policies.run(running) })
	background.Go(func() { a.cluster.run(running) })
	background.Go(func() { a.reporter.run(running, a.elected) })
	background.Go(func() { a.cleanUpReports(running) })

	err := a.applyUntilDone(ctx)

	a.drain(values)
	stop()
	background.Wait()
	a.removeReport(requests)
	return err
}

// applyUntilDone applies limits whenever they may have changed.
func (a *Agent) applyUntilDone(ctx context.Context) error {
	defer a.alarm.Stop()
	var waitOver <-chan time.Time
	if a.options.PolicyWait > 0 {
		waitOver = time.After(a.options.PolicyWait)
	}
	waiting := true
	// Limits are frozen once the manager stops, because a stopped controller may still have calls
	// that count towards a share of a cluster budget.
	for ctx.Err() == nil {
		policies := a.policies.current()
		if policies.listed || (policies.refused && a.options.PolicyWait > 0) {
			waiting = false
		}
		a.apply(policies, waiting)
		a.reporter.changed.notify()

		select {
		case <-a.changed:
		case <-a.alarm.Rings():
		case <-waitOver:
			if waiting {
				a.log.Info("Starting on the limits in the code, because policies have not arrived", "waited", a.options.PolicyWait)
			}
			waiting = false
		case err := <-a.fatal:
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
		case <-a.leaseEnded:
			// In a normal stop the manager waits for the agent first. So it has lost its lease or
			// timed out, and another leader may already be making the same calls.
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

// WatchLease runs for as long as the manager lets its leader-elected runnables run.
func (a *Agent) WatchLease(ctx context.Context) error {
	<-ctx.Done()
	close(a.leaseEnded)
	a.finishRemoval()
	return nil
}

// releaseUnstarted forgets the controllers that never started, and so will not leave by themselves.
func (a *Agent) releaseUnstarted() {
	for _, m := range a.currentMembers() {
		if m.controller.Queue() == nil {
			a.Leave(m.controller)
		}
	}
}

// signal wakes one goroutine. Several notifications before it wakes count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
