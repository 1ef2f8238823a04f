package limiter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

// bubble runs a test on synctest's clock, so that every instant is exact.
func bubble(t *testing.T, test func(t *testing.T, g *WithT)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, NewWithT(t)) })
}

// pass lets time go by, and everything that is due by then happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func seconds(values ...float64) []time.Duration {
	durations := make([]time.Duration, len(values))
	for i, value := range values {
		durations[i] = time.Duration(value*1000+0.5) * ms
	}
	return durations
}

func concurrency(n int) Limits { return Limits{Capacity: slots.Capacity{MaxReconciles: n}} }

func capOf(id string, n int) slots.Cap {
	return slots.Cap{ID: id, Capacity: slots.Capacity{MaxReconciles: n}}
}

type unobserved struct{}

func (unobserved) Queued()                   {}
func (unobserved) Delayed()                  {}
func (unobserved) Started(time.Duration)     {}
func (unobserved) Finished(time.Duration)    {}
func (unobserved) CallStarted(time.Duration) {}
func (unobserved) CallEnded(Outcome)         {}

// failed is an error that says outright what it asks for.
type failed backoff.Failure

func (failed) Error() string { return "failed" }

func classify(err error) backoff.Failure {
	var f failed
	errors.As(err, &f)
	return backoff.Failure(f)
}

func stockRateLimiter() workqueue.TypedRateLimiter[string] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*ms, 1000*second)
}

// object is a key as the subject of an async call.
type object string

func (o object) Identity() (name, uid string) { return string(o), "" }
func (object) GetGeneration() int64           { return 1 }
func (object) GetResourceVersion() string     { return "1" }

// byPrefix makes "a" the tenant of the key "a/1".
func byPrefix(key string) Facts {
	tenant, _, _ := strings.Cut(key, "/")
	return Facts{Tenant: tenant}
}

// gauge measures how much work runs at once.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (m *gauge) add(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now += n
	if n > 0 {
		m.most = max(m.most, m.now)
	}
}

// peak returns the most that ran when anything started, since it was last asked.
func (m *gauge) peak() (most int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	most = m.most
	m.most = 0
	return most
}

// ending is what a reconcile returns.
type ending struct {
	err      error
	after    time.Duration
	priority *int
}

type reconciler func(r *rig, key string) ending

func takes(d time.Duration) reconciler {
	return func(*rig, string) ending { time.Sleep(d); return ending{} }
}

func fails(*rig, string) ending { return ending{err: failed{}} }

type start struct {
	key string
	at  time.Duration
}

// rig drives a queue as a controller does, and records its starts.
type rig struct {
	*Queue[string]

	reconcile      reconciler
	began          time.Time
	running, calls gauge
	workers        gauge
	work           sync.WaitGroup

	mu                sync.Mutex
	starts, callsMade []start
}

func newRig(t *testing.T, limits Limits, reconcile reconciler, edits ...func(*Config[string])) *rig {
	return newRigOn(t, NewScheduler(), limits, reconcile, edits...)
}

func newRigOn(t *testing.T, s *Scheduler, limits Limits, reconcile reconciler, edits ...func(*Config[string])) *rig {
	r := &rig{reconcile: reconcile, began: time.Now()}
	config := Config[string]{
		RateLimiter: stockRateLimiter(), Workers: 1, Classify: classify, Observer: unobserved{},
		Grow: func(batch *WorkerBatch[string]) {
			for range batch.Size {
				r.work.Go(func() { r.serve(batch) })
			}
		},
	}
	for _, edit := range edits {
		edit(&config)
	}
	r.Queue = NewQueue(s, config)
	r.set(limits)
	r.work.Go(func() { r.serve(r.Queue) })
	t.Cleanup(func() {
		r.ShutDown()
		r.work.Wait()
	})
	synctest.Wait()
	return r
}

func (r *rig) set(limits Limits) {
	r.scheduler.Apply(map[Tunable]Limits{r.Queue: limits})
}

// served is a queue, or a batch of its workers.
type served interface {
	workqueue.TypedRateLimitingInterface[string]
	AddWithOpts(options AddOpts, keys ...string)
	GetWithPriority() (key string, priority int, shutdown bool)
}

func (r *rig) serve(queue served) {
	r.workers.add(1)
	defer r.workers.add(-1)
	for {
		key, priority, shutdown := queue.GetWithPriority()
		if shutdown {
			return
		}
		r.record(&r.starts, key)
		r.running.add(1)
		end := r.reconcile(r, key)
		r.running.add(-1)
		if end.err != nil {
			r.Finish(key, Result{Failed: true, Failure: classify(end.err)})
			queue.AddWithOpts(AddOpts{RateLimited: true, Priority: &priority}, key)
		} else {
			r.Finish(key, Result{RequeueAfter: end.after, HasPriority: end.priority != nil})
			queue.Forget(key)
			if end.priority != nil {
				priority = *end.priority
			}
			if end.after > 0 {
				queue.AddWithOpts(AddOpts{After: end.after, Priority: &priority}, key)
			}
		}
		queue.Done(key)
	}
}

func (r *rig) record(log *[]start, key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*log = append(*log, start{key, time.Since(r.began)})
}

// call makes a call for a running key that takes a while and then returns err.
func (r *rig) call(key string, took time.Duration, err error) outcomes.State {
	answer, _, permit := r.Call(context.Background(), key, object(key), "call")
	if permit != nil {
		r.record(&r.callsMade, key)
		r.calls.add(1)
		r.work.Go(func() {
			time.Sleep(took)
			r.calls.add(-1)
			permit.End(nil, err)
		})
	}
	return answer.State
}

func callsFor(took time.Duration) reconciler {
	return func(r *rig, key string) ending { r.call(key, took, nil); return ending{} }
}

func (r *rig) addMany(prefix string, count int) {
	for i := range count {
		r.Add(fmt.Sprint(prefix, i))
	}
}

func (r *rig) addLow(key string) {
	priority := -100
	r.AddWithOpts(AddOpts{Priority: &priority}, key)
}

func (r *rig) logged(log *[]start, prefix string) (keys []string, times []time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range *log {
		if strings.HasPrefix(s.key, prefix) {
			keys = append(keys, s.key)
			times = append(times, s.at)
		}
	}
	return keys, times
}

// timesOf returns when the keys with the prefix started.
func (r *rig) timesOf(prefix string) []time.Duration {
	_, times := r.logged(&r.starts, prefix)
	return times
}

func (r *rig) order() []string {
	keys, _ := r.logged(&r.starts, "")
	return keys
}

func (r *rig) callTimesOf(prefix string) []time.Duration {
	_, times := r.logged(&r.callsMade, prefix)
	return times
}

func (r *rig) callOrder() []string {
	keys, _ := r.logged(&r.callsMade, "")
	return keys
}

// expectEmpty checks that the queue keeps nothing and has no timer.
func expectEmpty(g *WithT, q *Queue[string]) {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	g.ExpectWithOffset(1, q.entries.Len()).To(BeZero())
	g.ExpectWithOffset(1, slices.Collect(q.slots.Groups())).To(HaveLen(1), "only the default tenant stays")
	g.ExpectWithOffset(1, q.timers).To(BeEmpty())
	g.ExpectWithOffset(1, q.histories.Load()).To(BeZero())
	g.ExpectWithOffset(1, q.counts.depths).To(BeZero())
	g.ExpectWithOffset(1, q.scheduler.slots.WakeAt()).To(Equal(clock.Never), "no unused account stays")
	g.ExpectWithOffset(1, q.scheduler.alarm.at).To(BeZero(), "an idle queue has no timer")
}
