package limiter

import (
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/internal/limiter/autolimit"
	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// Config is what is fixed for the life of a queue. Its functions are called without the scheduler's
// lock unless they say otherwise.
type Config[K comparable] struct {
	// Name is the same for a controller that is stopped and started again. The new queue then takes
	// over the old one's async calls. The empty name takes over nothing.
	Name string
	// RateLimiter is the code's own backoff.
	RateLimiter workqueue.TypedRateLimiter[K]
	// Readiness reads the object of a key that has asked for a RequeueAfter.
	// If it is nil, every object is ready.
	Readiness func(K) Readiness
	// NamespaceOf returns "" for a key that has no namespace. If it is nil, none has one.
	NamespaceOf func(K) string
	// FIFO behaves as client-go's queue does: no priorities, and a start cancels no later add.
	FIFO bool
	// FreeParkedStarts has a parked key start with its slot at no cost in any budget's tokens, since
	// the reconcile that was refused has paid for it. The start still waits until there is a token.
	FreeParkedStarts bool
	// Workers is the number of workers that the controller starts by itself.
	Workers int
	// Grow starts more workers. If it is nil, the queue makes do with those that call Get.
	// It is called under the lock, so it must not block or call the queue.
	Grow func(*WorkerBatch[K])
	// Classify reads the error of an async call.
	Classify func(error) backoff.Failure
	Observer Observer
	// Unqueued, if set, is called when a key ceases to be due, as a rule because it starts.
	Unqueued func()
	// Logger is told why keys wait, at a high verbosity.
	Logger logr.Logger
}

// Observer is told of each step of each key, from any goroutine. Only the methods for async calls
// run under the scheduler's lock.
type Observer interface {
	// Queued is called when a key becomes due.
	Queued()
	// Delayed is called for an add that has a delay.
	Delayed()
	Started(waited time.Duration)
	Finished(worked time.Duration)
	CallStarted(waited time.Duration)
	CallEnded(outcome Outcome)
}

// Queue is the work queue of one controller. The scheduler's lock guards all that is not atomic.
type Queue[K comparable] struct {
	scheduler *Scheduler
	id        int64
	config    Config[K]
	code      codeLimiter[K]
	log       logr.Logger
	// These are the Observer's methods, bound once.
	observeQueued, observeDelayed func()
	inspector                     atomic.Pointer[func(K) Facts]
	// histories counts the retries and the async states of all entries. While it is zero, Forget
	// has nothing to reset.
	histories atomic.Int64

	limits   Limits
	adaptive [slots.Resources]adaptive
	// capacityChangesAt is when time alone changes a lowered limit, or Never.
	capacityChangesAt clock.Instant
	// tuner is nil unless the limits have Auto.
	tuner      *autolimit.Tuner
	configured bool
	shutDown   bool
	// draining is true after Drain.
	draining bool
	// drained is closed once the queue has shut down and no reconcile runs.
	drained chan struct{}
	// updates counts the passes over all entries that are under way. Nothing starts meanwhile.
	updates int
	// Nothing starts either while predecessorWaitEnd is not Never.
	predecessorWaitEnd clock.Instant
	// wakeUpPosition is the queue's in the scheduler's wakeUps.
	wakeUpPosition int32

	entries      collections.Table[K, *entry[K]]
	lastSequence int64
	timers       collections.Heap[clock.Instant, *entry[K]]
	// The timers wait while readingReadiness is true.
	readingReadiness bool

	slots   *slots.Queue
	workers workers[K]
	calls   collections.Table[*outcomes.Call, *runningCall[K]]
	counts  counts
	gauges  gauges
}

var _ workqueue.TypedRateLimitingInterface[string] = (*Queue[string])(nil)

// NewQueue returns a queue that starts nothing until the scheduler applies limits to it.
func NewQueue[K comparable](s *Scheduler, config Config[K]) *Queue[K] {
	q := &Queue[K]{
		scheduler:          s,
		config:             config,
		code:               splitRateLimiter(config.RateLimiter),
		log:                config.Logger.V(logLevel),
		observeQueued:      config.Observer.Queued,
		observeDelayed:     config.Observer.Delayed,
		capacityChangesAt:  clock.Never,
		predecessorWaitEnd: clock.Never,
		drained:            make(chan struct{}),
		workers:            workers[K]{size: config.Workers, shrinkAt: clock.Never},
	}
	q.inspector.Store(new(func(K) Facts))
	q.counts.priorities = []int{0}

	s.lock()
	defer s.unlock()
	s.lastQueueID++
	q.id = s.lastQueueID
	q.slots = s.slots.NewQueue(q)
	s.queues[config.Name] = append(s.queues[config.Name], q)
	return q
}

func (q *Queue[K]) queueID() int64 { return q.id }

// unlock ends an operation that may have changed which keys wait, or which workers are idle. One
// that only reads ends with the scheduler's unlock.
func (q *Queue[K]) unlock() {
	q.offerWorkers()
	q.scheduler.unlock()
}

// halted returns why the queue starts nothing, whatever its limits, or None.
func (q *Queue[K]) halted() waits.Reason {
	switch {
	case q.shutDown || q.scheduler.stopping:
		return waits.Shutdown
	case !q.configured || q.updates > 0 || q.predecessorWaitEnd != clock.Never:
		return waits.Startup
	default:
		return waits.None
	}
}

// Len returns the number of keys that are due.
func (q *Queue[K]) Len() int {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	if q.config.FIFO {
		return q.slots.Len(slots.Reconciles)
	}
	return q.slots.Len(slots.Reconciles) + q.counts.waiting[waits.OwnReconcile]
}
