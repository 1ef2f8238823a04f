package limiter

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/sluice/sluice/internal/limiter/waits"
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

func TestLoadCountsEveryTenant(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := withTenants(newRig(t, Limits{Paused: true}, takes(0)))
		for i := range 3000 {
			r.Add(fmt.Sprint(i, "/key"))
		}
		g.Expect(r.Load().Waiting[waits.Paused]).To(Equal(3000))
	})
}
