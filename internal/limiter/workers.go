package limiter

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// idleWorkerLife is how long an extra worker is kept without work, at least.
const idleWorkerLife = 30 * time.Second

// workers is a queue's record of the goroutines that call Get.
type workers[K comparable] struct {
	// size counts the workers that live or are being started, and extra those that belong to a batch.
	size, extra int
	// present is true once a worker has asked for a key. Until then the caches are still syncing.
	present bool
	// idle is a stack, so that the same few workers stay busy and the others can go.
	idle []*worker[K]
	// busy is in the order of the starts. startSum adds up their times, and may wrap around.
	busy     collections.List[*worker[K]]
	startSum clock.Instant
	// allBusyUntil is when a reconcile last ended while no worker was idle.
	allBusyUntil clock.Instant
	// shrinkAt is when to look for extra workers that are not needed, or Never.
	shrinkAt clock.Instant
}

// worker is one call of Get, and then the reconcile that follows it.
type worker[K comparable] struct {
	// batch is nil for the controller's own workers, which stay until the queue shuts down.
	batch     *WorkerBatch[K]
	idleSince clock.Instant

	// assigned is done once the worker has a key, or is to leave. It then reads the next four fields
	// without the lock.
	assigned sync.WaitGroup
	// entry is nil if the worker is to leave.
	entry    *entry[K]
	priority int
	waited   time.Duration
	lastWait slots.Wait

	link collections.Link[*worker[K]]
	// early is true if the reconcile began before its backoff was over.
	early bool
	// failedBefore is true if the key's last reconcile failed.
	failedBefore bool
	isPoll       bool
	result       Result
	// countedAsFailed is true if the reconciler said that it failed, whatever it then returned.
	countedAsFailed bool
	// lastRequeue is the key's RequeueAfter from before this reconcile, if it had one.
	lastRequeue requeue
	// retriesNotReady is true if it started as the retry of an object that is not ready, and
	// leftNotReady if it asked for a RequeueAfter while its object was not.
	retriesNotReady, leftNotReady bool
}

// failed is for the counts and the limits that adjust themselves. Retries follow result alone.
func (w *worker[K]) failed() bool {
	return w.result.Failed || w.countedAsFailed
}

// WorkerBatch is the queue as a batch of extra workers sees it. Get tells a worker to leave when the
// queue shuts down, or when it has not been needed for a while.
type WorkerBatch[K comparable] struct {
	*Queue[K]

	// Size is the number of workers to start.
	Size      int
	remaining int
	gone      chan struct{}
}

// Gone is closed when the last of the batch has been told to leave.
func (b *WorkerBatch[K]) Gone() <-chan struct{} { return b.gone }

// GetWithPriority is Queue.GetWithPriority for one of the batch.
func (b *WorkerBatch[K]) GetWithPriority() (key K, priority int, shutdown bool) { return b.get(b) }

// ShutDown does nothing: a batch comes and goes while the queue runs on.
func (*WorkerBatch[K]) ShutDown() {}

// Get is GetWithPriority without the priority.
func (q *Queue[K]) Get() (key K, shutdown bool) {
	key, _, shutdown = q.get(nil)
	return key, shutdown
}

// GetWithPriority waits until a key may start, or the queue shuts down.
func (q *Queue[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	return q.get(nil)
}

// get is called without the lock.
func (q *Queue[K]) get(batch *WorkerBatch[K]) (key K, priority int, shutdown bool) {
	q.scheduler.lock()
	if !q.workers.present {
		q.gauges.restart(q.scheduler.elapsed())
	}
	w := q.workers.addIdle(batch, q.scheduler.now)
	if q.draining {
		// The worker gets a key now, or leaves.
		q.offerWorkers()
		q.scheduler.dispatch()
	}
	if q.shutDown || q.draining {
		q.workers.stopIdle(func(*worker[K]) bool { return true })
	}
	q.unlock()

	w.assigned.Wait()
	if w.entry == nil {
		return key, 0, true
	}
	q.config.Observer.Started(w.waited)
	q.logStart(w)
	return w.entry.key, w.priority, false
}

// offerWorkers tells package slots whether a key could start, and adds workers if all are busy.
func (q *Queue[K]) offerWorkers() {
	ws := &q.workers
	mayStart := q.halted() == waits.None
	q.slots.SetEnabled(mayStart && len(ws.idle) > 0)
	if mayStart && ws.size <= ws.busy.Len() && ws.present && q.config.Grow != nil {
		// At most double, since short work may be gone before the new workers arrive.
		if size := min(q.slots.WorkersWanted(), max(ws.size, 1)); size > 0 {
			q.grow(size)
		}
	}
}

func (q *Queue[K]) grow(size int) {
	q.workers.size += size
	q.workers.extra += size
	q.workers.shrinkAt = min(q.workers.shrinkAt, q.scheduler.now.Add(idleWorkerLife))
	q.setWakeUp()
	q.config.Grow(&WorkerBatch[K]{Queue: q, Size: size, remaining: size, gone: make(chan struct{})})
}

// shrink stops the extra workers that have been idle for long.
func (q *Queue[K]) shrink() {
	ws := &q.workers
	now := q.scheduler.now
	var spare *worker[K]
	if n := len(ws.idle); n > 0 && q.slots.Len(slots.Reconciles)+q.slots.Len(slots.Calls) > 0 {
		// Without an idle worker the queue would miss its turn at a limit.
		spare = ws.idle[n-1]
	}
	ws.stopIdle(func(w *worker[K]) bool {
		return w.batch != nil && w != spare && now.Sub(w.idleSince) >= idleWorkerLife
	})
	ws.shrinkAt = clock.Never
	if ws.extra > 0 {
		ws.shrinkAt = now.Add(idleWorkerLife)
	}
}

func (ws *workers[K]) addIdle(batch *WorkerBatch[K], now clock.Instant) *worker[K] {
	w := &worker[K]{batch: batch, idleSince: now}
	w.assigned.Add(1)
	ws.idle = append(ws.idle, w)
	ws.present = true
	return w
}

// assign gives a key that is due to an idle worker.
func (ws *workers[K]) assign(e *entry[K], now clock.Instant) *worker[K] {
	last := len(ws.idle) - 1
	w := ws.idle[last]
	ws.idle = slices.Delete(ws.idle, last, last+1)
	w.entry = e
	w.priority = e.priority
	w.waited = now.Sub(e.dueSince)
	ws.busy.PushBack(&w.link, w)
	ws.startSum += now
	return w
}

// release is for a worker whose reconcile has ended.
func (ws *workers[K]) release(w *worker[K], now clock.Instant) {
	ws.busy.Remove(&w.link)
	ws.startSum -= w.entry.startedAt
	if len(ws.idle) == 0 {
		ws.allBusyUntil = now
	}
}

func (ws *workers[K]) stopIdle(unneeded func(*worker[K]) bool) {
	ws.idle = slices.DeleteFunc(ws.idle, func(w *worker[K]) bool {
		if !unneeded(w) {
			return false
		}
		ws.lose(w.batch)
		w.assigned.Done()
		return true
	})
}

// lose is for a worker that will not call Get again.
func (ws *workers[K]) lose(batch *WorkerBatch[K]) {
	ws.size--
	if batch != nil {
		ws.extra--
		batch.remaining--
		if batch.remaining == 0 {
			close(batch.gone)
		}
	}
}
