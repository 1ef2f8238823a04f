// Package objectstore keeps what a program needs of the objects that it watches.
//
// An informer's store would keep each object whole, and could not carry anything over from one
// version of it to the next, such as the last generation of a policy that could be used.
package objectstore

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// Store is a cache.ReflectorStore that keeps one entry for each object. Any goroutine may read it,
// and one at a time may write.
type Store[Object metav1.Object, Entry any] struct {
	convert func(object Object, previous Entry) (entry Entry, changed bool)
	notify  func()

	// mu guards entries, which is nil until the first list.
	mu      sync.RWMutex
	entries map[cache.ObjectName]Entry
}

// New returns an empty store. convert makes an object's entry, given the last one under its name or
// the zero value, and says whether the difference matters. notify is called after each difference
// that matters, each deletion and each list. Neither is called under the store's lock.
func New[Object metav1.Object, Entry any](
	convert func(object Object, previous Entry) (entry Entry, changed bool), notify func(),
) *Store[Object, Entry] {
	return &Store[Object, Entry]{convert: convert, notify: notify}
}

func (s *Store[Object, Entry]) entryOf(item any) (name cache.ObjectName, entry Entry, changed bool, err error) {
	object, ok := item.(Object)
	if !ok {
		return name, entry, false, fmt.Errorf("expected a %T, got a %T", object, item)
	}
	name = cache.MetaObjectToName(object)
	entry, changed = s.convert(object, s.Get(name))
	return name, entry, changed, nil
}

// Add implements cache.ReflectorStore.
func (s *Store[Object, Entry]) Add(item any) error { return s.Update(item) }

// Update implements cache.ReflectorStore. A reflector lists before it calls this.
func (s *Store[Object, Entry]) Update(item any) error {
	name, entry, changed, err := s.entryOf(item)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.entries[name] = entry
	s.mu.Unlock()
	if changed {
		s.notify()
	}
	return nil
}

// Delete implements cache.ReflectorStore.
func (s *Store[Object, Entry]) Delete(item any) error {
	name, err := cache.ObjectToName(item)
	if err != nil {
		return err
	}
	s.mu.Lock()
	delete(s.entries, name)
	s.mu.Unlock()
	s.notify()
	return nil
}

// Replace implements cache.ReflectorStore. With no items, it empties the store.
func (s *Store[Object, Entry]) Replace(items []any, _ string) error {
	entries := make(map[cache.ObjectName]Entry, len(items))
	for _, item := range items {
		name, entry, _, err := s.entryOf(item)
		if err != nil {
			return err
		}
		entries[name] = entry
	}
	s.mu.Lock()
	s.entries = entries
	s.mu.Unlock()
	s.notify()
	return nil
}

// Resync implements cache.ReflectorStore.
func (s *Store[Object, Entry]) Resync() error { return nil }

// Synced reports whether the objects have been listed once.
func (s *Store[Object, Entry]) Synced() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries != nil
}

// Get returns an object's entry, or the zero value.
func (s *Store[Object, Entry]) Get(name cache.ObjectName) Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[name]
}

// All returns every entry, in no order.
func (s *Store[Object, Entry]) All() []Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.entries))
}
