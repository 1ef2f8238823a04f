package governed

import (
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/agent"
)

const notCached = "the controller must watch its kind through the manager's cache, with For or Watches"

// inspection is what the queue is to learn of each key.
type inspection struct {
	tenancy  v1alpha1.Tenancy
	revision bool
	selector *agent.Selector
	// lastState is true if the object is read, even after its deletion. That goes on while objects
	// cannot be read, so that it is noticed when they can.
	lastState bool
	// keys is true if something depends on whether keys name objects.
	keys bool
}

// Prepare implements agent.Controller.
func (c *Controller[K]) Prepare(needs agent.Needs) {
	c.preparing.Lock()
	defer c.preparing.Unlock()
	if needs.APIRate != c.prepared.APIRate {
		c.apiLimiter.Set(needs.APIRate.PerSecond, needs.APIRate.Burst)
	}
	c.timeouts.set(needs.ReconcileTimeout)
	c.prepared = needs

	wanted := c.inspectionFor(needs)
	if c.queue.Load() != nil && wanted != c.inspecting {
		c.inspecting = wanted
		c.inspectAllLocked()
	}
}

func (c *Controller[K]) inspectionFor(needs agent.Needs) inspection {
	c.noteNeeds(needs)
	wanted := inspection{selector: needs.Selector, keys: needs.DependsOnKeys()}
	if c.tenancyProblem(needs.Tenancy) == "" {
		wanted.tenancy = needs.Tenancy
	}
	if c.lookupProblem() == "" {
		wanted.revision = needs.SpecChange
		wanted.lastState = needs.Labels || readsObjects(wanted.tenancy)
	}
	return wanted
}

func readsObjects(tenancy v1alpha1.Tenancy) bool {
	return tenancy.By == v1alpha1.TenantByLabel || tenancy.By == v1alpha1.TenantByOperator
}

// noteNeeds comes before any answer to the agent, so that the agent hears if that answer changes.
func (c *Controller[K]) noteNeeds(needs agent.Needs) {
	if needs.DependsOnKeys() {
		c.objectsMatter.Store(true)
	}
}

// inspectAllLocked needs the lock preparing.
func (c *Controller[K]) inspectAllLocked() {
	// This comes first, so that no change of labels falls between the two.
	c.readsLabels.Store(c.inspecting.lastState)
	c.queue.Load().SetInspector(c.inspector(c.inspecting))
}

// sourcesStarted is called when the workers start, and when a running controller gets its kind.
func (c *Controller[K]) sourcesStarted() {
	objects := c.objects.Load()
	if objects == nil || c.queue.Load().ShuttingDown() {
		return
	}
	objects.sourcesStarted()
	if c.queue.Load().ShuttingDown() {
		// The stop may have closed those of an earlier kind.
		objects.close()
	}
}

// objectsChanging is called when what the controller can tell of its objects is about to change.
func (c *Controller[K]) objectsChanging() {
	if c.objectsMatter.Load() {
		c.applyAgain()
	}
}

// applyAgain lets no key start until the agent has applied the policies again, and every key has
// been inspected again. It does not wait for that. The controller has a queue.
func (c *Controller[K]) applyAgain() {
	resume := c.queue.Load().Suspend()
	c.agent.AfterApply(func() {
		defer resume()
		c.preparing.Lock()
		defer c.preparing.Unlock()
		if c.inspecting != (inspection{}) {
			c.inspectAllLocked()
		}
	})
}

// Unsupported implements agent.Controller.
func (c *Controller[K]) Unsupported(needs agent.Needs) []v1alpha1.UnsupportedSetting {
	c.noteNeeds(needs)
	var unsupported []v1alpha1.UnsupportedSetting
	add := func(setting v1alpha1.Setting, problem string) {
		if problem != "" {
			unsupported = append(unsupported, v1alpha1.UnsupportedSetting{Setting: setting, Message: problem})
		}
	}
	if needs.SpecChange {
		add(v1alpha1.SettingInterruptedBy, c.orNotWatched(c.lookupProblem()))
	}
	if needs.APIRate.Burst > 0 && !c.apiCallsLimited.Load() {
		add(v1alpha1.SettingAPIRateLimit, "the operator must use sluice.NewManager, or pass its rest.Config through sluice.LimitAPICalls")
	}
	if needs.Objects {
		add(v1alpha1.SettingObjects, c.keyProblem())
	}
	if needs.Labels && c.keyProblem() == "" {
		add(v1alpha1.SettingObjectSelector, c.orNotWatched(c.lookupProblem()))
	}
	switch problem := c.tenancyProblem(needs.Tenancy); {
	case needs.TenancyImplied:
		add(v1alpha1.SettingBudget, problem)
	case readsObjects(needs.Tenancy):
		add(v1alpha1.SettingTenancy, c.orNotWatched(problem))
	default:
		add(v1alpha1.SettingTenancy, problem)
	}
	return unsupported
}

// orNotWatched adds a problem that may pass by itself, and so is no reason to stop inspecting keys.
func (c *Controller[K]) orNotWatched(problem string) string {
	if problem == "" && c.objects.Load().isNotWatched() {
		return notCached
	}
	return problem
}

func (c *Controller[K]) keyProblem() string {
	if _, ok := any(new(K)).(*reconcile.Request); !ok {
		return "the controller's keys must be reconcile.Request, so that each names an object"
	}
	if c.Kind().Empty() {
		return "the controller has no kind, so its keys may name anything; its author can give it one with sluice.WithKind"
	}
	if objects := c.objects.Load(); objects != nil && !objects.keys.NameObjects() {
		return "the controller's keys name no objects of its kind, as when every event maps to one key; limit the whole controller instead"
	}
	return ""
}

func (c *Controller[K]) lookupProblem() string {
	if problem := c.keyProblem(); problem != "" {
		return problem
	}
	if c.objects.Load() == nil {
		return notCached
	}
	return ""
}

func (c *Controller[K]) tenancyProblem(tenancy v1alpha1.Tenancy) string {
	switch {
	case tenancy.By == "":
		return ""
	case tenancy.By == v1alpha1.TenantByNamespace:
		return c.keyProblem()
	case tenancy.By == v1alpha1.TenantByOperator && c.spec.Tenant == nil:
		return "the operator must name its tenants with sluice.WithTenant; or use by: Namespace or by: Label"
	default:
		return c.lookupProblem()
	}
}
