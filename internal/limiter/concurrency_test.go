package limiter

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

func TestARaisedLimitReachesADrainUnderWayAndNoOtherQueue(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(1), takes(200*ms))
		other := newRigOn(t, r.scheduler, concurrency(1), takes(200*ms))
		r.addMany("key", 1000)
		other.addMany("key", 1000)
		pass(20*second - ms)
		g.Expect(r.running.peak()).To(Equal(1))

		r.set(concurrency(8))
		pass(0)
		g.Expect(r.Load().Running).To(Equal(8))
		pass(23 * second)
		g.Expect(r.running.peak()).To(Equal(8))
		g.Expect(r.order()).To(HaveLen(1000))
		g.Expect(other.running.peak()).To(Equal(1))
	})
}

func TestWithoutALimitEverythingRunsAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{}, takes(second))
		r.addMany("key", 1000)
		pass(0)
		g.Expect(r.running.peak()).To(Equal(1000))
	})
}

func TestAfterAShrinkNothingStartsUntilTheCountIsUnderTheLimit(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(5), func(_ *rig, key string) ending {
			time.Sleep(time.Duration(len(key)) * second)
			return ending{}
		})
		for length := range 5 {
			r.Add(strings.Repeat("a", length+1))
		}
		r.Add("waiting")
		pass(0)
		r.set(concurrency(2))
		pass(time.Minute)
		g.Expect(r.timesOf("waiting")).To(Equal(seconds(4)))
	})
}

func TestResumingStartsQueuedKeysWithNoFurtherEvent(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{Paused: true}, takes(second))
		r.addMany("key", 5)
		pass(time.Hour)
		g.Expect(r.Load().Waiting[waits.Paused]).To(Equal(5))
		r.set(Limits{})
		pass(0)
		g.Expect(r.timesOf("key")).To(Equal(seconds(3600, 3600, 3600, 3600, 3600)))
	})
}

func TestNothingStartsBeforeTheFirstLimits(t *testing.T) {
	bubble(t, func(_ *testing.T, g *WithT) {
		s := NewScheduler()
		q := NewQueue(s, Config[string]{RateLimiter: stockRateLimiter(), Observer: unobserved{}})
		q.Add("key")
		got := make(chan string, 1)
		go func() { key, _ := q.Get(); got <- key }()
		pass(time.Hour)
		g.Expect(got).To(BeEmpty())
		g.Expect(q.Load().Waiting[waits.Startup]).To(Equal(1))
		s.Apply(map[Tunable]Limits{q: {}})
		g.Expect(<-got).To(Equal("key"))
	})
}

func TestAKeyAddedWhileItRunsRunsOnceMoreAfterwards(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{}, takes(second))
		for range 5 {
			r.Add("key")
			pass(100 * ms)
		}
		g.Expect(r.Load().Waiting[waits.OwnReconcile]).To(Equal(1))
		pass(time.Minute)
		g.Expect(r.timesOf("key")).To(Equal(seconds(0, 1)))
	})
}

func TestANewObjectGoesAheadOfARestartsBacklog(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{Capacity: slots.Capacity{MaxReconciles: 1}, FairPriorities: true}, takes(second))
		for i := range 5000 {
			r.addLow(fmt.Sprint("old", i))
		}
		pass(30*second + ms)
		r.Add("new")
		pass(second)
		g.Expect(r.timesOf("new")).To(Equal(seconds(31)))
	})
}

func TestALowerPriorityIsPassedOverNineTimesOnlyUnderAPolicy(t *testing.T) {
	for fair, positions := range map[bool][]int{true: {9, 19}, false: {30, 31}} {
		bubble(t, func(t *testing.T, g *WithT) {
			r := newRig(t, Limits{Paused: true}, takes(second))
			r.addLow("low0")
			r.addLow("low1")
			r.addMany("high", 30)
			r.set(Limits{Capacity: slots.Capacity{MaxReconciles: 1}, FairPriorities: fair})
			pass(time.Minute)
			g.Expect([]int{slices.Index(r.order(), "low0"), slices.Index(r.order(), "low1")}).To(Equal(positions))
		})
	}
}

func TestWorkersFollowDemandAndNothingIsKeptAfterwards(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(10000), takes(second))
		pass(time.Hour)
		g.Expect(r.workers.peak()).To(Equal(1))

		r.addMany("key", 300)
		pass(0)
		g.Expect(r.running.peak()).To(Equal(300))
		g.Expect(r.workers.peak()).To(BeNumerically("<=", 600))
		pass(2 * time.Minute)
		g.Expect(r.workers.now).To(Equal(1))
		expectEmpty(g, r.Queue)
	})
}

func TestAWorkerThatExitsIsReplacedAndItsKeyRetried(t *testing.T) {
	bubble(t, func(_ *testing.T, g *WithT) {
		s := NewScheduler()
		added := make(chan *WorkerBatch[string], 1)
		q := NewQueue(s, Config[string]{
			RateLimiter: stockRateLimiter(), Observer: unobserved{}, Workers: 1,
			Grow: func(batch *WorkerBatch[string]) { added <- batch },
		})
		defer q.ShutDown()
		s.Apply(map[Tunable]Limits{q: concurrency(1)})
		q.Add("key")
		key, _ := q.Get()
		began := time.Now()
		q.Finish(key, Result{Failed: true, Aborted: true})
		q.Done(key)

		retried, _, _ := (<-added).GetWithPriority()
		g.Expect(retried).To(Equal("key"))
		g.Expect(time.Since(began)).To(Equal(5 * ms))
	})
}

// This one runs on the real scheduler and clock, so that the race detector sees real interleavings.
func TestShutDownReleasesEveryWorker(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	g := NewWithT(t)
	for round := range 1000 {
		s := NewScheduler()
		var workers, others sync.WaitGroup
		var queues []*Queue[string]
		for i := range 3 {
			q := NewQueue(s, Config[string]{RateLimiter: stockRateLimiter(), Observer: unobserved{}})
			queues = append(queues, q)
			s.Apply(map[Tunable]Limits{q: {Paused: i == round%4, Budgets: []slots.Budget{{ID: "all", Capacity: slots.Capacity{MaxReconciles: 20}}}}})
			for range 8 {
				workers.Go(func() {
					for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
						q.AddAfter(key, time.Duration(round%2+1)*100*time.Microsecond)
						q.Done(key)
					}
				})
			}
			for key := range 10 {
				q.Add(fmt.Sprint(key))
			}
		}
		for _, q := range queues {
			others.Go(q.ShutDownWithDrain)
			others.Go(func() { q.Add("late") })
		}
		others.Wait()
		workers.Wait()
		s.lock()
		left := len(s.queues) + s.slots.Budgets()
		s.unlock()
		g.Expect(left).To(BeZero())
	}
}
