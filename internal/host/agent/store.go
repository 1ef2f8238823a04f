package agent

import (
	"cmp"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/objectstore"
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

// policyStore holds the policies and the state of their watch. It decodes each policy alone, so a
// bad one harms no other.
type policyStore struct {
	log     logr.Logger
	changed signal
	objects *objectstore.Store[*unstructured.Unstructured, storedPolicy]

	mu       sync.Mutex
	watch    v1alpha1.PolicyWatch
	answered bool
}

func newPolicyStore(log logr.Logger, changed signal) *policyStore {
	s := &policyStore{log: log, changed: changed, watch: v1alpha1.PolicyWatch{State: v1alpha1.WatchStarting}}
	s.objects = objectstore.New(s.read, changed.notify)
	return s
}

func (s *policyStore) current() policySet {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Synced comes before All, so that a set which is answered has the policies of the first list.
	set := policySet{watch: s.watch, answered: s.answered || s.objects.Synced()}
	for _, stored := range s.objects.All() {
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
		// An empty list cannot fail.
		_ = s.objects.Replace(nil, "")
	}
	s.answered = s.answered || watch.State != v1alpha1.WatchUnreachable
	s.changed.notify()
	return previous, true
}

func (s *policyStore) read(object *unstructured.Unstructured, before storedPolicy) (stored storedPolicy, changed bool) {
	stored = storedPolicy{version: policy.VersionOf(object)}
	if stored.version == before.version {
		// Only its status or its labels have changed.
		return before, false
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
	return stored, true
}
