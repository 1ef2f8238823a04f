package limiter

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/collections"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// fewUserCalls is more than an operation on one key usually makes.
const fewUserCalls = 4

// Scheduler is what the queues of one manager share. Its mutex guards them all, so a start takes
// from every budget or from none.
type Scheduler struct {
	epoch time.Time

	mu sync.Mutex
	// now is read once each time the lock is taken.
	now    clock.Instant
	random *rand.Rand
	slots  slots.Allocator
	// queues are by Config.Name. They include those that have shut down and still have async calls.
	queues      map[string][]Tunable
	lastQueueID int64
	// wakeUps has each queue that has something to do at a later time.
	wakeUps collections.Heap[clock.Instant, Tunable]
	alarm   alarm
	// userCalls are calls of the user's code, which unlock makes once it has let go of the lock.
	// They start out in the array, so that the usual few cost no allocation.
	userCalls    []func()
	fewUserCalls [fewUserCalls]func()

	stopping bool
	// calls counts the async calls that run, and idle is closed when the last of them ends after Stop.
	calls int
	idle  chan struct{}
}

// Tunable is a Queue of any key type.
type Tunable interface {
	queueID() int64
	configure(limits Limits)
	start(granted *slots.Item)
	wakeUp()
	cancelCalls()
}

// NewScheduler returns a scheduler without queues.
func NewScheduler() *Scheduler {
	s := &Scheduler{epoch: time.Now(), queues: map[string][]Tunable{}, idle: make(chan struct{})}
	s.Seed(rand.Uint64())
	return s
}

// Seed makes jitter repeatable, for a simulation.
func (s *Scheduler) Seed(seed uint64) {
	s.lock()
	defer s.unlock()
	s.random = rand.New(rand.NewPCG(seed, 0))
}

func (s *Scheduler) lock() {
	// Reading the clock first keeps it out of the time for which others wait.
	now := clock.Start.Add(time.Since(s.epoch))
	s.mu.Lock()
	s.now = max(s.now, now)
	s.slots.Now = s.now
}

func (s *Scheduler) unlock() {
	s.dispatch()
	s.setAlarm()
	calls := append(make([]func(), 0, fewUserCalls), s.userCalls...)
	clear(s.userCalls)
	s.userCalls = s.fewUserCalls[:0]
	s.mu.Unlock()
	for _, call := range calls {
		call()
	}
}

func (s *Scheduler) afterUnlock(call func()) {
	s.userCalls = append(s.userCalls, call)
}

// dispatch starts every key that now fits.
func (s *Scheduler) dispatch() {
	for !s.stopping {
		queue, granted, more := s.slots.Step()
		if !more {
			return
		}
		if granted != nil {
			queue.Owner.(Tunable).start(granted)
		}
	}
}

func (s *Scheduler) elapsed() time.Duration {
	return s.now.Sub(clock.Start)
}

func (s *Scheduler) timeOf(i clock.Instant) time.Time {
	return s.epoch.Add(i.Sub(clock.Start))
}

// Apply puts new limits in force, for all the given queues and their waiting keys at one instant.
// A queue starts nothing before its first limits.
func (s *Scheduler) Apply(limits map[Tunable]Limits) {
	// In a fixed order, so that the same change always has the same effect.
	queues := slices.SortedFunc(maps.Keys(limits), func(a, b Tunable) int { return cmp.Compare(a.queueID(), b.queueID()) })
	s.lock()
	defer s.unlock()
	for _, queue := range queues {
		queue.configure(limits[queue])
	}
}

// Stop ends all starts for good, waits until the running async calls have ended or the context is
// done, and then cancels those that are left.
func (s *Scheduler) Stop(ctx context.Context) {
	s.lock()
	if !s.stopping {
		s.stopping = true
		s.signalIdle()
	}
	s.unlock()

	select {
	case <-s.idle:
	case <-ctx.Done():
	}

	s.lock()
	defer s.unlock()
	for _, sameName := range s.queues {
		for _, queue := range sameName {
			queue.cancelCalls()
		}
	}
}

// Idle is closed once the scheduler has stopped and its last async call has ended.
func (s *Scheduler) Idle() <-chan struct{} {
	return s.idle
}

func (s *Scheduler) signalIdle() {
	if s.stopping && s.calls == 0 {
		close(s.idle)
	}
}
