package governed

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/host/stock"
)

// An informer tells nobody that it has synced, so it is asked at growing intervals.
const (
	minSyncPoll = 10 * time.Millisecond
	maxSyncPoll = time.Second
)

// Objects says where the objects of a controller's kind can be read.
type Objects struct {
	Cache cache.Cache
	// Prototype is an empty object in the form in which the cache holds the kind.
	Prototype client.Object
	// Watched is true if the controller is known to watch it there, and false if the caller only says so.
	Watched bool
	// OwnKeys is true if the controller is known to queue the objects themselves.
	OwnKeys bool
}

// cacheState says whether objects can be read.
type cacheState int

const (
	// syncing means that they are on their way.
	syncing cacheState = iota
	readable
	// notWatched means that the operator has no informer for them.
	notWatched
)

// objectCache reads the governed kind from the informer that the operator already has. It runs in
// event handlers and in the agent, so it never starts an informer for a policy, or waits for one.
type objectCache struct {
	Objects

	kind schema.GroupVersionKind
	// changing is called before anyone can see a change of the informer, the state or keys. It must not block.
	changing func()
	// handler is added to each informer that is found.
	handler toolscache.ResourceEventHandler

	// synced is what informer returns, kept so that a key costs no lock.
	synced atomic.Pointer[cache.Informer]
	keys   agent.KeyEvidence
	// doubted is true once a key has had no object.
	doubted atomic.Bool
	gone    goneObjects

	// mu guards the fields below.
	mu    sync.Mutex
	state cacheState
	found cache.Informer
	// registration is that of handler on found. It is nil if that informer had stopped.
	registration toolscache.ResourceEventHandlerRegistration
	// visible is true if stock.HasInformer can see the informer that was found.
	visible bool
	// started is true once the controller has begun to start its sources.
	started bool
	closed  bool
	// expectedUntil is when to stop expecting an informer. It is zero until the sources have started.
	expectedUntil time.Time
	polling       bool
}

// start is called when the controller is about to start its sources.
func (c *objectCache) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started = true
	c.refreshLocked()
}

// sourcesStarted is called when it has started them.
func (c *objectCache) sourcesStarted() {
	var found cache.Informer
	if c.Watched && c.informer() == nil {
		// This is the informer that the watch asks for, so it works with any cache.
		found = c.getInformer()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started = true
	c.expectedUntil = time.Now().Add(watchWait)
	if c.found == nil && !c.closed {
		c.useLocked(found)
	}
	c.refreshLocked()
}

// close is for a controller that has stopped, or has another kind now. Its informer may live on.
// c may be nil.
func (c *objectCache) close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	c.closed = true
	informer := c.found
	registration := c.registration
	c.mu.Unlock()
	// An informer that is stopping waits for its handlers, which may need mu, under the lock that this takes.
	if informer != nil && registration != nil && !informer.IsStopped() {
		// This fails only for a handler that the informer does not have.
		_ = informer.RemoveEventHandler(registration)
	}
}

// useLocked takes an informer that has just been found, or nil.
func (c *objectCache) useLocked(informer cache.Informer) {
	if informer == nil {
		return
	}
	c.found = informer
	c.visible = stock.HasInformer(c.Cache, c.kind, c.Prototype)
	// This fails only for an informer that has stopped, which the next refresh sees.
	c.registration, _ = informer.AddEventHandlerWithResyncPeriod(c.handler, 0)
}

// informer returns the informer of the governed kind, or nil while there is none that has synced.
func (c *objectCache) informer() cache.Informer {
	if synced := c.synced.Load(); synced != nil && !(*synced).IsStopped() {
		return *synced
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refreshLocked()
	if c.state != readable {
		return nil
	}
	return c.found
}

// isNotWatched reports whether the objects neither can be read nor are on their way.
func (c *objectCache) isNotWatched() bool {
	if c.informer() != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state == notWatched
}

func (c *objectCache) refreshLocked() {
	if !c.started || c.closed {
		return
	}
	replaced := c.found != nil && c.found.IsStopped()
	if replaced {
		c.found = nil
	}
	if c.found == nil && stock.HasInformer(c.Cache, c.kind, c.Prototype) {
		c.useLocked(c.getInformer())
	}
	if state := c.currentStateLocked(); state != c.state || (replaced && c.found != nil && !c.found.IsStopped()) {
		c.changing()
		c.state = state
		c.synced.Store(nil)
		if found := c.found; state == readable {
			c.synced.Store(&found)
		}
	}
	if c.state == syncing && !c.polling {
		c.polling = true
		go c.pollWhileSyncing()
	}
}

func (c *objectCache) currentStateLocked() cacheState {
	switch {
	case c.found != nil && c.found.HasSynced():
		return readable
	case c.found != nil, c.expectedUntil.IsZero(), time.Now().Before(c.expectedUntil):
		return syncing
	default:
		return notWatched
	}
}

// pollWhileSyncing frees the keys that wait for their labels, even if no event follows the sync.
func (c *objectCache) pollWhileSyncing() {
	polling := true
	for delay := minSyncPoll; polling; delay = min(2*delay, maxSyncPoll) {
		time.Sleep(delay)
		c.mu.Lock()
		c.refreshLocked()
		polling = c.state == syncing && !c.closed
		c.polling = polling
		c.mu.Unlock()
	}
}

func (c *objectCache) getInformer() cache.Informer {
	informer, err := c.Cache.GetInformer(context.Background(), c.Prototype, cache.BlockUntilSynced(false))
	if err != nil {
		return nil
	}
	return informer
}

// get returns nil for an object that is gone, and false if objects cannot be read now. The result
// shares the cache's memory.
func (c *objectCache) get(key client.ObjectKey) (object client.Object, ok bool) {
	informer := c.informer()
	if informer == nil {
		return nil, false
	}
	// The store is several times faster than Get.
	if store := storeOf(informer); store != nil {
		item, found, _ := store.GetByKey(toolscache.NamespacedNameAsObjectName(key).String())
		if !found && key.Namespace != "" {
			// As for a client, a namespace means nothing to a cluster-scoped kind, and only such a kind has this key.
			item, _, _ = store.GetByKey(key.Name)
		}
		object, _ = item.(client.Object)
		return object, true
	}
	if c.wasRemoved() {
		return nil, false
	}
	object, _ = c.Prototype.DeepCopyObject().(client.Object)
	if c.Cache.Get(context.Background(), key, object, client.UnsafeDisableDeepCopy) != nil {
		return nil, true
	}
	return object, true
}

// storeOf returns nil for a cache over chosen namespaces, which has no single store, and for a fake.
func storeOf(informer cache.Informer) toolscache.Store {
	if shared, ok := informer.(toolscache.SharedInformer); ok {
		return shared.GetStore()
	}
	return nil
}

// wasRemoved reports whether the informer has left the cache, though it has not stopped yet. The
// cache's Get would then start another.
func (c *objectCache) wasRemoved() bool {
	c.mu.Lock()
	visible := c.visible
	c.mu.Unlock()
	return visible && !stock.HasInformer(c.Cache, c.kind, c.Prototype)
}
