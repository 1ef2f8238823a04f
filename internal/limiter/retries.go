package limiter

import (
	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
)

// codeQuery is what to ask the code's rate limiter after a failure. It is planned under the lock and
// run without it, since that limiter is the user's code. The zero value asks nothing.
type codeQuery[K comparable] struct {
	// ask has nil for a part that is not to be asked, and known then stands in for its answer.
	ask   codeLimiter[K]
	known backoff.CodeWait
	key   K
	now   clock.Instant
}

func (c codeQuery[K]) run() backoff.CodeWait {
	wait := c.known
	if c.ask.perKey != nil {
		wait.Delay = c.ask.perKey.When(c.key)
		wait.DelayEnd = c.now.Add(wait.Delay)
	}
	if c.ask.overall != nil {
		wait.RateEnd = c.now.Add(c.ask.overall.When(c.key))
	}
	return wait
}

// planQuery asks no more often than the code alone would. Each question raises the key's count and
// takes a token, and that debt would delay retries long after the policy has gone.
//
// earlier is nil, or else the wait before the attempt that has failed.
func (q *Queue[K]) planQuery(key K, earlier *backoff.Retry, startedAt clock.Instant) codeQuery[K] {
	query := codeQuery[K]{ask: q.code, key: key, now: q.scheduler.now}
	bounds := q.limits.Backoff
	if bounds.ReplaceOverallRate {
		query.ask.overall = nil
	}
	if earlier != nil && bounds.AheadOfCode(earlier, startedAt, query.now) {
		query.ask.perKey = nil
		query.known = backoff.CodeWait{Delay: earlier.Code.Delay, DelayEnd: earlier.Code.DelayEnd}
	}
	return query
}

// lockAndPlanRetry is for a key that is about to be added with a backoff.
func (q *Queue[K]) lockAndPlanRetry(key K) codeQuery[K] {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	if q.shutDown {
		return codeQuery[K]{}
	}
	e := q.runningEntry(key)
	if e == nil {
		return q.planQuery(key, nil, 0)
	}
	if e.async != nil && !e.worker.result.Failure.Conflict {
		if wait, received := e.async.calls.WaitOfReceivedFailure(); received {
			wait.DelayEnd = q.scheduler.now.Add(wait.Delay)
			return codeQuery[K]{known: wait}
		}
	}
	return q.planQuery(key, e.retry(), e.startedAt)
}

func (q *Queue[K]) backOff(e *entry[K], code backoff.CodeWait) {
	retry := q.ensureRetry(e)
	bounds := q.limits.Backoff
	w := e.worker
	if w == nil || !w.early || bounds.BaseDelay == 0 || retry.Failures == 0 {
		retry.Failures++
	}
	if w != nil {
		// The controller has recovered from the panic, if there was one.
		w.result.Aborted = false
	}

	earlier := *retry
	retry.Begin(q.scheduler.now, code, q.scheduler.random.Float64())
	if earlier.Pending && bounds.End(&earlier) < bounds.End(retry) {
		e.timing.schedule(bounds.End(&earlier))
	}
}

// NumRequeues returns the code's rate limiter's count for a key.
func (q *Queue[K]) NumRequeues(key K) int {
	return q.config.RateLimiter.NumRequeues(key)
}

// Forget resets a key's backoff, unless its reconcile has only been parked.
func (q *Queue[K]) Forget(key K) {
	if q.histories.Load() == 0 || q.lockAndResetBackoff(key) {
		q.config.RateLimiter.Forget(key)
	}
}

// lockAndResetBackoff reports whether the code's rate limiter is to forget the key as well.
func (q *Queue[K]) lockAndResetBackoff(key K) bool {
	// The bare mutex: this may run for every key, and needs neither the time nor a dispatch.
	q.scheduler.mu.Lock()
	defer q.scheduler.mu.Unlock()
	e := q.entries.Get(key)
	if e == nil {
		return true
	}
	if e.async != nil && e.async.parking == refused {
		return false
	}
	if e.inBackoff() {
		// A retry that is still to come keeps its time.
		e.timing.schedule(q.limits.Backoff.End(e.retry()))
	}
	q.dropRetry(e)
	if e.async != nil && e.async.calls.Failing() {
		// The code's limiter has one count for a key, and async failures still need it.
		e.async.owesForget = true
		return false
	}
	return true
}

// forgetAfterUnlock has the code's rate limiter forget a key.
func (q *Queue[K]) forgetAfterUnlock(key K) {
	q.scheduler.afterUnlock(func() { q.config.RateLimiter.Forget(key) })
}
