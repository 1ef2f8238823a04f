package sluicequeue

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/sluice/sluice/internal/limiter"
)

// abandonAfter is how long a queue that has shut down keeps its keys while no worker takes one.
const abandonAfter = 10 * time.Second

var (
	errUnnamed  = errors.New("policies cannot match it; give its queue a Name, or pass sluicequeue.WithKind")
	errOwnParts = errors.New("limits act in Sluice's own queue, on the real clock; remove DelayingQueue and Clock from the queue's config")
)

// New is workqueue.NewTypedRateLimitingQueueWithConfig, for a queue that follows policies. A policy's
// target.controller matches the config's Name, or without one the kind in lower case.
//
// Before [Start], it returns client-go's own queue. It does so too for one that cannot be governed,
// such as one whose config has a DelayingQueue. The log and the report then say why.
//
// After ShutDown, Get hands out the keys that are left, as in client-go, and never waits. So a worker
// is told to leave once every key that is left is paused or held back by a limit.
func New[T comparable](
	rateLimiter workqueue.TypedRateLimiter[T], config workqueue.TypedRateLimitingQueueConfig[T], options ...Option,
) workqueue.TypedRateLimitingInterface[T] {
	s, err := settingsOf(options)
	name := cmp.Or(config.Name, strings.ToLower(s.kind.Kind))
	if name == "" {
		name = "(unnamed)"
		err = cmp.Or(err, errUnnamed)
	}
	p := processFor(name)
	if p == nil {
		return workqueue.NewTypedRateLimitingQueueWithConfig(rateLimiter, config)
	}
	if err == nil {
		var q *queue[T]
		q, err = newQueue(p, name, s, rateLimiter, config)
		if err == nil {
			return q
		}
	}
	p.agent.NoteUngoverned(name, err)
	return workqueue.NewTypedRateLimitingQueueWithConfig(rateLimiter, config)
}

// queue gives the scheduler's queue the ways of client-go's.
type queue[T comparable] struct {
	keys        *limiter.Queue[T]
	member      *member[T]
	series      *series
	rateLimiter workqueue.TypedRateLimiter[T]
	// countsFailures is true if AddRateLimited on a running key means that it failed.
	countsFailures bool

	shuttingDown atomic.Bool
	// stopSeries ends the updates of the gauges, and unhook the wait for the agent's stop.
	stopSeries context.CancelFunc
	unhook     func() bool

	// mu guards the fields below. idle is signalled when no key runs after a shutdown.
	mu   sync.Mutex
	idle sync.Cond
	// draining is true while ShutDownWithDrain is to wait.
	draining bool
	abandon  *time.Timer
}

func newQueue[T comparable](
	p *process, name string, s settings, rateLimiter workqueue.TypedRateLimiter[T], config workqueue.TypedRateLimitingQueueConfig[T],
) (*queue[T], error) {
	if _, isReal := config.Clock.(clock.RealClock); config.DelayingQueue != nil || (config.Clock != nil && !isReal) {
		return nil, errOwnParts
	}
	m, err := newMember[T](p, name, s)
	if err != nil {
		return nil, err
	}
	q := &queue[T]{member: m, rateLimiter: rateLimiter, countsFailures: !s.rateLimitedPolling}
	q.idle.L = &q.mu
	q.series, err = newSeries(config.Name, config.MetricsProvider)
	if err != nil {
		return nil, err
	}
	q.keys = limiter.NewQueue(p.agent.Scheduler(), limiter.Config[T]{
		RateLimiter: rateLimiter,
		NamespaceOf: m.namespaceOf,
		FIFO:        true,
		Observer:    q.series,
		Unqueued:    q.series.unqueued,
		Logger:      p.agent.Logger().WithValues("controller", name),
	})
	m.keys = q.keys
	m.series = q.series
	q.stopSeries = q.series.follow(q.keys.Running)
	q.unhook = context.AfterFunc(p.stopped, m.leave)
	return q, nil
}

func (q *queue[T]) Add(key T) {
	if !q.shuttingDown.Load() {
		q.keys.Add(key)
	}
}

func (q *queue[T]) AddAfter(key T, after time.Duration) {
	if !q.shuttingDown.Load() {
		q.series.retried()
		q.keys.AddAfter(key, after)
	}
}

func (q *queue[T]) AddRateLimited(key T) {
	if q.countsFailures {
		// This does nothing for a key that does not run.
		q.keys.Finish(key, limiter.Result{Failed: true})
	}
	if q.shuttingDown.Load() {
		// The key is dropped, but NumRequeues counts it, as in client-go.
		q.rateLimiter.When(key)
		return
	}
	q.series.retried()
	q.keys.AddRateLimited(key)
}

func (q *queue[T]) Get() (key T, shutdown bool) {
	if !q.member.joined.Load() {
		q.member.join()
	}
	return q.keys.Get()
}

func (q *queue[T]) Done(key T) {
	q.keys.Done(key)
	if q.shuttingDown.Load() {
		q.settle()
	}
}

func (q *queue[T]) Forget(key T)          { q.keys.Forget(key) }
func (q *queue[T]) NumRequeues(key T) int { return q.keys.NumRequeues(key) }
func (q *queue[T]) Len() int              { return q.keys.Len() }
func (q *queue[T]) ShuttingDown() bool    { return q.shuttingDown.Load() }

// ShutDown also ends the wait of ShutDownWithDrain.
func (q *queue[T]) ShutDown() { q.shutDown(false) }

// ShutDownWithDrain waits until no key runs.
func (q *queue[T]) ShutDownWithDrain() { q.shutDown(true) }

func (q *queue[T]) shutDown(drain bool) {
	q.shuttingDown.Store(true)
	q.stopSeries()
	q.keys.Drain()
	q.settle()

	q.mu.Lock()
	defer q.mu.Unlock()
	q.draining = drain
	q.idle.Broadcast()
	for q.draining && q.running() {
		q.idle.Wait()
	}
}

func (q *queue[T]) running() bool {
	count, _, _ := q.keys.Running()
	return count > 0
}

// settle lets go of a queue that has shut down, once its workers have done all that they will.
func (q *queue[T]) settle() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.abandon != nil {
		q.abandon.Stop()
	}
	// The length comes first, so that a key which starts between the two is seen.
	empty := q.keys.Len() == 0
	if q.running() {
		return
	}
	q.idle.Broadcast()
	if empty {
		q.release()
		return
	}
	q.abandon = time.AfterFunc(abandonAfter, func() {
		if !q.running() {
			q.release()
		}
	})
}

func (q *queue[T]) release() {
	q.keys.ShutDown()
	q.member.leave()
	q.unhook()
}
