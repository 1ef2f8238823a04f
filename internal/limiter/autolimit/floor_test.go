package autolimit_test

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/limiter/autolimit"
	"github.com/sluice/sluice/internal/testrig/simservice"
)

func newControllerWithCode(code, most int) *controller {
	tuner := autolimit.New(autolimit.Bounds{Least: 1, Most: most, Code: code}, code)
	return &controller{Tuner: tuner, lowest: code, highest: code}
}

func successes(results []simservice.Result) (sum float64) {
	for _, result := range results {
		sum += result.Successes
	}
	return sum
}

func playWithCode(scenario simservice.Scenario, code int) float64 {
	return successes(scenario.Play(1, func() simservice.Limiter {
		return autolimit.New(autolimit.Bounds{Least: 1, Most: scenario.Max, Code: code}, code)
	}))
}

func TestItGetsNineTenthsOfWhatTheCodesValueGets(t *testing.T) {
	for _, scenario := range slices.Concat(simservice.Standard, simservice.Variations) {
		for _, code := range []int{2, 10, scenario.Max} {
			fixed := successes(scenario.Play(1, func() simservice.Limiter { return simservice.Fixed(code) }))
			if got := playWithCode(scenario, code); got < 0.9*fixed {
				t.Errorf("%s, with %d in the code: %.1f successes a second; that value gives %.1f", scenario.Name, code, got, fixed)
			}
		}
	}
}

func TestItLeavesACodesValueThatOverloadsTheService(t *testing.T) {
	for _, scenario := range simservice.Standard {
		if got, best := playWithCode(scenario, scenario.Max), successes(scenario.Best()); got < 0.7*best {
			t.Errorf("%s: %.1f successes a second; the best fixed limit gives %.1f", scenario.Name, got, best)
		}
	}
}

func TestALowerLimitThatOnlyDoesAsWellIsNotTried(t *testing.T) {
	c := newControllerWithCode(16, 64)
	c.run(1000, load{capacity: 2})
	if c.lowest != 16 {
		t.Errorf("the limit fell to %d, under the code's 16", c.lowest)
	}
}

func TestAnOutageIsSpentAtTheCodesValueAndEndsThere(t *testing.T) {
	c := newControllerWithCode(16, 16)
	c.run(5, load{failing: func(int) (bool, bool) { return true, false }})
	under := 0
	for range 1000 {
		c.run(1, load{failing: func(int) (bool, bool) { return true, true }})
		if c.Limit() < 16 {
			under++
		}
	}
	if under == 0 || under > 50 {
		t.Errorf("%d rounds of 1000 were under the code's value; want a few probes", under)
	}
	c.run(4, load{})
	c.lowest = c.Limit()
	c.run(100, load{})
	if c.lowest != 16 {
		t.Errorf("after the outage, the limit fell to %d", c.lowest)
	}
}
