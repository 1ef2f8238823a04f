// Package agents gives each controller-runtime manager its agent.
package agents

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/host/apimeter"
	"github.com/sluice/sluice/internal/host/metrics"
	"github.com/sluice/sluice/internal/host/stock"
)

// This runs after controller-runtime has set client-go's hooks, and before any request is made.
func init() { apimeter.Listen() }

// live holds the agent of each manager that has not stopped. The key is the manager's Elected
// channel, which unlike the interface value is the same through any wrapper, and always comparable.
var live = struct {
	sync.Mutex
	byManager map[<-chan struct{}]*agent.Agent
}{byManager: map[<-chan struct{}]*agent.Agent{}}

// installMetrics runs on first use, so that importing Sluice changes no registry.
var installMetrics = sync.OnceFunc(func() { metrics.InstallIn(ctrlmetrics.Registry) })

// Setup gives a manager an agent with these options.
func Setup(mgr manager.Manager, options agent.Options) error {
	_, created, err := attach(mgr, options)
	if err == nil && !created {
		return errors.New("this manager is already set up: call sluice.Setup once, before the first governed controller is built")
	}
	return err
}

// For returns the manager's agent, and gives it one with the default options if it has none.
func For(mgr manager.Manager) (*agent.Agent, error) {
	a, _, err := attach(mgr, agent.Options{})
	return a, err
}

// Lookup returns the manager's agent, or nil.
func Lookup(mgr manager.Manager) *agent.Agent {
	live.Lock()
	defer live.Unlock()
	return live.byManager[mgr.Elected()]
}

func attach(mgr manager.Manager, options agent.Options) (a *agent.Agent, created bool, err error) {
	a, created, err = lookupOrCreate(mgr, options)
	if !created {
		return a, false, err
	}
	installMetrics()
	// Outside the lock, because Add waits while a manager is starting.
	r := &runnable{agent: a, elected: mgr.Elected()}
	err = errors.Join(mgr.Add(r), mgr.Add(manager.RunnableFunc(a.WatchLease)))
	if err == nil && options.DebugPage {
		err = mgr.AddMetricsServerExtraHandler(agent.DebugPath, a.DebugPage())
	}
	if err != nil {
		r.forget()
		return nil, false, fmt.Errorf("adding Sluice to the manager: %w", err)
	}
	return a, true, nil
}

func lookupOrCreate(mgr manager.Manager, options agent.Options) (a *agent.Agent, created bool, err error) {
	live.Lock()
	defer live.Unlock()
	if a := live.byManager[mgr.Elected()]; a != nil {
		return a, false, nil
	}
	a, err = agent.New(agent.Host{
		Config:     mgr.GetConfig(),
		HTTPClient: mgr.GetHTTPClient(),
		Logger:     mgr.GetLogger(),
		Elected:    mgr.Elected(),
		Lease:      stock.Lease(mgr),
	}, options)
	if err != nil {
		return nil, false, err
	}
	live.byManager[mgr.Elected()] = a
	return a, true, nil
}

// runnable runs an agent for as long as its manager runs.
type runnable struct {
	agent   *agent.Agent
	elected <-chan struct{}
}

// NeedLeaderElection is false, so that a standby also reads its limits and reports them.
func (*runnable) NeedLeaderElection() bool { return false }

func (r *runnable) Start(ctx context.Context) error {
	defer r.forget()
	return r.agent.Start(ctx)
}

func (r *runnable) forget() {
	live.Lock()
	defer live.Unlock()
	delete(live.byManager, r.elected)
}
