package inventory

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// digester turns an object into what is kept of it. previous is the entry under the same name, or
// zero, and serial is a number that grows with each call.
type digester[Object, Entry any] func(object Object, previous Entry, serial int) (entry Entry, noteworthy bool)

// store is a cache.ReflectorStore that keeps a digest of each object. Only its reflector writes.
type store[Object metav1.Object, Entry any] struct {
	digest digester[Object, Entry]
	notify func()
	serial int

	// mu guards entries, which is nil until the first list. The writer reads it without the lock.
	mu      sync.RWMutex
	entries map[cache.ObjectName]Entry
}

func newStore[Object metav1.Object, Entry any](digest digester[Object, Entry], notify func()) *store[Object, Entry] {
	return &store[Object, Entry]{digest: digest, notify: notify}
}

func (s *store[Object, Entry]) entryOf(item any) (name cache.ObjectName, entry Entry, noteworthy bool) {
	object := item.(Object)
	name = cache.MetaObjectToName(object)
	s.serial++
	entry, noteworthy = s.digest(object, s.entries[name], s.serial)
	return name, entry, noteworthy
}

func (s *store[Object, Entry]) Add(item any) error { return s.Update(item) }

func (s *store[Object, Entry]) Update(item any) error {
	name, entry, noteworthy := s.entryOf(item)
	s.mu.Lock()
	s.entries[name] = entry
	s.mu.Unlock()
	if noteworthy {
		s.notify()
	}
	return nil
}

func (s *store[Object, Entry]) Delete(item any) error {
	s.mu.Lock()
	delete(s.entries, cache.MetaObjectToName(item.(Object)))
	s.mu.Unlock()
	s.notify()
	return nil
}

func (s *store[Object, Entry]) Replace(items []any, _ string) error {
	entries := make(map[cache.ObjectName]Entry, len(items))
	for _, item := range items {
		name, entry, _ := s.entryOf(item)
		entries[name] = entry
	}
	s.mu.Lock()
	s.entries = entries
	s.mu.Unlock()
	s.notify()
	return nil
}

func (s *store[Object, Entry]) Resync() error { return nil }

func (s *store[Object, Entry]) synced() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries != nil
}

func (s *store[Object, Entry]) get(name cache.ObjectName) Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[name]
}

func (s *store[Object, Entry]) all() []Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.entries))
}
