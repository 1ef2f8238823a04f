package governed

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// deletionWait is how long a key without an object waits to hear of a deletion. An informer's
	// handlers run side by side, so the controller's may hear of one before Sluice's does.
	deletionWait = 3 * time.Second
	// goneLife is how long a deleted object is kept if the queue does not have its key. It gives
	// the controller's handler time in turn.
	goneLife  = time.Minute
	goneSweep = time.Second
)

// goneObjects remembers the last state of deleted objects, for as long as their keys are queued.
type goneObjects struct {
	// queued reports whether the queue has a key, and reinspect has it ask about one again. Neither
	// is called under mu.
	queued    func(client.ObjectKey) bool
	reinspect func(client.ObjectKey)

	// mu guards the fields below.
	mu       sync.Mutex
	byKey    map[client.ObjectKey]*goneObject
	sweeping bool
}

// goneObject is what is known of a key whose object is not in the cache.
type goneObject struct {
	// last is nil if no deletion has been heard of.
	last client.Object
	// awaited is true while one may still be.
	awaited bool
	checkAt time.Time
}

func (g *goneObjects) noteDeleted(key client.ObjectKey, last client.Object) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.putLocked(key, &goneObject{last: last, checkAt: time.Now().Add(goneLife)})
}

func (g *goneObjects) noteCreated(key client.ObjectKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.byKey, key)
}

// wasDeleted reports whether the key is that of a deleted object which is still remembered.
func (g *goneObjects) wasDeleted(key client.ObjectKey) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.deletedLocked(key) != nil
}

// deletedLocked returns the last state of the key's object, or nil if no deletion is remembered.
func (g *goneObjects) deletedLocked(key client.ObjectKey) client.Object {
	// The key of a cluster-scoped object may carry a namespace.
	for _, key := range [...]client.ObjectKey{{Name: key.Name}, key} {
		if object := g.byKey[key]; object != nil && object.last != nil {
			return object.last
		}
	}
	return nil
}

// lastState returns nil for an object that was never seen, and false until that is sure. The key
// is then inspected again.
func (g *goneObjects) lastState(key client.ObjectKey) (last client.Object, known bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	object := g.byKey[key]
	if object == nil {
		object = &goneObject{awaited: true, checkAt: time.Now().Add(deletionWait)}
		g.putLocked(key, object)
	}
	object.last = g.deletedLocked(key)
	return object.last, object.last != nil || !object.awaited
}

func (g *goneObjects) putLocked(key client.ObjectKey, object *goneObject) {
	if g.byKey == nil {
		g.byKey = map[client.ObjectKey]*goneObject{}
	}
	g.byKey[key] = object
	if !g.sweeping {
		g.sweeping = true
		time.AfterFunc(goneSweep, g.sweep)
	}
}

// sweep ends the waits that are over, and forgets the objects whose keys have left the queue.
func (g *goneObjects) sweep() {
	waitsOver, old := g.takeDue()
	for _, key := range waitsOver {
		g.reinspect(key)
	}
	for key := range old {
		if g.queued(key) {
			delete(old, key)
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	for key, object := range old {
		if g.byKey[key] == object {
			delete(g.byKey, key)
		}
	}
	g.sweeping = len(g.byKey) > 0
	if g.sweeping {
		time.AfterFunc(goneSweep, g.sweep)
	} else {
		// A map never shrinks.
		g.byKey = nil
	}
}

func (g *goneObjects) takeDue() (waitsOver []client.ObjectKey, old map[client.ObjectKey]*goneObject) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	old = map[client.ObjectKey]*goneObject{}
	for key, object := range g.byKey {
		if now.Before(object.checkAt) {
			continue
		}
		if object.awaited {
			waitsOver = append(waitsOver, key)
		} else {
			old[key] = object
		}
		object.awaited = false
		object.checkAt = now.Add(goneLife)
	}
	return waitsOver, old
}
