package limiter

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// batchSize bounds the work done in one hold of the lock, so that event handlers never wait long.
const batchSize = 1024

// Scheduler is what the queues of one manager share. Its mutex guards them all, so a start takes
// from every budget or from none.
type Scheduler struct {
	epoch time.Time

	mu sync.Mutex
	// now is read once each time the lock is taken.
	now   clock.Instant
	slots slots.Allocator
	// queues are by Config.Name. They include those that have shut down and still have async calls.
	queues map[string][]Tunable
	// dispatching is true while some goroutine is in the dispatch loop.
	dispatching bool
	// alarm runs the dispatch loop when a rate or a throttle lets a key start.
	alarm alarm

	stopping bool
	// calls counts the async calls that run, and idle is closed when the last of them ends after Stop.
	calls int
	idle  chan struct{}
}

// Tunable is a Queue of any key type.
type Tunable interface {
	configure(limits Limits) (finish func())
	start(granted *slots.Item)
	cancelCalls()
}

// NewScheduler returns a scheduler without queues.
func NewScheduler() *Scheduler {
	return &Scheduler{epoch: time.Now(), queues: map[string][]Tunable{}, idle: make(chan struct{})}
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
	s.mu.Unlock()
}

// dispatch starts every key that now fits.
func (s *Scheduler) dispatch() {
	if s.stopping {
		s.alarm.stop()
		return
	}
	if s.dispatching {
		// That goroutine is between two batches, and will see what has changed.
		return
	}
	s.dispatching = true
	for steps := 1; !s.stopping; steps++ {
		queue, granted, more := s.slots.Step()
		if !more {
			break
		}
		if granted != nil {
			queue.Owner.(Tunable).start(granted)
		}
		if steps%batchSize == 0 {
			s.letOthersIn()
		}
	}
	s.dispatching = false
	s.alarm.set(s, s.slots.WakeAt())
}

func (s *Scheduler) letOthersIn() {
	s.mu.Unlock()
	runtime.Gosched()
	s.lock()
}

// inBatches yields all the elements, and lets go of the lock between batches.
func inBatches[T any](s *Scheduler, all iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		count := 0
		for element := range all {
			if !yield(element) {
				return
			}
			if count++; count%batchSize == 0 {
				s.letOthersIn()
			}
		}
	}
}

func (s *Scheduler) elapsed() time.Duration {
	return s.now.Sub(clock.Start)
}

func (s *Scheduler) timeOf(i clock.Instant) time.Time {
	return s.epoch.Add(i.Sub(clock.Start))
}

// Apply puts new limits in force, for all the given queues at one instant, and returns once they
// have reached every waiting key. A queue starts nothing before its first limits.
func (s *Scheduler) Apply(limits map[Tunable]Limits) {
	s.lock()
	defer s.unlock()
	var unfinished []func()
	for queue, queueLimits := range limits {
		if finish := queue.configure(queueLimits); finish != nil {
			unfinished = append(unfinished, finish)
		}
	}
	for _, finish := range unfinished {
		s.dispatch()
		finish()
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
		for _, queue := range slices.Clone(sameName) {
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
