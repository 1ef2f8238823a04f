package autolimit_test

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/limiter/autolimit"
	"github.com/sluice/sluice/internal/testrig/simservice"
)

// expectNearBest plays each scenario from a limit of 1 and from its maximum. In each phase, on the
// mean over seeds, the tuner must have a share of the best fixed limit's successes with under twice the workers.
func expectNearBest(t *testing.T, scenarios []simservice.Scenario, seeds uint64, share float64) {
	for _, scenario := range scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			best := scenario.Best()
			for _, start := range []int{1, scenario.Max} {
				mean := make([]simservice.Result, len(best))
				for seed := range seeds {
					results := scenario.Play(seed, func() simservice.Limiter { return autolimit.New(autolimit.Bounds{Least: 1, Most: scenario.Max}, start) })
					for phase, result := range results {
						mean[phase].Successes += result.Successes / float64(seeds)
						mean[phase].Limit += result.Limit / float64(seeds)
					}
				}
				for phase, got := range mean {
					if want := best[phase]; got.Successes < share*want.Successes || got.Limit >= 2*want.Limit {
						t.Errorf("from %d, in phase %d: %.1f successes a second at a limit of %.1f; a fixed %.0f gives %.1f",
							start, phase, got.Successes, got.Limit, want.Limit, want.Successes)
					}
				}
			}
		})
	}
}

func TestItFindsTheCapacityOfEachKindOfService(t *testing.T) {
	expectNearBest(t, simservice.Standard, 3, 0.9)
}

func TestItComesCloseOnOtherSizesAndShapes(t *testing.T) {
	expectNearBest(t, simservice.Variations, 2, 0.8)
}

func TestControllersThatShareAServiceEachGetAPart(t *testing.T) {
	shared := simservice.Standard[slices.IndexFunc(simservice.Standard, func(s simservice.Scenario) bool { return s.Controllers == 2 })]
	// One starts with every advantage.
	first, second := &counting{Tuner: autolimit.New(autolimit.Bounds{Least: 1, Most: shared.Max}, shared.Max)}, &counting{Tuner: autolimit.New(autolimit.Bounds{Least: 1, Most: shared.Max}, 1)}
	unused := []*counting{first, second}
	shared.Play(1, func() simservice.Limiter {
		next := unused[0]
		unused = unused[1:]
		return next
	})
	if all := first.ended + second.ended; min(first.ended, second.ended) < all/5 {
		t.Errorf("the controllers had %d and %d reconciles; want a fifth of all for each, at least", first.ended, second.ended)
	}
}

type counting struct {
	*autolimit.Tuner
	ended int
}

func (c *counting) Observe(r autolimit.Reconcile) bool {
	c.ended++
	return c.Tuner.Observe(r)
}
