package limiter

import (
	"github.com/sluice/sluice/internal/limiter/autolimit"
	"github.com/sluice/sluice/internal/limiter/clock"
)

// Auto bounds the search for the best number of concurrent reconciles. The zero value is no search.
type Auto struct {
	Min, Max int
}

// configureAuto starts, bounds or ends the search. A new one starts from the limit that was in force.
func (q *Queue[K]) configureAuto(inForce int) {
	auto := q.limits.Auto
	bounds := autolimit.Bounds{Least: auto.Min, Most: auto.Max, Code: q.limits.MaxReconciles}
	switch {
	case auto == Auto{}:
		q.tuner = nil
	case q.tuner == nil:
		q.tuner = autolimit.New(bounds, inForce)
	default:
		q.tuner.SetBounds(bounds)
	}
}

func (q *Queue[K]) expireLowerLimit() {
	if q.tuner != nil {
		q.tuner.Expire(q.scheduler.elapsed())
	}
}

// lowerLimitExpiresAt returns when a limit under the code's value runs out of time, or Never.
func (q *Queue[K]) lowerLimitExpiresAt() clock.Instant {
	if q.tuner != nil {
		if deadline, set := q.tuner.Deadline(); set {
			return clock.Start.Add(deadline)
		}
	}
	return clock.Never
}

// maxReconciles returns the cap before throttling lowers it.
func (q *Queue[K]) maxReconciles() int {
	if q.tuner != nil {
		return q.tuner.Limit()
	}
	return q.limits.MaxReconciles
}

// tune tells the search of a reconcile that ends now, and still counts as running.
func (q *Queue[K]) tune(e *entry[K]) {
	if q.tuner == nil {
		return
	}
	changed := q.tuner.Observe(autolimit.Reconcile{
		Start:        e.startedAt.Sub(clock.Start),
		End:          q.scheduler.elapsed(),
		Failed:       e.worker.failed(),
		FailedBefore: e.worker.failedBefore,
		NotReady:     !e.worker.failed() && e.staysNotReady(),
		Running:      q.workers.busy.Len(),
		Waiting:      q.slots.WorkWaits(),
	})
	if changed || q.lowerLimitExpiresAt() < q.capacityChangesAt {
		q.setCapacity()
	}
}
