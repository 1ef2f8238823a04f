package limiter

import (
	"github.com/sluice/sluice/internal/limiter/autolimit"
	"github.com/sluice/sluice/internal/limiter/clock"
)

// Auto bounds the search for the best number of concurrent reconciles. The zero value is no search.
type Auto struct {
	Min, Max int
}

// tuner is a search that is under way.
type tuner struct {
	*autolimit.Tuner

	// alarm rings when a limit under the code's value has run out of time.
	alarm alarm
}

// configureAuto starts, bounds or ends the search. A new one starts from the limit that was in force.
func (q *Queue[K]) configureAuto(inForce int) {
	auto := q.limits.Auto
	bounds := autolimit.Bounds{Least: auto.Min, Most: auto.Max, Code: q.limits.MaxReconciles}
	switch {
	case auto == Auto{}:
		q.tuner = nil
	case q.tuner == nil:
		q.tuner = &tuner{Tuner: autolimit.New(bounds, inForce)}
		q.tuner.alarm.ring = q.expireLowerLimit
	default:
		q.tuner.SetBounds(bounds)
	}
}

func (q *Queue[K]) expireLowerLimit() {
	if q.tuner == nil || q.shutDown {
		return
	}
	q.tuner.Expire(q.scheduler.elapsed())
	q.setTunerAlarm()
	q.setCapacity()
	q.offerWorkers()
}

func (q *Queue[K]) setTunerAlarm() {
	if deadline, set := q.tuner.Deadline(); set {
		q.tuner.alarm.set(q.scheduler, clock.Start.Add(deadline))
	}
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
		Running:      q.workers.busy.Len(),
		Waiting:      q.slots.WorkWaits(),
	})
	q.setTunerAlarm()
	if changed {
		q.setCapacity()
	}
}
