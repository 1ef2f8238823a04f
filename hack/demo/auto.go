package main

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/testrig/simcloud"
)

const (
	quickRead = 150 * time.Millisecond
	// steadyReadings is how many readings the limit must stay near the capacity for.
	steadyReadings = 40
	// linger leaves time to see the limit at rest.
	linger = 5 * time.Second
)

// capacities are how many reads the cloud serves at once, one after the other.
var capacities = []int{12, 32, 6}

// findCapacity shows autoConcurrency against a cloud that only gets slower when it is overloaded.
func (s *stage) findCapacity(ctx context.Context, r *recording) error {
	s.out.heading("No number to guess: the cloud has a capacity that nobody is told, and autoConcurrency looks for it")
	s.out.say("Reads beyond it wait their turn, and none fails. The policy also has every bucket polled, to make a backlog.")
	s.cloud.SetLatency(simcloud.Sync, quickRead)
	for i, capacity := range capacities {
		s.cloud.SetWorkers(simcloud.Sync, capacity)
		s.capacity.Store(int64(capacity))
		if i > 0 {
			s.out.heading("The capacity moves, and the policy stays as it is")
		} else if err := s.apply(ctx, "autoConcurrency: {max: 64}, polling: {interval: 100ms}"); err != nil {
			return err
		}
		// On a busy machine the search may not come to rest. The tour then says where it is, and goes on.
		_ = s.waitFor(ctx, "the limit to settle", func() bool { return staysNear(r.last(steadyReadings), capacity) })
		s.out.say("The limit is about %d, and the capacity is %d.", medianLimit(r.last(steadyReadings)), capacity)
		if err := sleep(ctx, linger); err != nil {
			return err
		}
	}
	return nil
}

// staysNear reports whether most readings are near the capacity. The rest may be trials.
func staysNear(readings []sample, capacity int) bool {
	near := 0
	for _, reading := range readings {
		if limit := reading.reconciles.limit; reading.capacity == capacity && 10*limit >= 9*capacity && 2*limit <= 3*capacity {
			near++
		}
	}
	return near >= steadyReadings*3/4
}

func medianLimit(readings []sample) int {
	var limits []int
	for _, reading := range readings {
		limits = append(limits, reading.reconciles.limit)
	}
	slices.Sort(limits)
	return limits[len(limits)/2]
}
