package governed

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// checkKey learns from a key whether the controller's keys name objects. Only the keys can show
// that for a map function, which may queue each object itself, or one key for all.
func (c *Controller[K]) checkKey(key K) {
	objects := c.objects.Load()
	if objects == nil || objects.OwnKeys || objects.keys.Settled() {
		return
	}
	if request, ok := any(key).(reconcile.Request); ok {
		objects.checkKey(request.NamespacedName)
	}
}

func (c *objectCache) checkKey(key client.ObjectKey) {
	switch named, readable := c.namesObject(key); {
	case named:
		c.keys.Note(true, c.changing)
	case readable && !c.doubted.Load() && !c.isKnownEmpty():
		c.doubtKeys(key)
	}
}

// doubtKeys judges by a key without an object, once there has been time to hear of its deletion.
func (c *objectCache) doubtKeys(key client.ObjectKey) {
	if c.doubted.Swap(true) {
		return
	}
	time.AfterFunc(deletionWait, func() {
		named, readable := c.namesObject(key)
		if !named && !readable {
			c.doubted.Store(false)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.closed {
			c.keys.Note(named, c.changing)
		}
	})
}

func (c *objectCache) namesObject(key client.ObjectKey) (named, readable bool) {
	object, readable := c.get(key)
	return object != nil || c.gone.wasDeleted(key), readable
}

// isKnownEmpty reports whether there is no object that a key could have named.
func (c *objectCache) isKnownEmpty() bool {
	store := storeOf(c.informer())
	return store != nil && len(store.ListKeys()) == 0
}
