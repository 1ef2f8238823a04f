package shares

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
)

// firstReservation is how long a stalled controller waits for its first reservation, and how long that lasts.
const firstReservation = time.Minute

// stall identifies a controller that runs nothing and waits for a cluster budget. Once it has started
// a key another has waited longest, so that is a new stall even if no report showed the work.
type stall struct {
	report         types.UID
	controller     int
	longestWaiting string
}

// stalled is a controller that needs several sums at once, and has not had them since some time.
type stalled struct {
	since   time.Time
	entries []*entry
}

// reserveForStalled keeps a unit of each of its sums for a controller that has been stalled for long.
// Turns do not help it while work outlasts them, because its sums never have room at the same time.
// A sum is reserved for one controller at most, so that two cannot each keep what the other needs.
func (al *Allocator) reserveForStalled(now time.Time, byProcess [][]*entry) {
	var queue []stalled
	stalledSince := map[stall]time.Time{}
	for _, entries := range byProcess {
		for id, needed := range stallsIn(entries) {
			since, known := al.stalledSince[id]
			if !known {
				since = now
			}
			stalledSince[id] = since
			queue = append(queue, stalled{since, needed})
		}
	}
	al.stalledSince = stalledSince

	slices.SortStableFunc(queue, func(a, b stalled) int { return a.since.Compare(b.since) })
	taken := map[*pool]bool{}
	for _, s := range queue {
		if !hasReservation(now.Sub(s.since)) || slices.ContainsFunc(s.entries, func(e *entry) bool { return taken[e.pool] }) {
			continue
		}
		for _, e := range s.entries {
			taken[e.pool] = true
			e.reserved = true
			e.wanted = max(e.wanted, 1)
		}
	}
}

// stallsIn yields each stalled controller of one process that is under several sums, with its entries.
func stallsIn(entries []*entry) iter.Seq2[stall, []*entry] {
	return func(yield func(stall, []*entry) bool) {
		if len(entries) < 2 || !entries[0].mayRise {
			return
		}
		report := entries[0].report
		heldByClusterBudget := func(keys v1alpha1.WaitingKeys) bool {
			return keys.Reason == v1alpha1.WaitBudget && slices.ContainsFunc(entries, func(e *entry) bool { return e.claim.Policy == keys.Budget })
		}
		for i := range report.Spec.Controllers {
			c := &report.Spec.Controllers[i]
			if c.Load.Running > 0 || c.Load.AsyncInFlight > 0 || !slices.ContainsFunc(c.Load.Waiting, heldByClusterBudget) {
				continue
			}
			needed := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !e.pool.covers(report, c) })
			if len(needed) > 1 && !yield(stall{report.UID, i, c.Load.LongestWaiting.Key}, needed) {
				return
			}
		}
	}
}

// hasReservation reports whether a stall of this age has one. Each is twice as long as the last, so
// that one outlasts any work. Each follows a gap as long as itself, in case that work hangs.
func hasReservation(age time.Duration) bool {
	length := firstReservation
	for age >= 2*length {
		age -= 2 * length
		length *= 2
	}
	return age >= length
}
