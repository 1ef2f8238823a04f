package shares

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sluice/sluice/api/v1alpha1"
)

// linkOverlaps sets what each of one process's entries requires. It goes by the report's controllers
// and their load, which every version of the library writes.
//
// An entry requires another if all the present work under its sum is also under the other's, and the
// other counts the same resource or reconciles, without which nothing starts.
func linkOverlaps(entries []*entry) {
	if len(entries) < 2 {
		return
	}
	work := make(map[*entry]sets.Set[int], len(entries))
	for _, e := range entries {
		work[e] = e.busyControllers()
	}
	isUnder := func(e, other *entry) bool {
		return e.pool.sum.Budget == other.pool.sum.Budget || (work[e].Len() > 0 && work[other].IsSuperset(work[e]))
	}
	for _, e := range entries {
		for _, other := range entries {
			sameResource := e.pool.sum.Resource == other.pool.sum.Resource
			if other == e || !isUnder(e, other) || (!sameResource && other.pool.sum.Resource != v1alpha1.ResourceReconciles) {
				continue
			}
			if sameResource && isUnder(other, e) {
				// It is the same work, but a process counts a waiting key for only one budget.
				e.wanted = max(e.wanted, other.claim.Wanted)
			}
			// A process whose async calls all run needs no turn at reconciling for them.
			if other.claim.Wanted > 0 || e.claim.Wanted > e.claim.Held {
				e.requires = append(e.requires, other)
			}
		}
	}
}

// busyControllers returns the indexes of the controllers under the entry's sum that run work or
// wait for a budget.
func (e *entry) busyControllers() sets.Set[int] {
	busy := sets.New[int]()
	for i := range e.report.Spec.Controllers {
		c := &e.report.Spec.Controllers[i]
		waits := slices.ContainsFunc(c.Load.Waiting, func(keys v1alpha1.WaitingKeys) bool { return keys.Reason == v1alpha1.WaitBudget })
		if (waits || c.Load.Running > 0 || c.Load.AsyncInFlight > 0) && e.pool.covers(e.report, c) {
			busy.Insert(i)
		}
	}
	return busy
}

// usable is how much of its sum the process could use, given its shares of the divided pools.
func (e *entry) usable(divided map[*pool]bool) int64 {
	if !e.admitted {
		return 0
	}
	usable := max(e.wanted, 1)
	for _, other := range e.requires {
		if divided[other.pool] && other.pool.sum.Resource == e.pool.sum.Resource && other.next < other.wanted {
			usable = min(usable, other.next)
		}
	}
	if e.reserved {
		return max(usable, 1)
	}
	return usable
}
