package shares

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
)

// answerWait is how long a process has to acknowledge its shares. A live one takes 5 s at most.
const answerWait = 15 * time.Second

// overdue says since when a process has stayed at an old revision of its shares.
type overdue struct {
	acknowledged string
	since        time.Time
}

// noteOverdue keeps track of the processes that have yet to acknowledge their shares.
func (al *Allocator) noteOverdue(now time.Time, reports []*v1alpha1.ConcurrencyReport) {
	next := map[types.UID]overdue{}
	for _, report := range reports {
		acknowledged := report.Spec.ClusterBudgets.Acknowledged
		if acknowledged == report.Status.Revision {
			continue
		}
		o, known := al.overdue[report.UID]
		if !known || o.acknowledged != acknowledged {
			o = overdue{acknowledged, now}
		}
		next[report.UID] = o
	}
	al.overdue = next
}

// isUnresponsive reports whether more than its share is kept for a process that does not answer.
func (al *Allocator) isUnresponsive(now time.Time, report *v1alpha1.ConcurrencyReport, entries []*entry) bool {
	o, waiting := al.overdue[report.UID]
	// The mark in a status carries an earlier leader's finding over.
	late := waiting && (report.Status.Unresponsive || now.Sub(o.since) >= answerWait)
	return late && slices.ContainsFunc(entries, func(e *entry) bool { return e.counted > e.next })
}
