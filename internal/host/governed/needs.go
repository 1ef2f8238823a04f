package governed

import (
	"fmt"
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/limiter"
)

const notCached = "the controller must watch its kind through the manager's cache, with For or Watches"

// inspection is what the queue is to learn of each key.
type inspection struct {
	tenancy  v1alpha1.Tenancy
	revision bool
}

// Prepare implements agent.Controller.
func (c *Controller[K]) Prepare(needs agent.Needs) {
	c.preparing.Lock()
	defer c.preparing.Unlock()
	if needs.APIRate != c.prepared.APIRate {
		c.apiLimiter.Set(needs.APIRate.PerSecond, needs.APIRate.Burst)
	}
	c.prepared = needs

	var wanted inspection
	if c.tenancyProblem(needs.Tenancy) == "" {
		wanted.tenancy = needs.Tenancy
	}
	wanted.revision = needs.SpecChange && c.lookupProblem() == ""
	if queue := c.queue.Load(); queue != nil && wanted != c.inspecting {
		c.inspecting = wanted
		queue.SetInspector(c.inspector(wanted))
	}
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
		c.queue.Load().SetInspector(c.inspector(c.inspecting))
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

func (c *Controller[K]) inspector(wanted inspection) func(K) limiter.Facts {
	if wanted == (inspection{}) {
		return nil
	}
	tenantOf := c.tenantFunc(wanted.tenancy)
	return func(key K) (facts limiter.Facts) {
		request, _ := any(key).(reconcile.Request)
		if wanted.tenancy.By == v1alpha1.TenantByNamespace {
			facts.Tenant = request.Namespace
		}
		if tenantOf == nil && !wanted.revision {
			return facts
		}
		// An object that cannot be read yet must not pass for one that is gone.
		object, readable := c.objects.Load().get(request.NamespacedName)
		if !readable {
			return facts
		}
		if wanted.revision {
			facts.Revision = revisionOf(object)
		}
		if tenantOf != nil && object != nil {
			facts.Tenant = tenantOf(object)
		}
		return facts
	}
}

// tenantFunc returns nil where the tenant does not depend on the object.
func (c *Controller[K]) tenantFunc(tenancy v1alpha1.Tenancy) func(client.Object) string {
	switch tenancy.By {
	case v1alpha1.TenantByLabel:
		return func(object client.Object) string { return object.GetLabels()[tenancy.Label] }
	case v1alpha1.TenantByOperator:
		var logged sync.Once
		return func(object client.Object) string {
			// This runs in an informer's goroutine, where a panic would end the process.
			defer func() {
				if cause := recover(); cause != nil {
					logged.Do(func() {
						c.agent.Logger().Error(fmt.Errorf("panic: %v", cause),
							"The function given to sluice.WithTenant panicked; such objects get the default tenant",
							"object", client.ObjectKeyFromObject(object))
					})
				}
			}()
			return c.spec.Tenant(object)
		}
	default:
		return nil
	}
}

var revisionSeed = maphash.MakeSeed()

// revisionOf returns zero for an object without a generation, so that any event counts as a change.
func revisionOf(object client.Object) uint32 {
	type revision struct {
		uid        types.UID
		generation int64
		deleting   bool
	}
	var r revision
	if object != nil {
		if r = (revision{object.GetUID(), object.GetGeneration(), object.GetDeletionTimestamp() != nil}); r.generation == 0 {
			return 0
		}
	}
	return uint32(maphash.Comparable(revisionSeed, r))
}
