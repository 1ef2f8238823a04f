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
		if wanted.keys {
			c.checkKey(key)
		}
		request, _ := any(key).(reconcile.Request)
		if wanted.tenancy.By == v1alpha1.TenantByNamespace {
			facts.Tenant = request.Namespace
		}
		state := c.stateOf(request.NamespacedName, wanted)
		// An object that cannot be read yet must not pass for one that is gone.
		if wanted.revision && state.readable {
			facts.Revision = revisionOf(state.current)
		}
		if tenantOf != nil && state.last != nil {
			facts.Tenant = tenantOf(state.last)
		}
		if wanted.selector != nil {
			facts.Selection = wanted.selector.Select(state.forSelection(request.NamespacedName))
		}
		return facts
	}
}

// objectState is what is known of the object behind a key.
type objectState struct {
	readable bool
	// current is nil for an object that is gone.
	current client.Object
	// last is current, or else the object as it was deleted. It is nil for one that was never seen.
	last client.Object
	// unknown is true while last is nil and may not stay so. The key is then inspected again.
	unknown bool
}

// stateOf reads no more than the inspection needs.
func (c *Controller[K]) stateOf(key client.ObjectKey, wanted inspection) objectState {
	if !wanted.revision && !wanted.lastState {
		return objectState{}
	}
	if key.Namespace != "" && !c.keysHaveNamespaces.Load() {
		c.keysHaveNamespaces.Store(true)
	}
	objects := c.objects.Load()
	current, readable := objects.get(key)
	if !readable {
		return objectState{unknown: true}
	}
	if current != nil || !wanted.lastState {
		return objectState{readable: true, current: current, last: current}
	}
	last, known := objects.gone.lastState(key)
	return objectState{readable: true, last: last, unknown: !known}
}

func (s objectState) forSelection(key client.ObjectKey) policy.Object {
	object := policy.Object{Namespace: key.Namespace, Name: key.Name, LabelsUnknown: s.unknown}
	object.Deleting = s.readable && (s.current == nil || s.current.GetDeletionTimestamp() != nil)
	if s.last != nil {
		object.Namespace = s.last.GetNamespace()
		object.Labels = s.last.GetLabels()
	}
	return object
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
		r = revision{object.GetUID(), object.GetGeneration(), object.GetDeletionTimestamp() != nil}
		if r.generation == 0 {
			return 0
		}
	}
	return uint32(maphash.Comparable(revisionSeed, r))
}
