package governed

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// labelHandler is Sluice's own handler on the governed kind's informer. With it, a change of labels
// reaches a key even if the controller's predicates ignore the change, and a deleted object keeps its
// labels. It runs without a policy too, because a pause may come after a deletion.
func (c *Controller[K]) labelHandler(gone *goneObjects) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(added any, isInInitialList bool) {
			if object, ok := added.(client.Object); ok && !isInInitialList {
				gone.noteCreated(client.ObjectKeyFromObject(object))
				c.reinspectObject(object)
			}
		},
		UpdateFunc: func(before, after any) {
			old, _ := before.(client.Object)
			object, ok := after.(client.Object)
			if ok && c.readsLabels.Load() && (old == nil || !selectedAlike(old, object)) {
				c.reinspectObject(object)
			}
		},
		DeleteFunc: func(deleted any) {
			if missed, ok := deleted.(toolscache.DeletedFinalStateUnknown); ok {
				deleted = missed.Obj
			}
			if object, ok := deleted.(client.Object); ok {
				gone.noteDeleted(client.ObjectKeyFromObject(object), c.worthKeeping(object))
				c.reinspectObject(object)
			}
		},
	}
}

// worthKeeping returns as much of a deleted object as a policy could ask about.
func (c *Controller[K]) worthKeeping(object client.Object) client.Object {
	if c.spec.Tenant != nil {
		return object
	}
	return &metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), Labels: object.GetLabels()},
	}
}

// selectedAlike reports whether no policy can tell two versions of an object apart.
func selectedAlike(a, b client.Object) bool {
	return maps.Equal(a.GetLabels(), b.GetLabels()) && (a.GetDeletionTimestamp() == nil) == (b.GetDeletionTimestamp() == nil)
}

// reinspectObject reaches every key of an object. That of a cluster-scoped one may carry any namespace.
func (c *Controller[K]) reinspectObject(object client.Object) {
	if object.GetNamespace() == "" && c.keysHaveNamespaces.Load() {
		c.reinspectAllSoon()
		return
	}
	c.reinspectKey(client.ObjectKeyFromObject(object))
}

// reinspectAllSoon lets one pass over the keys serve many changes.
func (c *Controller[K]) reinspectAllSoon() {
	if !c.readsLabels.Load() || c.reinspectsSoon.Swap(true) {
		return
	}
	go func() {
		c.preparing.Lock()
		defer c.preparing.Unlock()
		c.reinspectsSoon.Store(false)
		c.inspectAllLocked()
	}()
}

func (c *Controller[K]) reinspectKey(object client.ObjectKey) {
	if !c.readsLabels.Load() {
		return
	}
	if key, ok := any(reconcile.Request{NamespacedName: object}).(K); ok {
		c.preparing.Lock()
		defer c.preparing.Unlock()
		c.queue.Load().Reinspect(key)
	}
}

func (c *Controller[K]) isQueued(object client.ObjectKey) bool {
	_, queued := c.Explain(object)
	return queued
}
