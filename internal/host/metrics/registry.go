// Package metrics keeps controller-runtime's series right for governed controllers, and adds Sluice's own.
//
// Gauges are read from the scheduler at each scrape, so they cost a reconcile nothing and need no ticker.
package metrics

import (
	"maps"
	"slices"
	"sync"

	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// live holds what is scraped. Like controller-runtime's registry, it belongs to the process.
var live = struct {
	sync.Mutex
	controllers map[*Controller]struct{}
	agents      map[*Agent]struct{}
}{controllers: map[*Controller]struct{}{}, agents: map[*Agent]struct{}{}}

// install runs on first use, so that importing Sluice changes no registry.
var install = sync.OnceValue(func() *stock {
	// Metrics must not stop the host. This fails only if it already has series with these names.
	_ = ctrlmetrics.Registry.Register(collector{})
	return adoptStock(ctrlmetrics.Registry)
})

func liveControllers() []*Controller {
	live.Lock()
	defer live.Unlock()
	return slices.Collect(maps.Keys(live.controllers))
}

func liveAgents() []*Agent {
	live.Lock()
	defer live.Unlock()
	return slices.Collect(maps.Keys(live.agents))
}

// Agent publishes how one manager is doing with policies.
type Agent struct {
	operator string
	sample   func() (readable bool, skipped int)
}

// NewAgent publishes an agent's series until Close.
func NewAgent(operator string, sample func() (readable bool, skipped int)) *Agent {
	install()
	a := &Agent{operator: operator, sample: sample}
	live.Lock()
	defer live.Unlock()
	live.agents[a] = struct{}{}
	return a
}

// Close removes the agent's series.
func (a *Agent) Close() {
	live.Lock()
	defer live.Unlock()
	delete(live.agents, a)
}
