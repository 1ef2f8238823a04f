package governed

import (
	"context"
	"sync"
	"sync/atomic"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// objectCache reads the governed kind from the informer that the controller already has. It never
// waits for that informer, because it runs in event handlers and in the agent.
type objectCache struct {
	cache     cache.Cache
	prototype client.Object

	opened atomic.Bool
	attach sync.Once
	// informer is nil if the cache could give none.
	informer cache.Informer
	synced   atomic.Bool
}

// open lets the cache become ready, once the controller's own watches have made and filled the informer.
func (c *objectCache) open() {
	c.opened.Store(true)
}

// get returns nil for an object that is gone. The result shares the cache's memory. It would block
// if the cache were not ready.
func (c *objectCache) get(key client.ObjectKey) client.Object {
	// The store is several times faster than Get, but a cache over chosen namespaces has no single one.
	if informer, ok := c.informer.(toolscache.SharedInformer); ok {
		item, _, _ := informer.GetStore().GetByKey(toolscache.NamespacedNameAsObjectName(key).String())
		object, _ := item.(client.Object)
		return object
	}
	object, _ := c.prototype.DeepCopyObject().(client.Object)
	if c.cache.Get(context.Background(), key, object, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return object
}

func (c *objectCache) ready() bool {
	if !c.synced.Load() && c.opened.Load() {
		c.attach.Do(c.findInformer)
		if c.informer != nil && c.informer.HasSynced() {
			c.synced.Store(true)
		}
	}
	return c.synced.Load()
}

func (c *objectCache) findInformer() {
	if informer, err := c.cache.GetInformer(context.Background(), c.prototype, cache.BlockUntilSynced(false)); err == nil {
		c.informer = informer
	}
}

// unreadable reports whether objects cannot be read although the controller's own watches have
// synced, as when Govern was given a kind that the operator may not list.
func (c *objectCache) unreadable() bool {
	return c.opened.Load() && !c.ready()
}
