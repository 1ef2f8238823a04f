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
	e, now := granted.Owner.(*entry[K]), q.scheduler.now
	if granted != &e.item {
		q.reserve(e)
	}
	q.spendDelay(e)
	w := q.workers.assign(e, now)
	w.isPoll = q.isPoll(e)
	e.worker, e.startedAt, e.request, e.specChanged = w, now, notRequested, false
	q.setPhase(e, clock.Never)

	if e.timing != nil {
		q.clearTriggers(e)
	}
	if e.async != nil {
		e.async.restUntil = 0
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
	t, now := e.timing, q.scheduler.now
	t.firstEvent, t.lastEvent = 0, 0
	e.worker.failedBefore = t.retry != nil
	if t.scheduled <= now || !q.config.FIFO {
		t.scheduled = 0
	}
	if !q.config.FIFO || q.limits.Polling.end(&t.requeue) <= now {
		t.requeue.since = 0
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
	q.scheduler.lock()
	defer q.unlock()
	e := q.runningEntry(key)
	if e == nil {
		return false
	}
	e.worker.result = result
	if !result.Failed && e.retry() == nil {
		return false
	}
	retry := q.ensureRetry(e)
	q.limits.countBusy(retry, result.Failure)
	q.throttle(e, e.startedAt, result.Failure)
	return retry.Quiet
}

// CountAsFailed makes a running key's reconcile count as a failure, and changes nothing about its retry.
func (q *Queue[K]) CountAsFailed(key K) {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	if e := q.runningEntry(key); e != nil {
		e.worker.countedAsFailed = true
	}
}

// Done ends a key's run.
func (q *Queue[K]) Done(key K) {
	if worked, ok := q.lockAndEndRun(key); ok {
		q.config.Observer.Finished(worked)
	}
}

func (q *Queue[K]) lockAndEndRun(key K) (worked time.Duration, ok bool) {
	q.scheduler.lock()
	defer q.unlock()
	e := q.runningEntry(key)
	if e == nil {
		return 0, false
	}
	w := e.worker
	if w.result.Aborted {
		q.workers.lose(w.batch)
		q.prioritize(e, e.priority)
		q.backOff(e, 0)
	}
	q.countReconcile(e)
	q.tune(e)
	if !w.failed() {
		q.noteSuccess(slots.Reconciles, e.startedAt)
	}
	q.noteEnd(slots.Reconciles, e.startedAt)
	e.worker = nil
	e.group.AddHeld(slots.Reconciles, -1)
	if e.async != nil {
		q.endAsyncReconcile(e, w.result)
	}
	q.workers.release(w)
	q.signalDrained()
	worked = q.scheduler.now.Sub(e.startedAt)
	q.place(e)
	return worked, true
}
