package limiter

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// Result is how a reconcile ended. The zero value is a plain success.
type Result struct {
	Failed  bool
	Failure backoff.Failure
	// TimedOut is true if it failed because it ran past the timeout that a policy sets.
	TimedOut bool
	// Requeue and RequeueAfter are what the reconciler asked for, and HasPriority is true if it gave a priority.
	Requeue      bool
	RequeueAfter time.Duration
	HasPriority  bool
	// Aborted is true if Reconcile did not return. Unless the key is then added with a backoff, as
	// after a recovered panic, the worker is taken to have exited.
	Aborted bool
}

// start hands a key that has been granted its slots to an idle worker. Only the dispatch loop calls it.
func (q *Queue[K]) start(granted *slots.Item) {
	e := granted.Owner.(*entry[K])
	now := q.scheduler.now
	var lastWait slots.Wait
	if granted == &e.item {
		lastWait = q.lastWait(e, slots.Reconciles, e.dueSince)
	} else {
		lastWait = q.lastWait(e, slots.Calls, e.async.parkedAt)
		q.reserve(e)
	}
	q.spendDelay(e)
	w := q.workers.assign(e, now)
	w.lastWait = lastWait
	w.isPoll = q.isPoll(e)
	w.retriesNotReady = e.request == retryIsDue && e.timing != nil && e.timing.requeue.notReady
	e.worker = w
	e.startedAt = now
	e.request = notRequested
	e.specChanged = false
	q.setPhase(e, clock.Never)

	if e.timing != nil {
		q.clearTriggers(e)
	}
	if e.async != nil {
		e.async.endRest(now)
		e.async.calls.BeginReconcile(now)
	}
	if e.timing != nil || e.async != nil {
		q.place(e)
	}
	w.assigned.Done()
	q.offerWorkers()
}

// clearTriggers clears the reasons to start that this start satisfies.
func (q *Queue[K]) clearTriggers(e *entry[K]) {
	t := e.timing
	now := q.scheduler.now
	t.firstEvent = 0
	t.lastEvent = 0
	e.worker.failedBefore = t.retry != nil || t.requeue.failed
	if t.scheduled <= now || !q.config.FIFO {
		t.scheduled = 0
	}
	if !q.config.FIFO || q.requeueIsOver(&t.requeue) {
		q.spendRequeue(&t.requeue)
	}
	e.worker.lastRequeue = t.requeue
	if !t.requeue.pending {
		t.requeue = requeue{}
	}
	if e.inBackoff() {
		e.worker.early = q.limits.Backoff.End(t.retry) > now
		// Under a BaseDelay, a retry left behind by each early attempt would undo the backoff.
		t.retry.Pending = e.worker.early && q.config.FIFO && q.limits.Backoff.BaseDelay == 0 && !q.limits.SpecChangeOnly
	}
}

// runningEntry returns nil for a key that does not run.
func (q *Queue[K]) runningEntry(key K) *entry[K] {
	if e := q.entries.Get(key); e != nil && e.worker != nil {
		return e
	}
	return nil
}

// RunningSince returns when a key's reconcile started, or false if none runs.
func (q *Queue[K]) RunningSince(key K) (time.Time, bool) {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	if e := q.runningEntry(key); e != nil {
		return q.scheduler.timeOf(e.startedAt), true
	}
	return time.Time{}, false
}

// Finish records how a running key's reconcile ended, before its worker acts on that. It need not
// be called for a plain success. It reports whether the failure is to be retried quietly.
func (q *Queue[K]) Finish(key K, result Result) (quiet bool) {
	leftNotReady := result.RequeueAfter > 0 && q.config.Readiness != nil && q.config.Readiness(key) == NotReady
	q.scheduler.lock()
	defer q.unlock()
	e := q.runningEntry(key)
	if e == nil {
		return false
	}
	e.worker.result = result
	e.worker.leftNotReady = leftNotReady
	if !result.Failed && e.retry() == nil {
		return false
	}
	retry := q.ensureRetry(e)
	q.limits.countBusy(retry, result.Failure)
	q.throttle(e, e.startedAt, result.Failure)
	return retry.Quiet
}

// CountAsFailed makes a running key's reconcile count as a failure, and its RequeueAfter as a retry.
func (q *Queue[K]) CountAsFailed(key K) {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	if e := q.runningEntry(key); e != nil {
		e.worker.countedAsFailed = true
	}
}

// Done ends a key's run.
func (q *Queue[K]) Done(key K) {
	q.scheduler.lock()
	e := q.runningEntry(key)
	if e != nil && e.worker.result.Aborted {
		q.retryForLostWorker(e)
		e = q.runningEntry(key)
	}
	if e == nil {
		q.unlock()
		return
	}
	worked := q.scheduler.now.Sub(e.startedAt)
	q.endRun(e)
	q.unlock()
	q.config.Observer.Finished(worked)
	q.logWait(key)
}

// retryForLostWorker does what a worker that has exited would have done. It lets go of the lock meanwhile.
func (q *Queue[K]) retryForLostWorker(e *entry[K]) {
	q.workers.lose(e.worker.batch)
	e.worker.result.Aborted = false
	priority := e.priority
	q.unlock()
	q.AddWithOpts(AddOpts{RateLimited: true, Priority: &priority}, e.key)
	q.scheduler.lock()
}

func (q *Queue[K]) endRun(e *entry[K]) {
	w := e.worker
	q.countReconcile(e)
	q.tune(e)
	// An object that is not ready tells neither that the service has room, nor that it has none.
	if !w.failed() && !e.staysNotReady() {
		q.noteSuccess(slots.Reconciles, e.startedAt)
	}
	q.noteEnd(slots.Reconciles, e.startedAt)
	e.worker = nil
	e.group.AddHeld(slots.Reconciles, -1)
	if e.async != nil {
		q.endAsyncReconcile(e, w.result)
	}
	q.workers.release(w, q.scheduler.now)
	q.signalDrained()
	q.place(e)
}
