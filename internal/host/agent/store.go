package agent

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/objectstore"
	"github.com/sluice/sluice/internal/policy"
)

// forbiddenWait is how long a 403 is doubted. An API server that has just started gives one to
// everybody, until it has read the roles.
const forbiddenWait = 10 * time.Second

// policySet is what the watch knows at one instant.
type policySet struct {
	watch v1alpha1.PolicyWatch
	// listed is true once the server has listed the policies, or shown that their CRD is missing.
	listed bool
	// refused is true once it has forbidden them for so long that a missing role is the likely cause.
	refused bool
	valid   []*policy.Policy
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

	// mu guards the fields below.
	mu    sync.Mutex
	watch v1alpha1.PolicyWatch
	// since is when the watch came into its state.
	since   time.Time
	refused bool
}

func newPolicyStore(log logr.Logger, changed signal) *policyStore {
	s := &policyStore{log: log, changed: changed, watch: v1alpha1.PolicyWatch{State: v1alpha1.WatchStarting}}
	s.objects = objectstore.New(s.read, changed.notify)
	return s
}

func (s *policyStore) current() policySet {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Synced comes before All, so that a set which is listed has the policies of the first list.
	set := policySet{watch: s.watch, listed: s.objects.Synced(), refused: s.refused}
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
	previous = s.watch.State
	if previous == watch.State {
		if previous == v1alpha1.WatchForbidden && !s.refused && time.Since(s.since) >= forbiddenWait {
			s.refused = true
			s.changed.notify()
		}
		return previous, false
	}
	s.watch = watch
	s.since = time.Now()
	if watch.State == v1alpha1.WatchCRDMissing {
		// An empty list cannot fail.
		_ = s.objects.Replace(nil, "")
	}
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
