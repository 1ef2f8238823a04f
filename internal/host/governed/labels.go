package governed

import (
	"maps"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// labelWatch is an event handler of Sluice's own on the governed kind's informer. With it, a change
// of labels reaches a key even if the controller's predicates ignore the change.
type labelWatch struct {
	informer     cache.Informer
	registration toolscache.ResourceEventHandlerRegistration
}

// watchLabelsLocked adds, moves or removes the handler. It needs the lock preparing.
func (c *Controller[K]) watchLabelsLocked(wanted bool) {
	var informer cache.Informer
	if wanted {
		informer = c.objects.Load().informer()
	}
	if informer == c.labels.informer {
		return
	}
	if old := c.labels; old.informer != nil {
		// This fails only for a handler that the informer does not have.
		_ = old.informer.RemoveEventHandler(old.registration)
	}
	if c.labels = (labelWatch{}); informer == nil {
		return
	}
	// This fails only for an informer that has stopped, and reinspect follows that.
	if registration, err := informer.AddEventHandler(c.labelHandler()); err == nil {
		c.labels = labelWatch{informer, registration}
	}
}

func (c *Controller[K]) labelHandler() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, isInInitialList bool) {
			if !isInInitialList {
				c.labelsChanged(object)
			}
		},
		UpdateFunc: func(before, after any) {
			old, _ := before.(client.Object)
			if updated, ok := after.(client.Object); !ok || old == nil || !maps.Equal(old.GetLabels(), updated.GetLabels()) {
				c.labelsChanged(after)
			}
		},
		DeleteFunc: c.labelsChanged,
	}
}

func (c *Controller[K]) labelsChanged(object any) {
	name, err := toolscache.DeletionHandlingObjectToName(object)
	key, ok := any(reconcile.Request{NamespacedName: name.AsNamespacedName()}).(K)
	if err != nil || !ok {
		return
	}
	c.preparing.Lock()
	defer c.preparing.Unlock()
	c.queue.Load().Reinspect(key)
}

// stopWatchingLabels is for a controller that has stopped. Its informer may live on.
func (c *Controller[K]) stopWatchingLabels() {
	c.preparing.Lock()
	defer c.preparing.Unlock()
	c.watchLabelsLocked(false)
}
