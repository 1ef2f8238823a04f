package main

import (
	"context"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/testrig/simcloud"
)

// gauge is one class of work at one instant. A limit of 0 means that there is none.
type gauge struct {
	running, limit int
}

// sample is one reading. The limits come from the example's metrics, all else from the cloud.
type sample struct {
	at                time.Duration
	reconciles, async gauge
	waiting, total    int
	// capacity is how many reads the cloud serves at once, or 0 for any number.
	capacity int
}

var (
	reconcileLimit = regexp.MustCompile(`(?m)^sluice_limit\{.*limit="max_concurrent_reconciles".*\} (\d+)$`)
	asyncLimit     = regexp.MustCompile(`(?m)^sluice_limit\{.*limit="max_in_flight_async".*\} (\d+)$`)
	dueKeys        = regexp.MustCompile(`(?m)^sluice_waiting_keys\{.*reason="Concurrency".*\} (\d+)$`)
)

// meter shows readings on the screen until stop is called, and passes each to record.
func (s *stage) meter(ctx context.Context, record func(sample)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer s.out.hideBars()
		for began := time.Now(); sleep(ctx, pollInterval) == nil; {
			if reading, err := s.read(ctx); err == nil {
				reading.at = time.Since(began)
				s.out.show(reading)
				record(reading)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// record plays a scene under the meter, and returns its readings.
func (s *stage) record(ctx context.Context, scene func(context.Context, *recording) error) ([]sample, error) {
	var r recording
	stop := s.meter(ctx, r.add)
	err := scene(ctx, &r)
	stop()
	return r.samples, err
}

// recording gathers readings while a scene looks at them.
type recording struct {
	mu      sync.Mutex
	samples []sample
}

func (r *recording) add(reading sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samples = append(r.samples, reading)
}

// last returns up to count of the latest readings.
func (r *recording) last(count int) []sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.samples[max(len(r.samples)-count, 0):]
}

func (s *stage) read(ctx context.Context) (sample, error) {
	// The cloud comes first, so that work under a raised limit is never shown beside the old one.
	reads, writes := s.cloud.Stats(simcloud.Sync).InFlight, s.cloud.Stats(simcloud.Async).InFlight
	behind, total := s.behind()
	metrics, err := s.example.Metrics(ctx)
	// A bucket whose poll is due waits too, though it is not behind its spec.
	waiting := max(behind-writes, valueOf(dueKeys, metrics))
	return sample{
		reconciles: gauge{reads, valueOf(reconcileLimit, metrics)},
		async:      gauge{writes, valueOf(asyncLimit, metrics)},
		waiting:    waiting,
		total:      total,
		capacity:   int(s.capacity.Load()),
	}, err
}

func valueOf(series *regexp.Regexp, metrics string) int {
	match := series.FindStringSubmatch(metrics)
	if match == nil {
		return 0
	}
	value, _ := strconv.Atoi(match[1]) // the pattern admits only digits
	return value
}
