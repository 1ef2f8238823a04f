package limiter

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// These tests show that large queues behave. The benchmarks in test/performance/bench show what they cost.

func TestKeysWithAPriorityEachLeaveInOrderAndDepthListsOnlyTheFirstPriorities(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		const count = 3000
		r := newRig(t, Limits{Paused: true}, takes(0))
		for i := range count {
			priority := i * 7 % count
			r.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, fmt.Sprintf("%04d", count-priority))
		}
		g.Expect(r.Load().Depth).To(And(HaveLen(mostPriorities), HaveEach(1)))
		g.Expect(r.Load().OtherDepth).To(Equal(count - mostPriorities))
		r.set(concurrency(1))
		pass(time.Minute)
		g.Expect(r.order()).To(HaveLen(count))
		g.Expect(slices.IsSorted(r.order())).To(BeTrue())
		g.Expect(r.Load().Depth).To(And(HaveLen(mostPriorities), HaveEach(0)), "a priority stays listed, so that graphs have no gaps")
		expectEmpty(g, r.Queue)
	})
}

func TestLoadCountsEveryTenantAcrossBatches(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := withTenants(newRig(t, Limits{Paused: true}, takes(0)))
		for i := range 3 * batchSize {
			r.Add(fmt.Sprint(i, "/key"))
		}
		g.Expect(r.Load().Waiting[Paused]).To(Equal(3 * batchSize))
	})
}

func TestAWalkLetsOthersHaveTheLockBetweenBatches(t *testing.T) {
	s, visited := NewScheduler(), 0
	seen := make(chan int, 1)
	s.lock()
	go func() {
		s.lock()
		defer s.unlock()
		seen <- visited
	}()
	for range inBatches(s, slices.Values(make([]struct{}, 1e6*batchSize))) {
		if visited++; len(seen) > 0 {
			break
		}
	}
	g := NewWithT(t)
	g.Expect(seen).To(HaveLen(1), "the other goroutine got in before the walk ended")
	s.unlock()
}
