package agent

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// policySet is what the watch knows at one instant.
type policySet struct {
	watch v1alpha1.PolicyWatch
	// answered is true once the server has listed the policies, or said why it will not.
	answered bool
	valid    []*policy.Policy
	// skipped is sorted by name.
	skipped []v1alpha1.SkippedPolicy
}

// storedPolicy is the last version seen of a policy, and the last one that could be used.
type storedPolicy struct {
	version v1alpha1.PolicyVersion
	problem error
	valid   *policy.Policy
}

// policyStore is the reflector's store. It decodes each policy alone, so a bad one harms no other.
type policyStore struct {
	log     logr.Logger
	changed signal

	mu       sync.Mutex
	byName   map[string]storedPolicy
	watch    v1alpha1.PolicyWatch
	answered bool
}

func newPolicyStore(log logr.Logger, changed signal) *policyStore {
	return &policyStore{log: log, changed: changed, byName: map[string]storedPolicy{}, watch: v1alpha1.PolicyWatch{State: v1alpha1.WatchStarting}}
}

func (s *policyStore) current() policySet {
	s.mu.Lock()
	defer s.mu.Unlock()
	set := policySet{watch: s.watch, answered: s.answered}
	for _, stored := range s.byName {
		if stored.valid != nil {
			set.valid = append(set.valid, stored.valid)
		}
		if stored.problem != nil {
			set.skipped = append(set.skipped, v1alpha1.SkippedPolicy{PolicyVersion: stored.version, Message: stored.problem.Error()})
		}
	}
	slices.SortFunc(set.skipped, func(a, b v1alpha1.SkippedPolicy) int { return cmp.Compare(a.Name, b.Name) })
	return set
}

func (s *policyStore) health() (readable bool, skipped int) {
	set := s.current()
	return set.watch.State == v1alpha1.WatchWatching, len(set.skipped)
}

// setState records the state of the watch, and reports whether it changed.
func (s *policyStore) setState(watch v1alpha1.PolicyWatch) (previous v1alpha1.WatchState, changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if previous = s.watch.State; previous == watch.State {
		return previous, false
	}
	s.watch = watch
	if watch.State == v1alpha1.WatchCRDMissing {
		clear(s.byName)
	}
	s.answered = s.answered || watch.State != v1alpha1.WatchUnreachable
	s.changed.notify()
	return previous, true
}

func (s *policyStore) Add(item any) error { return s.Update(item) }
func (s *policyStore) Resync() error      { return nil }

func (s *policyStore) Update(item any) error {
	return s.change([]any{item}, func(objects []*unstructured.Unstructured) bool {
		name := objects[0].GetName()
		before := s.byName[name]
		s.byName[name] = s.read(objects[0], before)
		return s.byName[name].version != before.version
	})
}

func (s *policyStore) Delete(item any) error {
	return s.change([]any{item}, func(objects []*unstructured.Unstructured) bool {
		delete(s.byName, objects[0].GetName())
		return true
	})
}

func (s *policyStore) Replace(items []any, _ string) error {
	return s.change(items, func(objects []*unstructured.Unstructured) bool {
		listed := make(map[string]storedPolicy, len(objects))
		for _, object := range objects {
			listed[object.GetName()] = s.read(object, s.byName[object.GetName()])
		}
		s.byName, s.answered = listed, true
		return true
	})
}

// change runs edit under the lock, and signals if it returns true.
func (s *policyStore) change(items []any, edit func([]*unstructured.Unstructured) bool) error {
	objects := make([]*unstructured.Unstructured, len(items))
	for i, item := range items {
		var ok bool
		if objects[i], ok = item.(*unstructured.Unstructured); !ok {
			return fmt.Errorf("expected a policy, got %T", item)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if edit(objects) {
		s.changed.notify()
	}
	return nil
}

func (s *policyStore) read(object *unstructured.Unstructured, before storedPolicy) storedPolicy {
	stored := storedPolicy{version: policy.VersionOf(object)}
	if stored.version == before.version {
		// Only its status or its labels have changed.
		return before
	}
	stored.valid, stored.problem = policy.Decode(object)
	switch {
	case stored.problem != nil:
		if stored.version.UID == before.version.UID {
			stored.valid = before.valid
		}
		s.log.Error(stored.problem, "Skipping a policy", "policy", stored.version.Name, "earlierVersionInForce", stored.valid != nil)
	case len(stored.valid.Unknown) > 0:
		s.log.Info("Ignoring settings that need a newer Sluice library", "policy", stored.version.Name, "settings", stored.valid.Unknown)
	}
	return stored
}
