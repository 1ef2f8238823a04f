package limiter

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// ownType hides what a rate limiter is made of.
type ownType struct {
	workqueue.TypedRateLimiter[string]
}

// clientGoDefault backs each key off from 5 ms, and allows 10 retries a second after the first 100.
func clientGoDefault(c *Config[string]) {
	c.RateLimiter = workqueue.DefaultTypedControllerRateLimiter[string]()
}

func hiddenDefault(c *Config[string]) {
	c.RateLimiter = ownType{workqueue.DefaultTypedControllerRateLimiter[string]()}
}

func nestedDefault(c *Config[string]) {
	inner := workqueue.NewTypedWithMaxWaitRateLimiter(workqueue.DefaultTypedControllerRateLimiter[string](), time.Hour)
	c.RateLimiter = workqueue.NewTypedMaxOfRateLimiter(stockRateLimiter(), inner)
}

func failsInACall(r *rig, key string) ending {
	if permit := r.Acquire(key, object(key)); permit != nil {
		permit.End(nil, failed{})
	}
	return ending{}
}

func withRetryRate(limits Limits, perSecond float64) Limits {
	limits.RetryRate = slots.Rate{PerSecond: perSecond, Burst: 1}
	return limits
}

func TestTheCodesOverallRetryRateStaysInForceUnderABackoff(t *testing.T) {
	policies := map[string]Limits{
		"no policy": {},
		"baseDelay": backingOff(second, time.Minute),
		"maxDelay":  backingOff(0, 2*second),
		"jitter":    {Timing: Timing{Backoff: backoff.Bounds{Jitter: 1}}},
	}
	for name, limits := range policies {
		for shape, code := range map[string]func(*Config[string]){"default": clientGoDefault, "nested": nestedDefault} {
			for work, reconcile := range map[string]reconciler{"reconciles": fails, "calls": failsInACall} {
				t.Run(fmt.Sprint(name, " ", shape, " ", work), func(t *testing.T) {
					bubble(t, func(t *testing.T, g *WithT) {
						limits.MaxReconciles = 1
						r := newRig(t, limits, reconcile, code)
						r.addMany("key", 2000)
						pass(20 * second)
						g.Expect(len(r.order()) - 2000).To(BeNumerically("~", 300, 2))
					})
				})
			}
		}
	}
}

func TestARetryRateReplacesTheCodesOverallRateForKeysThatWaitToo(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(1), fails, clientGoDefault)
		r.addMany("key", 2000)
		pass(10 * second)
		before := len(r.order())
		r.set(withRetryRate(concurrency(1), 100))
		pass(30 * second)
		g.Expect(len(r.order()) - before).To(BeNumerically("~", 3000, 2))
	})
}

func TestNoPolicyRunsUpADebtInTheCodesRateLimiter(t *testing.T) {
	// waitAfter returns how long it takes until every key has been retried, once the policy is gone.
	waitAfter := func(t *testing.T, limits Limits, reconcile reconciler, code func(*Config[string])) (wait time.Duration) {
		bubble(t, func(t *testing.T, _ *WithT) {
			var healed atomic.Bool
			limits.MaxReconciles = 1
			r := newRig(t, limits, func(r *rig, key string) ending {
				if healed.Load() {
					return ending{}
				}
				return reconcile(r, key)
			}, code)
			r.addMany("key", 200)
			pass(30 * second)
			r.set(concurrency(1))
			healed.Store(true)
			pass(3 * time.Hour)
			times := r.timesOf("")
			wait = times[len(times)-1] - 30*second
		})
		return wait
	}
	policies := map[string]Limits{
		"baseDelay":           backingOff(second, 2*second),
		"maxDelay":            backingOff(0, second),
		"retryRate":           withRetryRate(Limits{}, 1000),
		"baseDelay,retryRate": withRetryRate(backingOff(second, 2*second), 1000),
	}
	for name, limits := range policies {
		for shape, code := range map[string]func(*Config[string]){"default": clientGoDefault, "hidden": hiddenDefault} {
			for work, reconcile := range map[string]reconciler{"reconciles": fails, "calls": failsInACall} {
				t.Run(fmt.Sprint(name, " ", shape, " ", work), func(t *testing.T) {
					stock := waitAfter(t, Limits{}, reconcile, code)
					NewWithT(t).Expect(waitAfter(t, limits, reconcile, code)).To(BeNumerically("<=", stock+second))
				})
			}
		}
	}
}

// lockProbe stands for the user's code. It counts its calls, and those made under the scheduler's lock.
type lockProbe struct {
	unobserved

	scheduler     *Scheduler
	calls, locked atomic.Int32
}

