// Package metrics keeps controller-runtime's series right for governed controllers, and adds Sluice's own.
//
// Gauges are read from the scheduler at each scrape, so they cost a reconcile nothing and need no ticker.
package metrics

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// live holds what is scraped. Like controller-runtime's registry, it belongs to the process.
var live = struct {
	sync.Mutex
	// controllers are by name.
	controllers map[string][]*Controller
	agents      map[*Agent]struct{}
}{controllers: map[string][]*Controller{}, agents: map[*Agent]struct{}{}}

// installed holds controller-runtime's collectors once InstallIn has found them.
var installed atomic.Pointer[stock]

// InstallIn adds Sluice's series to controller-runtime's registry. It is called once.
func InstallIn(registry prometheus.Registerer) {
	installed.Store(installIn(registry))
}

// installedStock returns collectors that nothing scrapes, in a host without controller-runtime.
func installedStock() *stock {
	if s := installed.Load(); s != nil {
		return s
	}
	return adoptStock(prometheus.NewRegistry())
}

func installIn(registry prometheus.Registerer) *stock {
	s := adoptStock(registry)
	// Metrics must not stop the host. If it already has a series with one of Sluice's names, it
	// still gets controller-runtime's gauges back.
	if registry.Register(&collector{overlays: s.overlays, own: true}) != nil {
		_ = registry.Register(&collector{overlays: s.overlays})
	}
	return s
}

// OwnSeries gives the sluice_* series, for a host that has no manager.
func OwnSeries() prometheus.Collector { return &collector{own: true} }

// collector gives every series that is read from a queue, so that a scrape samples each controller once.
type collector struct {
	overlays []*overlay
	// own adds the sluice_* series.
	own bool
}

func (c *collector) Describe(to chan<- *prometheus.Desc) {
	for _, o := range c.overlays {
		to <- o.desc
	}
	if c.own {
		describeOwn(to)
	}
}

func (c *collector) Collect(to chan<- prometheus.Metric) {
	samples := map[*Controller]*Sample{}
	for _, controller := range liveControllers() {
		sample := controller.sample()
		samples[controller] = &sample
	}
	for _, o := range c.overlays {
		o.collect(to, samples)
	}
	if c.own {
		collectOwn(to, samples)
	}
}

func liveControllers() []*Controller {
	live.Lock()
	defer live.Unlock()
	return slices.Concat(slices.Collect(maps.Values(live.controllers))...)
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
