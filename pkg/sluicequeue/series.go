package sluicequeue

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"time"
	"unsafe"

	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/internal/limiter"
)

// gaugeInterval is how often client-go updates the gauges of unfinished work.
const gaugeInterval = 500 * time.Millisecond

var errUnknownClientGo = errors.New("Sluice cannot find the metrics in this version of client-go's queue; upgrade Sluice") //nolint:staticcheck // A name.

// series feeds the workqueue_* series that client-go's queue would have, and sluice_wait_seconds.
type series struct {
	// These are nil where client-go would have none.
	depth                  workqueue.GaugeMetric
	adds, retries          workqueue.CounterMetric
	latency, workDuration  workqueue.HistogramMetric
	unfinished, longestRun workqueue.SettableGaugeMetric

	// waits is nil until the workers start.
	waits atomic.Pointer[workqueue.HistogramMetric]
}

// newSeries takes the metrics out of a queue that client-go makes for the purpose. There is no other
// way to reach the provider that the host has passed to workqueue.SetProvider.
func newSeries(name string, provider workqueue.MetricsProvider) (*series, error) {
	basic := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[bool]{Name: name, MetricsProvider: provider})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[bool]{Name: name, MetricsProvider: provider, Queue: basic})
	delaying.ShutDown()

	s := &series{}
	var ofBasic, ofDelaying any
	if !readField(basic, "metrics", &ofBasic) || !readField(delaying, "metrics", &ofDelaying) {
		return nil, errUnknownClientGo
	}
	if reflect.TypeOf(ofBasic).Size() == 0 {
		// The queue has no name, or the host has no provider.
		return s, nil
	}
	found := readField(ofBasic, "depth", &s.depth) &&
		readField(ofBasic, "adds", &s.adds) &&
		readField(ofBasic, "latency", &s.latency) &&
		readField(ofBasic, "workDuration", &s.workDuration) &&
		readField(ofBasic, "unfinishedWorkSeconds", &s.unfinished) &&
		readField(ofBasic, "longestRunningProcessor", &s.longestRun) &&
		readField(ofDelaying, "retries", &s.retries)
	if !found {
		return nil, errUnknownClientGo
	}
	return s, nil
}

// readField reads an unexported field through a pointer to its struct. It returns false unless there
// is one of that name and type.
func readField[F any](pointer any, name string, to *F) (ok bool) {
	owner := reflect.ValueOf(pointer)
	if owner.Kind() != reflect.Pointer || owner.Elem().Kind() != reflect.Struct {
		return false
	}
	field := owner.Elem().FieldByName(name)
	if !field.IsValid() {
		return false
	}
	*to, ok = reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem().Interface().(F)
	return ok
}

// follow keeps the gauges of unfinished work up to date until stop is called.
func (s *series) follow(running func() (count int, sum, longest time.Duration)) (stop context.CancelFunc) {
	if s.unfinished == nil {
		return func() {}
	}
	ctx, stop := context.WithCancel(context.Background())
	ticks := time.Tick(gaugeInterval)
	go func() {
		for {
			select {
			case <-ticks:
				_, sum, longest := running()
				s.unfinished.Set(sum.Seconds())
				s.longestRun.Set(longest.Seconds())
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

func (s *series) observeWaitsIn(waits workqueue.HistogramMetric) { s.waits.Store(&waits) }

func (s *series) retried() {
	if s.retries != nil {
		s.retries.Inc()
	}
}

func (s *series) unqueued() {
	if s.depth != nil {
		s.depth.Dec()
	}
}

// The methods below implement limiter.Observer.

func (s *series) Queued() {
	if s.depth != nil {
		s.adds.Inc()
		s.depth.Inc()
	}
}

func (s *series) Started(waited time.Duration) {
	if s.latency != nil {
		s.latency.Observe(waited.Seconds())
	}
	if waits := s.waits.Load(); waits != nil {
		(*waits).Observe(waited.Seconds())
	}
}

func (s *series) Finished(worked time.Duration) {
	if s.workDuration != nil {
		s.workDuration.Observe(worked.Seconds())
	}
}

// Delayed does nothing, because client-go also counts a delay of zero.
func (*series) Delayed()                  {}
func (*series) CallStarted(time.Duration) {}
func (*series) CallEnded(limiter.Outcome) {}
