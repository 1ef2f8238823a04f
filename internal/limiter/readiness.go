package limiter

import "github.com/sluice/sluice/internal/limiter/clock"

// Readiness is what an object's Ready and Synced conditions say.
//
// It is read twice for a RequeueAfter. As the reconcile returns, the cache may not show its last
// write yet, and many operators set Ready to Unknown while they work. So only NotReady counts then,
// and only for the figures. The reading at the end of the wait decides whether that is a retry.
type Readiness uint8

// The values of Readiness, the worst last.
const (
	// Ready is also for an object that has neither condition, or cannot be read.
	Ready Readiness = iota
	ReadinessUnknown
	NotReady
)

// readinessCheck is a RequeueAfter whose object is to be read.
type readinessCheck[K comparable] struct {
	entry *entry[K]
	// codeEnd tells whether the entry still has that wait afterwards.
	codeEnd   clock.Instant
	readiness Readiness
}

// readinessCheckAt returns when to read the key's object: at the code's time, or at the policy's if
// that is earlier. It returns Never if there is no need.
func (q *Queue[K]) readinessCheckAt(e *entry[K]) clock.Instant {
	if e.timing == nil || !e.timing.requeue.pending || e.timing.requeue.checked {
		return clock.Never
	}
	r := &e.timing.requeue
	return min(r.codeEnd, q.limits.Polling.end(r))
}

func (q *Queue[K]) readinessChecks(now clock.Instant) (checks []readinessCheck[K]) {
	for e := range q.timers.UpTo(now) {
		if q.readinessCheckAt(e) <= now {
			checks = append(checks, readinessCheck[K]{entry: e, codeEnd: e.timing.requeue.codeEnd})
		}
	}
	return checks
}

// readReadinessAndPlace is called without the lock.
func (q *Queue[K]) readReadinessAndPlace(checks []readinessCheck[K], upTo clock.Instant) {
	for i := range checks {
		checks[i].readiness = q.config.Readiness(checks[i].entry.key)
	}

	q.scheduler.lock()
	defer q.unlock()
	for _, check := range checks {
		if r := &check.entry.timing.requeue; r.pending && r.codeEnd == check.codeEnd {
			r.checked = true
			r.notReady = check.readiness != Ready
		}
	}
	q.readingReadiness = false
	q.placeTimed(upTo)
	q.setWakeUp()
}

// staysNotReady reports whether a running key's reconcile has got an object that is not ready no
// further, as far as the queue can tell. An edit makes an object not ready for a while, and so does an async call.
func (e *entry[K]) staysNotReady() bool {
	w := e.worker
	switch {
	case e.async != nil && e.async.underWay() && !e.async.calls.Failing():
		return false
	case w.retriesNotReady:
		return w.result.RequeueAfter > 0 || w.failed()
	default:
		hasNoHistory := w.lastRequeue.after == 0
		return w.leftNotReady && (hasNoHistory || w.lastRequeue.stayedNotReady)
	}
}
