package simservice

import (
	"math/rand/v2"
	"time"
)

// Scenario is a service, and the controllers that call it once in each reconcile.
type Scenario struct {
	Name  string
	Model Model
	Times Times
	// Capacities has the service's capacity in each phase of a run.
	Capacities []int
	// Uneven times give a limit longer to settle.
	Uneven bool
	// BrokenShare is the share of the objects that always fail, after BrokenTime and without a call.
	BrokenShare float64
	BrokenTime  time.Duration
	// Controllers is how many share the service. Zero means one.
	Controllers int
	// Max is the highest limit that a controller may have.
	Max int
}

// Objects is how many objects each controller has. Each asks for its next reconcile at once.
const Objects = 1000

// A phase has a time to settle and then a time that is measured, both in unloaded reconcile times.
const (
	settleEven   = 250
	settleUneven = 600
	measured     = 750
)

// Result is what was measured in one phase, over all controllers.
type Result struct {
	// Successes and Failures are reconciles a second.
	Successes, Failures float64
	// Limit is the mean, over time, of the sum of the limits.
	Limit float64
}

// Run is one play of a scenario. It is not safe for concurrent use.
type Run struct {
	Scenario

	service       Service
	broken        []bool
	now           time.Duration
	settle, phase time.Duration
	results       []Result
}

// Start begins a run at time zero.
func (s Scenario) Start(seed uint64) *Run {
	s.Controllers = max(s.Controllers, 1)
	settle, unit := time.Duration(settleEven), s.meanTime()
	if s.Uneven {
		settle = settleUneven
	}
	r := &Run{
		Scenario: s, broken: make([]bool, Objects), results: make([]Result, len(s.Capacities)),
		settle: settle * unit, phase: (settle + measured) * unit,
	}
	random := rand.New(rand.NewPCG(seed, 1))
	for _, object := range random.Perm(Objects)[:int(s.BrokenShare*Objects)] {
		r.broken[object] = true
	}
	r.service = s.Model(
		func() time.Duration { return s.Times(random) },
		func() int { return s.Capacities[min(int(r.now/r.phase), len(s.Capacities)-1)] })
	return r
}

func (s Scenario) meanTime() time.Duration {
	const draws = 10000
	random := rand.New(rand.NewPCG(0, 0))
	var sum time.Duration
	for range draws {
		sum += s.Times(random)
	}
	return sum / draws
}

// Length is when the run ends.
func (r *Run) Length() time.Duration { return r.phase * time.Duration(len(r.results)) }

// Results has one entry for each phase.
func (r *Run) Results() []Result { return r.results }

// IsBroken reports whether an object always fails.
func (r *Run) IsBroken(object int) bool { return r.broken[object] }

// Reconcile returns how a reconcile that starts now will go, and counts it at the time of its end.
func (r *Run) Reconcile(now time.Duration, object int) (took time.Duration, ok bool) {
	r.now = now
	took = r.BrokenTime
	if !r.broken[object] {
		took, ok = r.service(now)
	}
	if end := now + took; end < r.Length() && end%r.phase >= r.settle {
		if result, each := &r.results[end/r.phase], 1/(r.phase-r.settle).Seconds(); ok {
			result.Successes += each
		} else {
			result.Failures += each
		}
	}
	return took, ok
}

// CountLimit records that a controller had a limit between two times.
func (r *Run) CountLimit(limit int, from, to time.Duration) {
	for i := range r.results {
		begin := r.phase * time.Duration(i)
		overlap := max(min(to, begin+r.phase)-max(from, begin+r.settle), 0)
		r.results[i].Limit += float64(limit) * float64(overlap) / float64(r.phase-r.settle)
	}
}
