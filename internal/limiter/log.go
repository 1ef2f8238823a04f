package limiter

import (
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// logLevel is that of controller-runtime's own lines for each reconcile.
const logLevel = 5

// logWait says what a key waits for, if anything. It is called without the lock.
func (q *Queue[K]) logWait(key K) {
	if !q.log.Enabled() {
		return
	}
	status, _ := q.Explain(key)
	if !status.Waiting {
		return
	}
	log := q.log.WithValues("key", key, "reason", status.Reason.String())
	if status.Source != "" {
		log = log.WithValues("source", status.Source)
	}
	if !status.Until.IsZero() {
		log = log.WithValues("until", status.Until)
	}
	log.Info("Key waits")
}

// logStart is called without the lock, by a worker that has been given a key.
func (q *Queue[K]) logStart(w *worker[K]) {
	if !q.log.Enabled() {
		return
	}
	log := q.log.WithValues("key", w.entry.key, "priority", w.priority, "waited", w.waited)
	if w.lastWait.Reason != waits.None {
		log = log.WithValues("reason", w.lastWait.Reason.String())
	}
	if w.lastWait.Source != "" {
		log = log.WithValues("source", w.lastWait.Source)
	}
	log.Info("Key starts")
}

// lastWait returns the last limit that has held back a key which starts now, if any.
func (q *Queue[K]) lastWait(e *entry[K], r slots.Resource, since clock.Instant) slots.Wait {
	wait := e.group.LastWait(r, since)
	if wait.Reason == waits.None && q.workers.allBusyUntil > since {
		wait.Reason = waits.Concurrency
	}
	return wait
}
