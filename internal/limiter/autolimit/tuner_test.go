package autolimit_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/limiter/autolimit"
)

// controller runs reconciles in batches that start and end together, each batch taking a second.
type controller struct {
	*autolimit.Tuner

	now time.Duration
	// hung reconciles hold a slot and never end.
	hung int
	// lowest and highest bound every limit so far.
	lowest, highest int
}

func newController(least, most, start int) *controller {
	tuner := autolimit.New(autolimit.Bounds{Least: least, Most: most}, start)
	return &controller{Tuner: tuner, lowest: tuner.Limit(), highest: tuner.Limit()}
}

// load describes the work of a batch.
type load struct {
	// atMost bounds the batch, as a budget or a lack of work would. Zero is no bound.
	atMost int
	idle   bool
	// capacity is how many the service runs without slowing down. Zero is any number.
	capacity int
	// failing says whether the nth of a batch fails, and whether that key has failed before.
	failing func(n int) (failed, before bool)
}

func (c *controller) run(batches int, l load) {
	for range batches {
		size, took := c.Limit()-c.hung, time.Second
		if l.atMost > 0 {
			size = min(size, l.atMost)
		}
		if l.capacity > 0 {
			took = max(took, took*time.Duration(size)/time.Duration(l.capacity))
		}
		for n := range size {
			r := autolimit.Reconcile{Start: c.now, End: c.now + took, Running: c.hung + size - n, Waiting: !l.idle}
			if l.failing != nil {
				r.Failed, r.FailedBefore = l.failing(n)
			}
			c.Observe(r)
			c.lowest = min(c.lowest, c.Limit())
			c.highest = max(c.highest, c.Limit())
		}
		c.now += took
	}
}

func (c *controller) expect(t *testing.T, least, most int) {
	t.Helper()
	if c.Limit() < least || c.Limit() > most {
		t.Fatalf("after %v the limit is %d (%s); want %d to %d", c.now, c.Limit(), c.Reason(), least, most)
	}
}

func TestItRisesOnlyWithABacklog(t *testing.T) {
	c := newController(1, 64, 4)
	c.run(1000, load{idle: true})
	if c.lowest != 4 || c.highest != 4 || c.Reason() != autolimit.Started {
		t.Errorf("with all workers busy and no key waiting, the limit went from %d to %d (%s)", c.lowest, c.highest, c.Reason())
	}
	c.run(20, load{})
	if c.highest != 64 {
		t.Errorf("with a backlog, the limit reached %d; want 64", c.highest)
	}
}

func TestItKeepsWhatItLearnedThroughAnIdleDay(t *testing.T) {
	c := newController(1, 64, 1)
	c.run(300, load{capacity: 12})
	learned := c.Limit()
	for range 1440 {
		c.now += time.Minute
		c.run(1, load{idle: true, atMost: 1})
	}
	c.expect(t, learned, learned)
	c.lowest = learned
	c.run(100, load{capacity: 12})
	if c.lowest < 11 {
		t.Errorf("the limit fell to %d when work came back", c.lowest)
	}
}

func TestItDoesNotRiseWhileKeysWaitForSomethingElse(t *testing.T) {
	c := newController(1, 64, 16)
	c.run(1000, load{atMost: 5})
	if c.highest != 16 {
		t.Errorf("under a budget of 5, the limit rose to %d", c.highest)
	}
	c.expect(t, 5, 7)
	c.run(150, load{})
	if c.highest != 64 {
		t.Errorf("once the budget was gone, the limit reached %d; want 64", c.highest)
	}
}

func TestItFallsQuicklyInAnOutageAndComesBack(t *testing.T) {
	c := newController(2, 64, 64)
	c.run(10, load{})
	c.run(8, load{failing: func(int) (bool, bool) { return true, false }})
	c.expect(t, 2, 2)
	c.highest = 0
	c.run(500, load{failing: func(int) (bool, bool) { return true, true }})
	if c.highest != 2 {
		t.Errorf("while nothing succeeded, the limit rose to %d", c.highest)
	}
	c.run(40, load{})
	if c.highest != 64 {
		t.Errorf("after the outage, the limit reached %d; want 64", c.highest)
	}
}

func TestARiseThatSendsTheBacklogIntoBackoffIsUndone(t *testing.T) {
	c := newController(1, 64, 16)
	for c.Limit() == 16 {
		c.run(1, load{})
	}
	c.expect(t, 32, 32)
	c.run(3, load{idle: true, failing: func(n int) (bool, bool) { return n%3 == 0, false }})
	c.expect(t, 1, 16)
}

func TestAWaveOfKnownBrokenObjectsDoesNotLowerIt(t *testing.T) {
	c := newController(1, 64, 64)
	c.run(100, load{})
	c.lowest = c.Limit()
	before := c.lowest
	c.run(100, load{failing: func(int) (bool, bool) { return true, true }})
	if c.lowest < before*9/10 {
		t.Errorf("the limit fell from %d to %d", before, c.lowest)
	}
}

func TestNewBoundsHoldAtOnce(t *testing.T) {
	c := newController(4, 32, 100)
	c.expect(t, 32, 32)
	c.SetBounds(autolimit.Bounds{Least: 1, Most: 8})
	c.expect(t, 8, 8)
	if c.Reason() != autolimit.Bounded {
		t.Errorf("the reason is %s; want %s", c.Reason(), autolimit.Bounded)
	}
	c.SetBounds(autolimit.Bounds{Least: 20, Most: 40})
	c.expect(t, 20, 20)
	c.run(500, load{capacity: 2})
	if c.lowest != 20 {
		t.Errorf("the limit fell to %d, under its minimum of 20", c.lowest)
	}
	c.SetBounds(autolimit.Bounds{Least: 1, Most: 40})
	c.run(40, load{capacity: 2})
	c.expect(t, 1, 4)
}

func TestNoInputTakesItOutOfBoundsOrStopsItLearning(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		least := 1 + random.IntN(4)
		c := newController(least, 40, random.IntN(50))
		failShare := random.Float64()
		for range 3000 {
			// Times of zero, of nanoseconds and of hours, and counts that have nothing to do with the limit.
			c.now += time.Duration(random.Int64N(1 << random.IntN(42)))
			before := c.Limit()
			changed := c.Observe(autolimit.Reconcile{
				Start: c.now - time.Duration(random.Int64N(1<<random.IntN(42))), End: c.now,
				Failed: random.Float64() < failShare, FailedBefore: random.IntN(2) == 0,
				Running: 1 + random.IntN(60), Waiting: random.IntN(8) > 0,
			})
			c.expect(t, least, 40)
			if changed != (c.Limit() != before) {
				t.Fatalf("seed %d: Observe returned %v for a move from %d to %d", seed, changed, before, c.Limit())
			}
		}
		c.run(2000, load{capacity: 12})
		c.expect(t, 8, 24)
	}
}

func TestObserveAllocatesNothing(t *testing.T) {
	c := newController(1, 64, 1)
	if allocations := testing.AllocsPerRun(1, func() { c.run(100, load{capacity: 12}) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkObserve(b *testing.B) {
	tuner := autolimit.New(autolimit.Bounds{Least: 1, Most: 64}, 8)
	var now time.Duration
	for b.Loop() {
		now += 5 * time.Microsecond
		tuner.Observe(autolimit.Reconcile{Start: now - 40*time.Microsecond, End: now, Running: tuner.Limit(), Waiting: true})
	}
}
