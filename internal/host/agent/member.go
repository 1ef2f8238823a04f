package agent

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/apimeter"
	"github.com/sluice/sluice/internal/host/metrics"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/policy"
)

// Controller is a governed controller, as its agent sees it.
type Controller interface {
	// Queue returns nil until the controller starts.
	Queue() Queue
	// Kind is empty for a controller that has none so far.
	Kind() schema.GroupVersionKind
	// WatchedKinds is nil for a controller that has a kind.
	WatchedKinds() []schema.GroupVersionKind
	// FIFO reports whether the queue has no priorities.
	FIFO() bool
	// Prepare applies the settings that the queue does not enforce by itself. Calls do not overlap.
	Prepare(Needs)
	// Unsupported returns those of the needs that the controller cannot meet.
	Unsupported(Needs) []v1alpha1.UnsupportedSetting
	// HeldRequests returns the number of API requests that wait for apiRateLimit.
	HeldRequests() int32
	// APIMeter returns what counts the API requests of the controller's work.
	APIMeter() *apimeter.Meter
	// Explain returns false if the queue knows nothing of the object.
	Explain(types.NamespacedName) (limiter.KeyStatus, bool)
}

// Queue is a limiter.Queue of any key type.
type Queue interface {
	limiter.Tunable
	Load() limiter.Load
	Namespaces(most int) []limiter.NamespaceLoad
	Suspend() (resume func())
	RestartRecent()
}

// Needs are the settings that the controller has to support, because the queue alone cannot.
type Needs struct {
	// Settings are all that a policy or the code has set, for a controller that supports few.
	Settings []v1alpha1.Setting

	Tenancy v1alpha1.Tenancy
	// TenancyImplied is true if only a budget for each tenant asks for tenants.
	TenancyImplied bool
	SpecChange     bool
	APIRate        slots.Rate
	// ReconcileTimeout is zero for none.
	ReconcileTimeout time.Duration

	// Objects is true if a policy selects objects, and Labels if one does so by their labels or by deleting.
	Objects, Labels bool
	// Selector has those of them that the controller supports, and is nil if there are none.
	Selector *Selector
}

// DependsOnKeys reports whether a setting works only if the controller's keys name objects.
func (n Needs) DependsOnKeys() bool {
	return n.Objects || n.SpecChange || n.Tenancy.By != ""
}

// member is what the agent keeps for one governed controller.
type member struct {
	controller Controller
	identity   policy.Controller
	metrics    *metrics.Controller
	// plan is guarded by the agent's lock, and is replaced, never modified.
	plan *plan
}

// Namespace returns the namespace of the manager's report.
func (a *Agent) Namespace() string { return a.options.Namespace }

// Join registers a controller and returns its metrics. A second call keeps the first identity, and
// computes the limits again.
func (a *Agent) Join(controller Controller, identity policy.Controller) *metrics.Controller {
	defer a.changed.notify()
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := a.indexLocked(controller); i >= 0 {
		return a.members[i].metrics
	}
	identity.Namespace = a.Namespace()
	m := &member{controller: controller, identity: identity}
	m.plan = planFor(&m.identity, nil)
	m.metrics = metrics.NewController(identity.Operator, identity.Name, func() metrics.Sample { return a.sample(m) })
	a.members = append(a.members, m)
	return m.metrics
}

// Refresh makes the agent compute and apply the limits again.
func (a *Agent) Refresh() {
	a.changed.notify()
}

// Leave forgets a controller that has stopped.
func (a *Agent) Leave(controller Controller) {
	defer a.changed.notify()
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := a.indexLocked(controller); i >= 0 {
		a.members[i].metrics.Close()
		a.members = slices.Delete(a.members, i, i+1)
	}
}

func (a *Agent) indexLocked(controller Controller) int {
	return slices.IndexFunc(a.members, func(m *member) bool { return m.controller == controller })
}

// currentMembers returns copies, whose plans may be read without the lock.
func (a *Agent) currentMembers() []member {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.copyMembersLocked()
}

func (a *Agent) copyMembersLocked() []member {
	members := make([]member, len(a.members))
	for i, m := range a.members {
		members[i] = *m
	}
	return members
}

func (a *Agent) sample(m *member) metrics.Sample {
	a.mu.Lock()
	current := *m
	a.mu.Unlock()

	load := current.load()
	sample := metrics.Sample{
		Started:  m.controller.Queue() != nil,
		FIFO:     m.controller.FIFO(),
		Limits:   current.plan.limits,
		Settings: current.plan.inForce(),
		Load:     load,
		Waiting:  current.waiting(&load),
		API:      m.controller.APIMeter().Total(),
	}
	sample.Paused, sample.PauseScheduled = current.pauseState(&load, a.census.latest())
	if load.AutoLimit > 0 {
		// The series give the limit in force, so that dashboards and alerts need not know where it came from.
		sample.Limits.MaxReconciles = load.AutoLimit
		sample.Settings.MaxConcurrentReconciles = ptr.To(int32(load.AutoLimit))
	}
	return sample
}

func (m *member) load() limiter.Load {
	if queue := m.controller.Queue(); queue != nil {
		return queue.Load()
	}
	return limiter.Load{}
}
