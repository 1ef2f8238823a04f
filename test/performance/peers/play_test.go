package peers

import (
	"cmp"
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/testrig/simservice"
)

// contender is a way to choose the limit of a controller.
type contender struct {
	name string
	// hasOneStart is true if it cannot start from a limit of the caller's choice.
	hasOneStart bool
	// setUp gets limits with a fixed limit of most.
	setUp func(c *controller, start, most int)
}

var contenders = []contender{
	{name: "auto, 1 in the code", hasOneStart: true, setUp: func(c *controller, _, most int) {
		c.limits.MaxReconciles = 1
		c.limits.Auto = limiter.Auto{Min: 1, Max: most}
	}},
	{name: "auto, max in the code", hasOneStart: true, setUp: func(c *controller, _, most int) {
		c.limits.Auto = limiter.Auto{Min: 1, Max: most}
	}},
	{name: "fixed 1", hasOneStart: true, setUp: func(c *controller, _, _ int) { c.limits.MaxReconciles = 1 }},
	{name: "fixed max", hasOneStart: true, setUp: func(*controller, int, int) {}},
	{name: "adaptive", hasOneStart: true, setUp: func(c *controller, _, _ int) { c.limits.AdaptiveFloor = 1 }},
	{name: "failsafe-go", setUp: func(c *controller, start, most int) {
		c.permits = adaptivelimiter.NewBuilder[struct{}]().WithLimits(1, uint(most), uint(start)).Build()
	}},
}

// controller is the real queue, with workers that call a simulated service.
type controller struct {
	queue  *limiter.Queue[int]
	limits limiter.Limits
	// permits, unless it is nil, is waited for inside each reconcile.
	permits adaptivelimiter.AdaptiveLimiter[struct{}]
}

func (c *controller) limit() int {
	if c.permits != nil {
		return c.permits.Limit()
	}
	load := c.queue.Load()
	return cmp.Or(load.AdaptiveReconciles, load.AutoLimit, c.limits.MaxReconciles)
}

// world is a run that goroutines share.
type world struct {
	mu    sync.Mutex
	run   *simservice.Run
	began time.Time
}

func play(t *testing.T, run *simservice.Run, contender contender, start int) []simservice.Result {
	synctest.Test(t, func(t *testing.T) {
		w := &world{run: run, began: time.Now()}
		ctx, stop := context.WithCancel(t.Context())
		var workers sync.WaitGroup
		controllers := make([]controller, run.Controllers)
		for i := range controllers {
			c, scheduler := &controllers[i], limiter.NewScheduler()
			c.limits.MaxReconciles = run.Max
			contender.setUp(c, start, run.Max)
			c.queue = limiter.NewQueue(scheduler, limiter.Config[int]{
				RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[int](simservice.BaseDelay, simservice.MaxDelay),
				Workers:     run.Max, Observer: unobserved{},
			})
			scheduler.Apply(map[limiter.Tunable]limiter.Limits{c.queue: c.limits})
			for object := range simservice.Objects {
				c.queue.Add(object)
			}
			for range run.Max {
				workers.Go(func() { w.work(ctx, c) })
			}
		}
		w.sampleLimits(controllers)
		stop()
		for i := range controllers {
			controllers[i].queue.ShutDown()
		}
		workers.Wait()
	})
	return run.Results()
}

func (w *world) sampleLimits(controllers []controller) {
	interval := w.run.Length() / 3001
	for now := time.Duration(0); now < w.run.Length(); now += interval {
		for i := range controllers {
			limit := controllers[i].limit()
			w.mu.Lock()
			w.run.CountLimit(limit, now, now+interval)
			w.mu.Unlock()
		}
		time.Sleep(interval)
	}
}

func (w *world) work(ctx context.Context, c *controller) {
	for {
		object, shutdown := c.queue.Get()
		if shutdown {
			return
		}
		if w.reconcile(ctx, c, object) {
			c.queue.Forget(object)
			c.queue.Add(object)
		} else {
			result := limiter.Result{Failed: true}
			// This is the best case for adaptive, which in real use does not hear of timeouts.
			result.Failure.Throttled = !w.run.IsBroken(object)
			c.queue.Finish(object, result)
			c.queue.AddRateLimited(object)
		}
		c.queue.Done(object)
	}
}

func (w *world) reconcile(ctx context.Context, c *controller, object int) (ok bool) {
	if c.permits != nil {
		permit, err := c.permits.AcquirePermit(ctx)
		if err != nil {
			return false
		}
		defer func() {
			if ok {
				permit.Record()
			} else {
				permit.Drop()
			}
		}()
	}
	w.mu.Lock()
	took, ok := w.run.Reconcile(time.Since(w.began), object)
	w.mu.Unlock()
	time.Sleep(took)
	return ok
}

type unobserved struct{}

func (unobserved) Queued()                   {}
func (unobserved) Delayed()                  {}
func (unobserved) Started(time.Duration)     {}
func (unobserved) Finished(time.Duration)    {}
func (unobserved) CallStarted(time.Duration) {}
func (unobserved) CallEnded(limiter.Outcome) {}