func (p *lockProbe) check() {
	p.calls.Add(1)
	if p.scheduler.mu.TryLock() {
		p.scheduler.mu.Unlock()
	} else {
		p.locked.Add(1)
	}
}

func (p *lockProbe) When(probedKey) time.Duration { p.check(); return second }
func (p *lockProbe) Forget(probedKey)             { p.check() }
func (p *lockProbe) NumRequeues(probedKey) int    { p.check(); return 0 }

func (p *lockProbe) Queued()  { p.check() }
func (p *lockProbe) Delayed() { p.check() }

// probedKey is a key of the user's own type.
type probedKey struct{ probe *lockProbe }

func (k probedKey) String() string { k.probe.check(); return "key" }

func TestTheUsersCodeIsNeverCalledUnderTheLock(t *testing.T) {
	for name, use := range map[string]func(*Queue[probedKey], probedKey){
		"a failure": func(q *Queue[probedKey], key probedKey) { q.AddRateLimited(key) },
		"a worker that exits": func(q *Queue[probedKey], key probedKey) {
			q.Finish(key, Result{Failed: true, Aborted: true})
			q.Done(key)
		},
		"a call that fails and then succeeds": func(q *Queue[probedKey], key probedKey) {
			q.Acquire(key, object("key")).End(nil, failed{})
			pass(second)
			q.Acquire(key, object("key")).End(nil, nil)
		},
		"the namespaces of keys": func(q *Queue[probedKey], _ probedKey) { q.Namespaces(1) },
		"the names of keys": func(q *Queue[probedKey], key probedKey) {
			q.Load()
			q.Add(key)
			q.Done(key)
			q.Load()
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(_ *testing.T, g *WithT) {
				probe := &lockProbe{scheduler: NewScheduler()}
				q := NewQueue(probe.scheduler, Config[probedKey]{
					RateLimiter: probe, Classify: classify, Observer: probe, Unqueued: probe.check, NamespaceOf: probedKey.String,
				})
				defer q.ShutDown()
				probe.scheduler.Apply(map[Tunable]Limits{q: {}})
				q.Add(probedKey{probe})
				key, _ := q.Get()
				before := probe.calls.Load()
				use(q, key)
				g.Expect(probe.calls.Load()).To(BeNumerically(">", before))
				g.Expect(probe.locked.Load()).To(BeZero())
			})
		})
	}
}

// stuckLimiter answers only once it is released.
type stuckLimiter struct {
	workqueue.TypedRateLimiter[string]

	entered, release chan struct{}
}

func (l stuckLimiter) When(string) time.Duration {
	close(l.entered)
	<-l.release
	return time.Hour
}

// This one runs on the real clock: under synctest, a goroutine that waits for a mutex stops time.
func TestASlowRateLimiterHoldsUpNoOtherController(t *testing.T) {
	s := NewScheduler()
	stuck := stuckLimiter{stockRateLimiter(), make(chan struct{}), make(chan struct{})}
	slow := NewQueue(s, Config[string]{RateLimiter: stuck, Observer: unobserved{}})
	other := NewQueue(s, Config[string]{RateLimiter: stockRateLimiter(), Observer: unobserved{}})
	s.Apply(map[Tunable]Limits{slow: {}, other: {}})
	defer slow.ShutDown()
	defer close(stuck.release)
	go slow.AddRateLimited("fails")
	<-stuck.entered

	started := make(chan string, 1)
	go func() {
		other.Add("key")
		key, _ := other.Get()
		started <- key
	}()
	NewWithT(t).Eventually(started, 20*second).Should(Receive(Equal("key")))
}

// watchedObject counts how often it is read.
type watchedObject struct {
	object

	reads *atomic.Int32
}

func (o watchedObject) GetGeneration() int64 {
	o.reads.Add(1)
	return 1
}

func TestARestartDoesNotReadAnObjectThatTheOldReconcileMayBeWriting(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		var reads atomic.Int32
		named := func(c *Config[string]) { c.Name = "restarted" }
		old := newRig(t, Limits{}, func(r *rig, key string) ending {
			if _, _, permit := r.Call(context.Background(), key, watchedObject{object(key), &reads}, "call"); permit != nil {
				permit.End(nil, failed{})
				return ending{}
			}
			return takes(time.Minute)(r, key)
		}, named)
		old.Add("key")
		pass(second)
		next := newRigOn(t, old.scheduler, Limits{Paused: true}, takes(0), named)
		reads.Store(0)
		old.ShutDown()
		status, _ := next.Explain("key")
		g.Expect(status.Calls).To(HaveLen(1), "the failure has been taken over")
		g.Expect(reads.Load()).To(BeZero())
	})
}
