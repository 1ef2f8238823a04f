package governed

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// keyEvidence says whether a controller's keys name objects of its kind. Only the keys can show
// that for a map function, which may queue each object itself, or one key for all.
type keyEvidence = int32

const (
	noKeySeen keyEvidence = iota
	noKeyNamedAnObject
	// aKeyNamedAnObject is final. Other keys may be those of deleted objects.
	aKeyNamedAnObject
)

// checkKey learns from a key whether the controller's keys name objects.
func (c *Controller[K]) checkKey(key K) {
	objects := c.objects.Load()
	if objects == nil || objects.OwnKeys || objects.keys.Load() == aKeyNamedAnObject {
		return
	}
	if request, ok := any(key).(reconcile.Request); ok {
		objects.checkKey(request.NamespacedName)
	}
}

func (c *objectCache) checkKey(key client.ObjectKey) {
	switch object, ok := c.get(key); {
	case object != nil, c.gone.wasDeleted(key):
		c.noteKeys(aKeyNamedAnObject)
	case ok && c.keys.Load() == noKeySeen && !c.isKnownEmpty():
		c.noteKeys(noKeyNamedAnObject)
	}
}

func (c *objectCache) noteKeys(seen keyEvidence) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.keys.Load()
	if seen <= before {
		return
	}
	if seen == noKeyNamedAnObject || before == noKeyNamedAnObject {
		c.changing()
	}
	c.keys.Store(seen)
}

// keysNameObjects is true until the keys show otherwise.
func (c *objectCache) keysNameObjects() bool {
	// The lock keeps the agent from reading this between changing and the change.
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keys.Load() != noKeyNamedAnObject
}

// isKnownEmpty reports whether there is no object that a key could have named.
func (c *objectCache) isKnownEmpty() bool {
	store := storeOf(c.informer())
	return store != nil && len(store.ListKeys()) == 0
}
