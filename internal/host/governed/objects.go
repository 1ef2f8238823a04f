package governed

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/host/stock"
)

// Objects says where the objects of a controller's kind can be read.
type Objects struct {
	Cache cache.Cache
	// Prototype is an empty object in the form in which the cache holds the kind.
	Prototype client.Object
	// Watched is true if the controller is known to watch it there, and false if the caller only says so.
	Watched bool
}

// objectCache reads the governed kind from the informer that the operator already has. It runs in
// event handlers and in the agent, so it never starts an informer for a policy, or waits for one.
type objectCache struct {
	Objects

	kind schema.GroupVersionKind
	// changed is called, in a goroutine of its own, when informer begins or ceases to return one after open.
	changed func()

	// synced is what informer returns, kept so that a key costs no lock.
	synced atomic.Pointer[cache.Informer]

	// mu guards the fields below.
	mu     sync.Mutex
	opened bool
	// removed is true once the operator has removed an informer of the kind from the cache.
	removed bool
	found   cache.Informer
}

// open is called once the controller has started its own watches.
func (c *objectCache) open() {
	var found cache.Informer
	if c.Watched {
		// This is the informer that the watch asks for, so it works with any cache.
		found = c.getInformer()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opened, c.found = true, found
	c.refreshLocked()
}

// informer returns the informer of the governed kind, or nil while there is none that has synced.
func (c *objectCache) informer() cache.Informer {
	if synced := c.synced.Load(); synced != nil && !(*synced).IsStopped() {
		return *synced
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opened && c.refreshLocked() {
		go c.changed()
	}
	if synced := c.synced.Load(); synced != nil {
		return *synced
	}
	return nil
}

func (c *objectCache) refreshLocked() (changed bool) {
	if c.found != nil && c.found.IsStopped() {
		c.found, c.removed = nil, true
	}
	if c.found == nil && stock.HasInformer(c.Cache, c.kind, c.Prototype) {
		c.found = c.getInformer()
	}
	var synced *cache.Informer
	if found := c.found; found != nil && found.HasSynced() {
		synced = &found
	}
	return (c.synced.Swap(synced) == nil) != (synced == nil)
}

func (c *objectCache) getInformer() cache.Informer {
	informer, err := c.Cache.GetInformer(context.Background(), c.Prototype, cache.BlockUntilSynced(false))
	if err != nil {
		return nil
	}
	return informer
}

// unreadable reports whether the controller has started, and its objects neither can be read nor
// are on their way.
func (c *objectCache) unreadable() bool {
	if c.informer() != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.opened && (!c.Watched || c.removed)
}

// get returns nil for an object that is gone, and false if objects cannot be read now. The result
// shares the cache's memory.
func (c *objectCache) get(key client.ObjectKey) (object client.Object, readable bool) {
	switch informer := c.informer().(type) {
	case nil:
		return nil, false
	case toolscache.SharedInformer:
		// The store is several times faster than Get, but a cache over chosen namespaces has no single one.
		item, found, _ := informer.GetStore().GetByKey(toolscache.NamespacedNameAsObjectName(key).String())
		if !found && key.Namespace != "" {
			// As for a client, a namespace means nothing to a cluster-scoped kind, and only such a kind has this key.
			item, _, _ = informer.GetStore().GetByKey(key.Name)
		}
		object, _ = item.(client.Object)
		return object, true
	default:
		object, _ = c.Prototype.DeepCopyObject().(client.Object)
		if c.Cache.Get(context.Background(), key, object, client.UnsafeDisableDeepCopy) != nil {
			return nil, true
		}
		return object, true
	}
}
