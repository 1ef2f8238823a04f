package diagnosis_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
)

// randomReports draws figures that the schema allows, whether or not they fit together.
type randomReports struct{ *rand.Rand }

func oneOf[T any](r randomReports, choices ...T) T {
	return choices[r.IntN(len(choices))]
}

func (r randomReports) count() int32 {
	return oneOf[int32](r, 0, 0, 1, 4, 16, 16, 300, 10000, math.MaxInt32)
}

func (r randomReports) time() v1alpha1.Milliseconds {
	return oneOf[v1alpha1.Milliseconds](r, 0, 1, 500, 30_000, 30_000, 700_000, 1e12)
}

func (r randomReports) work() v1alpha1.WorkTotals {
	return v1alpha1.WorkTotals{Succeeded: r.count(), Failed: r.count(), TimedOut: r.count(), MeanMilliseconds: r.time(), SpanMilliseconds: r.time()}
}

func (r randomReports) recent() v1alpha1.RecentWork {
	return v1alpha1.RecentWork{
		Reconciles: r.work(), Async: oneOf(r, v1alpha1.WorkTotals{}, r.work()), Polls: r.work(),
		Retries: oneOf(r, v1alpha1.WorkTotals{}, r.work()), NotReady: oneOf(r, v1alpha1.WorkTotals{}, r.work()),
		Requeues:    v1alpha1.RequeueTotals{Count: r.count(), MeanDelayMilliseconds: r.time()},
		Events:      v1alpha1.EventTotals{Count: r.count(), SpanMilliseconds: r.time()},
		APIRequests: v1alpha1.RequestTotals{Count: r.count(), WaitedMilliseconds: r.time(), SpanMilliseconds: r.time(), Adjustable: true},
	}
}

func (r randomReports) limits() v1alpha1.ReportedLimits {
	return v1alpha1.ReportedLimits{Limits: v1alpha1.Limits{
		MaxConcurrentReconciles: ptr.To(oneOf[int32](r, 1, 4, 16, 128, 10000)),
		ReconcileTimeout:        oneOf(r, nil, nil, ptr.To[v1alpha1.Duration]("1s"), ptr.To[v1alpha1.Duration]("24h")),
	}}
}

func (r randomReports) controller() *v1alpha1.ControllerReport {
	reason := oneOf(r, v1alpha1.WaitConcurrency, v1alpha1.WaitConcurrency, v1alpha1.WaitBackoff, v1alpha1.WaitAsyncSlot, v1alpha1.WaitRateLimit)
	return &v1alpha1.ControllerReport{Limits: r.limits(), Ceiling: oneOf[int32](r, 0, 0, 10000), Load: v1alpha1.Load{
		Running: r.count(), Hung: oneOf(r, 0, r.count()), AsyncInFlight: r.count(), Recent: r.recent(),
		Waiting:        []v1alpha1.WaitingKeys{{Reason: reason, Count: r.count()}, {Reason: v1alpha1.WaitScheduled, Count: r.count()}},
		LongestWaiting: v1alpha1.KeyAge{AgeMilliseconds: r.time()},
		LongestRunning: v1alpha1.KeyAge{AgeMilliseconds: r.time()},
		Namespaces:     oneOf(r, nil, []v1alpha1.NamespaceLoad{{Name: "a", Running: r.count(), Waiting: r.count()}, {Name: "b", Waiting: r.count()}}),
		Surge:          oneOf(r, v1alpha1.Surge{}, v1alpha1.Surge{Succeeded: r.count(), FastestMilliseconds: r.time(), SlowestMilliseconds: r.time()}),
		BeforeChange: oneOf(r, nil, &v1alpha1.BeforeChange{
			AgeMilliseconds: r.time(), Limits: r.limits(), Running: r.count(), Hung: oneOf(r, 0, r.count()), Recent: r.recent(),
		}),
	}}
}

func TestAnyReportGetsValidAdviceAndNoCutWithoutEvidence(t *testing.T) {
	g := NewWithT(t)
	var cuts int
	for seed := range uint64(20_000) {
		c := randomReports{rand.New(rand.NewPCG(seed, 0))}.controller()
		evidence := diagnosis.EvidenceOf(&v1alpha1.ConcurrencyReportSpec{}, c)
		advice := diagnosis.Of(evidence).Advise()
		if advice == nil {
			continue
		}
		g.Expect(fmt.Sprint(*advice)).NotTo(Or(ContainSubstring("NaN"), ContainSubstring("Inf")), "seed %d", seed)
		for _, change := range advice.Changes {
			expectValid(g, change)
		}
		if advice.Workers > 0 && advice.Workers < *c.Limits.MaxConcurrentReconciles {
			cuts++
			g.Expect(evidence.Before != nil || evidence.Surge != nil).To(BeTrue(), "seed %d: %v", seed, advice)
		}
	}
	g.Expect(cuts).NotTo(BeZero())
}
