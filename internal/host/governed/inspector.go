package governed

import (
	"fmt"
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/policy"
)

// inspector returns what the queue calls to learn of each key, or nil if it needs nothing.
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
		var object client.Object
		readable := false
		if tenantOf != nil || wanted.revision || wanted.labels {
			object, readable = c.objects.Load().get(request.NamespacedName)
		}
		// An object that cannot be read yet must not pass for one that is gone.
		if wanted.revision && readable {
			facts.Revision = revisionOf(object)
		}
		if tenantOf != nil && object != nil {
			facts.Tenant = tenantOf(object)
		}
		if wanted.selector != nil {
			selected := policy.Object{Namespace: request.Namespace, Name: request.Name}
			if object != nil {
				selected.Namespace, selected.Labels = object.GetNamespace(), object.GetLabels()
			}
			facts.Selection = wanted.selector.Select(selected)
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
