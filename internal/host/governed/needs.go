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
	// labels is true even while they cannot be read, so that it is noticed when they can.
	labels bool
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

	var wanted inspection
	if c.tenancyProblem(needs.Tenancy) == "" {
		wanted.tenancy = needs.Tenancy
	}
	wanted.revision = needs.SpecChange && c.lookupProblem() == ""
	wanted.selector, wanted.labels = needs.Selector, needs.Labels && c.lookupProblem() == ""
	if c.queue.Load() != nil && wanted != c.inspecting {
		c.inspecting = wanted
		c.inspectAllLocked()
	}
}

// inspectAllLocked needs the lock preparing.
func (c *Controller[K]) inspectAllLocked() {
	queue := c.queue.Load()
	// The handler comes first, so that no change falls between the two.
	c.watchLabelsLocked(c.inspecting.labels && !queue.ShuttingDown())
	queue.SetInspector(c.inspector(c.inspecting))
}

// cachesSynced inspects the keys that were queued while their objects could not be read.
func (c *Controller[K]) cachesSynced() {
	if objects := c.objects.Load(); objects != nil {
		objects.open()
		c.reinspect()
	}
}

// reinspect is called when objects become readable or unreadable.
func (c *Controller[K]) reinspect() {
	c.preparing.Lock()
	defer c.preparing.Unlock()
	if c.inspecting != (inspection{}) {
		c.inspectAllLocked()
		c.agent.Refresh()
	}
}

// Unsupported implements agent.Controller.
func (c *Controller[K]) Unsupported(needs agent.Needs) []v1alpha1.UnsupportedSetting {
	var unsupported []v1alpha1.UnsupportedSetting
	add := func(setting v1alpha1.Setting, problem string) {
		if problem != "" {
			unsupported = append(unsupported, v1alpha1.UnsupportedSetting{Setting: setting, Message: problem})
		}
	}
	if needs.SpecChange {
		add(v1alpha1.SettingInterruptedBy, c.orUnreadable(c.lookupProblem()))
	}
	if needs.APIRate.Burst > 0 && !c.apiCallsLimited.Load() {
		add(v1alpha1.SettingAPIRateLimit, "the operator must use sluice.NewManager, or pass its rest.Config through sluice.LimitAPICalls")
	}
	if needs.Objects {
		add(v1alpha1.SettingObjects, c.keyProblem())
	}
	if needs.Labels && c.keyProblem() == "" {
		add(v1alpha1.SettingObjectSelector, c.orUnreadable(c.lookupProblem()))
	}
	switch problem := c.tenancyProblem(needs.Tenancy); {
	case needs.TenancyImplied:
		add(v1alpha1.SettingBudget, problem)
	case needs.Tenancy.By == v1alpha1.TenantByLabel, needs.Tenancy.By == v1alpha1.TenantByOperator:
		add(v1alpha1.SettingTenancy, c.orUnreadable(problem))
	default:
		add(v1alpha1.SettingTenancy, problem)
	}
	return unsupported
}

// orUnreadable adds a problem that may pass by itself, and so is no reason to stop inspecting keys.
func (c *Controller[K]) orUnreadable(problem string) string {
	if problem == "" && c.objects.Load().unreadable() {
		return notCached
	}
	return problem
}

func (c *Controller[K]) keyProblem() string {
	if _, ok := any(new(K)).(*reconcile.Request); !ok {
		return "the controller's keys must be reconcile.Request, so that each names an object"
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
