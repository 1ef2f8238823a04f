package simservice

import (
	"container/heap"
	"math"
	"time"

	"github.com/sluice/sluice/internal/limiter/autolimit"
)

// Limiter sets one controller's concurrency.
type Limiter interface {
	Limit() int
	Observe(autolimit.Reconcile) (changed bool)
}

// Fixed is a limit that never moves.
type Fixed int

// Limit implements Limiter.
func (f Fixed) Limit() int { return int(f) }

// Observe implements Limiter.
func (Fixed) Observe(autolimit.Reconcile) bool { return false }

// Failed objects are retried as controller-runtime retries them.
const (
	BaseDelay = 5 * time.Millisecond
	MaxDelay  = 1000 * time.Second
)

type controller struct {
	limiter  Limiter
	running  int
	due      []int
	failures [Objects]int
	// limit has been in force since limitSince.
	limit      int
	limitSince time.Duration
}

// event is the end of a reconcile or of a backoff.
type event struct {
	at, start     time.Duration
	controller    *controller
	object        int
	failed, retry bool
}

// Play runs a scenario with a new limiter for each controller. It takes no real time and no goroutine.
func (s Scenario) Play(seed uint64, newLimiter func() Limiter) []Result {
	run := s.Start(seed)
	var pending events
	fill := func(c *controller, now time.Duration) {
		for ; c.running < c.limit && len(c.due) > 0; c.running++ {
			took, ok := run.Reconcile(now, c.due[0])
			heap.Push(&pending, &event{at: now + took, start: now, controller: c, object: c.due[0], failed: !ok})
			c.due = c.due[1:]
		}
	}
	controllers := make([]controller, run.Controllers)
	for i := range controllers {
		c := &controllers[i]
		c.limiter = newLimiter()
		c.limit = c.limiter.Limit()
		for object := range Objects {
			c.due = append(c.due, object)
		}
		fill(c, 0)
	}
	for pending[0].at < run.Length() {
		e := heap.Pop(&pending).(*event)
		c := e.controller
		if !e.retry {
			c.finish(run, e)
		}
		if e.failed {
			delay := min(math.Ldexp(float64(BaseDelay), c.failures[e.object]-1), float64(MaxDelay))
			heap.Push(&pending, &event{at: e.at + time.Duration(delay), controller: c, object: e.object, retry: true})
		} else {
			c.due = append(c.due, e.object)
		}
		fill(c, e.at)
	}
	for i := range controllers {
		run.CountLimit(controllers[i].limit, controllers[i].limitSince, run.Length())
	}
	return run.Results()
}

func (c *controller) finish(run *Run, e *event) {
	if c.limiter.Observe(autolimit.Reconcile{
		Start: e.start, End: e.at, Failed: e.failed, FailedBefore: c.failures[e.object] > 0,
		Running: c.running, Waiting: len(c.due) > 0,
	}) {
		run.CountLimit(c.limit, c.limitSince, e.at)
		c.limit = c.limiter.Limit()
		c.limitSince = e.at
	}
	c.running--
	c.failures[e.object]++
	if !e.failed {
		c.failures[e.object] = 0
	}
}

// events is a heap, the earliest first.
type events []*event

func (h events) Len() int           { return len(h) }
func (h events) Less(i, j int) bool { return h[i].at < h[j].at }
func (h events) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *events) Push(e any)        { *h = append(*h, e.(*event)) }

func (h *events) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
