package limiter

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
)

// These methods serve a controller that is built on client-go's queue, and runs its own workers.

// SetWorkers says how many workers call Get, and how to start more. Those stay until the queue shuts
// down. add is called with the scheduler's lock held.
func (q *Queue[K]) SetWorkers(count int, add func(count int)) {
	q.scheduler.lock()
	defer q.unlock()
	q.workers.size = count
	q.config.Grow = func(batch *WorkerBatch[K]) {
		q.workers.extra -= batch.Size
		add(batch.Size)
	}
}

// Drain begins client-go's kind of shutdown. Keys that are due still start, within the limits, and
// no delay ends any more. Get no longer waits: it says to leave if no key can start at once.
func (q *Queue[K]) Drain() {
	q.scheduler.lock()
	defer q.unlock()
	q.draining = true
	q.config.Grow = nil
	q.workers.stopIdle(func(*worker[K]) bool { return true })
}

// Running returns the number of keys that run, the sum of their ages, and the greatest.
func (q *Queue[K]) Running() (count int, sum, longest time.Duration) {
	s := q.scheduler
	s.lock()
	defer s.unlock()
	count = q.workers.busy.Len()
	if count > 0 {
		longest = s.now.Sub(q.workers.busy.Front().entry.startedAt)
	}
	return count, (clock.Instant(count) * s.now).Sub(q.workers.startSum), longest
}
