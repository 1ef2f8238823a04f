package autolimit_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/limiter/autolimit"
)

func TestHungReconcilesNeverFillTheLimit(t *testing.T) {
	c := newController(1, 16, 16)
	c.hung = 12
	c.run(500, load{})
	if c.lowest <= c.hung {
		t.Fatalf("the limit fell to %d with %d reconciles hung, so none could ever end again", c.lowest, c.hung)
	}
	c.expect(t, 15, 16)
}

// A slot stays empty for a while if its worker has not yet asked for a key, or if no key is due.
func TestHungReconcilesNeverFillTheLimitWhenSlotsAreRefilledLate(t *testing.T) {
	const most, hung = 16, 12
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		tuner := autolimit.New(autolimit.Bounds{Least: 1, Most: most}, most)
		lowest := most
		var now time.Duration
		var running []autolimit.Reconcile
		for range 5000 {
			if len(running) == 0 || random.IntN(2) == 0 {
				for hung+len(running) < tuner.Limit() {
					running = append(running, autolimit.Reconcile{Start: now, End: now + time.Second + time.Duration(random.Int64N(1e8))})
				}
			}
			slices.SortFunc(running, func(a, b autolimit.Reconcile) int { return cmp.Compare(a.End, b.End) })
			ended := running[0]
			ended.Running = hung + len(running)
			ended.Waiting = true
			now = ended.End
			running = running[1:]
			tuner.Observe(ended)
			lowest = min(lowest, tuner.Limit())
			if lowest <= hung {
				t.Fatalf("seed %d: the limit fell to %d with %d reconciles hung", seed, lowest, hung)
			}
		}
		if lowest == most {
			t.Errorf("seed %d: no lower limit was tried", seed)
		}
	}
}

func TestARiseIsNotUndoneOntoReconcilesThatHungDuringIt(t *testing.T) {
	c := newController(1, 64, 16)
	for c.Limit() == 16 {
		c.run(1, load{})
	}
	c.hung = 20
	c.lowest = c.Limit()
	c.run(2, load{failing: func(int) (bool, bool) { return true, false }})
	if c.Reason() != autolimit.Failures {
		t.Fatalf("the rise was not undone: %s", c.Reason())
	}
	if c.lowest <= c.hung {
		t.Errorf("the limit fell to %d with %d reconciles hung", c.lowest, c.hung)
	}
}
