package sluicequeue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/host/metrics"
)

// mostEarlyQueues bounds the names that are kept in a program that never calls Start.
const mostEarlyQueues = 100

var errMadeBeforeStart = errors.New("its queue was made before sluicequeue.Start was called; call that first")

// Options apply to all the queues of a process. The zero value works.
type Options struct {
	// Operator is the name that a policy's target.operator matches. It defaults to the last element
	// of the main module's path, less a major version. SLUICE_OPERATOR overrides it.
	Operator string

	// Namespace is where the process's ConcurrencyReport goes. It defaults to the pod's, and outside
	// a pod to "default". SLUICE_NAMESPACE overrides it.
	Namespace string

	// PolicyWait is how long the first key waits for the first list of policies. It defaults to
	// 2 minutes, and a negative value waits for good. There is no wait if the CRD is missing.
	PolicyWait time.Duration

	// Logger receives Sluice's own log lines. It defaults to the one in Start's context, or else klog's.
	Logger logr.Logger

	// Registerer serves the sluice_* series, which the alerts read. If it is nil, nothing does.
	Registerer prometheus.Registerer
}

// process is one call of Start.
type process struct {
	agent *agent.Agent
	// lead is called when workers start. Until then the process is taken for a standby.
	lead func()
	// stopped is done once the agent has.
	stopped context.Context
}

// current is the call of Start that new queues belong to.
var current struct {
	sync.Mutex
	// process is nil before Start and after its stop.
	process *process
	// early has the names of the queues that were made without one.
	early map[string]bool
}

// Start follows the cluster's policies, for the queues that [New] makes from now on. It returns at
// once. It fails only for bad arguments, and never because of the cluster.
//
// The limits stay in force when the context ends, so that they hold while workers drain. Call stop
// last: no key starts after it. It removes the process's report, and waits a few seconds at most for
// that, or 30 s while work runs under a cluster budget.
func Start(ctx context.Context, config *rest.Config, options Options) (stop func(), err error) {
	if config == nil {
		return nil, errors.New("sluicequeue.Start: got no config; pass the one that your clients are made from")
	}
	current.Lock()
	defer current.Unlock()
	if current.process != nil {
		return nil, errors.New("sluicequeue.Start: it has been called already; call it once, in main")
	}
	elected := make(chan struct{})
	a, err := newAgent(ctx, config, options, elected)
	if err != nil {
		return nil, fmt.Errorf("sluicequeue.Start: %w", err)
	}
	for name := range current.early {
		a.NoteUngoverned(name, errMadeBeforeStart)
	}
	current.early = nil

	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped, markStopped := context.WithCancel(context.Background())
	current.process = &process{agent: a, lead: sync.OnceFunc(func() { close(elected) }), stopped: stopped}
	unregister := serveMetrics(options.Registerer, a.Logger())
	var background sync.WaitGroup
	// It returns an error only for a misuse of a manager.
	background.Go(func() { _ = a.Start(running) })
	return sync.OnceFunc(func() {
		cancel()
		background.Wait()
		markStopped()
		// This removes a report that had to wait for work under a cluster budget.
		_ = a.WatchLease(stopped)
		unregister()

		current.Lock()
		defer current.Unlock()
		current.process = nil
	}), nil
}

func newAgent(ctx context.Context, config *rest.Config, options Options, elected <-chan struct{}) (*agent.Agent, error) {
	config = rest.CopyConfig(config)
	// The agent bounds each request by itself, and a timeout here would cut its watch.
	config.Timeout = 0
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return agent.New(
		agent.Host{Config: config, HTTPClient: httpClient, Logger: klog.FromContext(ctx), Elected: elected},
		agent.Options{Operator: options.Operator, Namespace: options.Namespace, PolicyWait: options.PolicyWait, Logger: options.Logger},
	)
}

func serveMetrics(registerer prometheus.Registerer, log logr.Logger) (unregister func()) {
	if registerer == nil {
		return func() {}
	}
	collector := metrics.OwnSeries()
	if err := registerer.Register(collector); err != nil {
		// Metrics must not stop the host.
		log.Info("Cannot add the sluice_* series to Options.Registerer, which may have them already", "cause", err.Error())
		return func() {}
	}
	return func() { registerer.Unregister(collector) }
}

// processFor returns nil if Start has not been called. A later call then reports the queue as ungoverned.
func processFor(queueName string) *process {
	current.Lock()
	defer current.Unlock()
	if current.process == nil && len(current.early) < mostEarlyQueues {
		if current.early == nil {
			current.early = map[string]bool{}
		}
		current.early[queueName] = true
	}
	return current.process
}
