package governed

import (
	"maps"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// labelWatch is an event handler of Sluice's own on the governed kind's informer. With it, a change
// of labels reaches a key even if the controller's predicates ignore the change, and a deleted
// object keeps its labels.
type labelWatch struct {
	objects      *objectCache
	informer     cache.Informer
	registration toolscache.ResourceEventHandlerRegistration
}

// watchLabelsLocked adds, moves or removes the handler. It needs the lock preparing.
func (c *Controller[K]) watchLabelsLocked(wanted bool) {
	objects := c.objects.Load()
	var informer cache.Informer
	if wanted {
		informer = objects.informer()
	}
	if informer == c.labels.informer && objects == c.labels.objects {
		return
	}
	if old := c.labels; old.informer != nil {
		// This fails only for a handler that the informer does not have.
		_ = old.informer.RemoveEventHandler(old.registration)
		old.objects.gone.clear()
	}
	c.labels = labelWatch{}
	if informer == nil {
		return
	}
	// This fails only for an informer that has stopped, and reinspect follows that.
	if registration, err := informer.AddEventHandler(c.labelHandler(&objects.gone)); err == nil {
		c.labels = labelWatch{objects, informer, registration}
	}
}

func (c *Controller[K]) labelHandler(gone *goneObjects) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(added any, isInInitialList bool) {
			if object, ok := added.(client.Object); ok && !isInInitialList {
				gone.noteCreated(client.ObjectKeyFromObject(object))
				c.reinspectKey(client.ObjectKeyFromObject(object))
			}
		},
		UpdateFunc: func(before, after any) {
			old, _ := before.(client.Object)
			if object, ok := after.(client.Object); ok && (old == nil || !maps.Equal(old.GetLabels(), object.GetLabels())) {
				c.reinspectKey(client.ObjectKeyFromObject(object))
			}
		},
		DeleteFunc: func(deleted any) {
			if missed, ok := deleted.(toolscache.DeletedFinalStateUnknown); ok {
				deleted = missed.Obj
			}
			if object, ok := deleted.(client.Object); ok {
				gone.noteDeleted(client.ObjectKeyFromObject(object), object)
				c.reinspectKey(client.ObjectKeyFromObject(object))
			}
		},
	}
}

func (c *Controller[K]) reinspectKey(object client.ObjectKey) {
	key, ok := any(reconcile.Request{NamespacedName: object}).(K)
	if !ok {
		return
	}
	c.preparing.Lock()
	defer c.preparing.Unlock()
	c.queue.Load().Reinspect(key)
}

func (c *Controller[K]) isQueued(object client.ObjectKey) bool {
	_, queued := c.Explain(object)
	return queued
}

// stopWatchingLabels is for a controller that has stopped. Its informer may live on.
func (c *Controller[K]) stopWatchingLabels() {
	c.preparing.Lock()
	defer c.preparing.Unlock()
	c.watchLabelsLocked(false)
}
