package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/testrig/simcloud"
)

const (
	tourBuckets = 300
	burstEdits  = 20
	quietPeriod = time.Second
)

const policyFormat = `apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata: {name: %s}
spec: {target: {group: storage.example.com, kind: %s}, %s}
`

// step is one edit of the policy.
type step struct {
	title             string
	reconciles, async int
	// read is how long the cloud takes over a read, and work the class whose limit is on show.
	read time.Duration
	work simcloud.Work
}

var steps = []step{
	{"A policy raises the limit, with no restart", 8, 5, slowRead, simcloud.Sync},
	{"Higher", 32, 5, slowRead, simcloud.Sync},
	{"Lower: what runs may finish, and nothing is cancelled", 4, 5, slowRead, simcloud.Sync},
	{"Reads turn quick, so the cap on async calls binds. Raise that", 4, 40, 0, simcloud.Async},
	{"Lower it", 4, 10, 0, simcloud.Async},
	{"Raise it to finish", 4, 60, 0, simcloud.Async},
}

// tour plays the demo, and returns the readings of the two scenes that the picture shows.
func (s *stage) tour(ctx context.Context) (resizing, tuning []sample, err error) {
	if err := s.inspect(ctx); err != nil {
		return nil, nil, err
	}
	resizing, err = s.record(ctx, s.resize)
	if err != nil {
		return nil, nil, err
	}
	for _, scene := range []func(context.Context) error{s.showStatus, s.refuseTypo, s.debounce} {
		if err := scene(ctx); err != nil {
			return nil, nil, err
		}
	}
	tuning, err = s.record(ctx, s.findCapacity)
	return resizing, tuning, err
}

// apply sets the policy's settings, and returns once they are in force.
func (s *stage) apply(ctx context.Context, settings string) error {
	if err := s.kubectl(ctx, fmt.Sprintf(policyFormat, "buckets", "Bucket", settings), settings, "apply", "-f", "-"); err != nil {
		return err
	}
	_, err := s.stack.Kubectl(ctx, "", "wait", "cpolicy/buckets", "--for=condition=Enforced", "--timeout="+patience.String())
	return err
}

func (s *stage) resize(ctx context.Context, _ *recording) error {
	s.out.heading(fmt.Sprintf("%d buckets arrive. With no policy the code's value holds: one reconcile at a time", tourBuckets))
	if err := errors.Join(s.createBuckets(ctx, tourBuckets), sleep(ctx, time.Second)); err != nil {
		return err
	}
	for _, step := range steps {
		if err := s.play(ctx, step); err != nil {
			return err
		}
	}
	var behind, total int
	err := s.waitFor(ctx, "the last bucket", func() bool {
		behind, total = s.behind()
		return behind == 0
	})
	if err != nil {
		return err
	}
	s.out.say("The cloud made %d buckets in %d calls.", total, s.cloud.Stats(simcloud.Async).Started)
	return sleep(ctx, time.Second)
}

func (s *stage) play(ctx context.Context, step step) error {
	s.out.heading(step.title)
	s.cloud.SetLatency(simcloud.Sync, step.read)
	if err := s.apply(ctx, fmt.Sprintf("maxConcurrentReconciles: %d, maxInFlightAsync: %d", step.reconciles, step.async)); err != nil {
		return err
	}
	// Work that was let in under the last limit arrives meanwhile. A peak counts only arrivals.
	if err := sleep(ctx, time.Second); err != nil {
		return err
	}
	s.cloud.ResetPeaks()
	if err := sleep(ctx, 3*time.Second); err != nil {
		return err
	}
	name, limit := "reconciles", step.reconciles
	if step.work == simcloud.Async {
		name = "async calls"
		limit = step.async
	}
	if s.cloud.Stats(step.work).Peak < limit {
		if err := s.fill(ctx, step.work, limit); err != nil {
			return err
		}
	}
	s.out.say("The cloud saw a peak of %d %s under a limit of %d.", s.cloud.Stats(step.work).Peak, name, limit)
	return nil
}

// fill reaches a limit on a machine that is too busy to reach it in a step's time, or has used up the buckets.
func (s *stage) fill(ctx context.Context, work simcloud.Work, limit int) error {
	s.out.say("This machine is slow, so the cloud holds its answers while %d more buckets arrive.", limit)
	s.cloud.Hold(work)
	defer s.cloud.Release(work)
	if err := s.createBuckets(ctx, limit); err != nil {
		return err
	}
	return s.waitFor(ctx, fmt.Sprintf("%d calls at once", limit), func() bool { return s.cloud.Stats(work).Peak >= limit })
}

func (s *stage) showStatus(ctx context.Context) error {
	s.out.heading("Every policy says whether it is in force")
	return s.kubectl(ctx, "", "", "get", "cpolicy")
}

func (s *stage) refuseTypo(ctx context.Context) error {
	s.out.heading("The webhook refuses a typo")
	// A webhook that does not answer in time lets a policy in, which can happen on a busy machine.
	for range 5 {
		if s.kubectl(ctx, fmt.Sprintf(policyFormat, "typo", "buckets", "paused: true"), "kind: buckets", "apply", "--dry-run=server", "-f", "-") != nil {
			return sleep(ctx, time.Second)
		}
	}
	return errors.New("the webhook let a typo in")
}

func (s *stage) debounce(ctx context.Context) error {
	s.out.heading("One burst of edits, without debounce and with it")
	if err := s.burst(ctx, bucketName(0)); err != nil {
		return err
	}
	if err := s.apply(ctx, fmt.Sprintf("debounce: {quietPeriod: %v}", quietPeriod)); err != nil {
		return err
	}
	return s.burst(ctx, bucketName(1))
}

// burst edits one bucket's labels, and counts the reconciles that reach the cloud.
func (s *stage) burst(ctx context.Context, name string) error {
	before := s.cloud.Object(namespace, name).SyncCalls
	reconciles := func() int { return s.cloud.Object(namespace, name).SyncCalls - before }
	for i := range burstEdits {
		patch := fmt.Sprintf(`{"metadata": {"labels": {"edit": "%d"}}}`, i)
		if err := errors.Join(s.patchBucket(ctx, name, patch), sleep(ctx, 40*time.Millisecond)); err != nil {
			return err
		}
	}
	err := s.waitFor(ctx, "a reconcile", func() bool { return reconciles() > 0 })
	if err := errors.Join(err, sleep(ctx, quietPeriod)); err != nil {
		return err
	}
	s.out.say("Edits: %d. Reconciles: %d.", burstEdits, reconciles())
	return nil
}
