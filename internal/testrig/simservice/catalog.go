package simservice

import (
	"math"
	"time"
)

const (
	ms    = time.Millisecond
	usual = 500 * ms
)

// thrashing gets slower beyond its capacity, so much that it serves less.
var thrashing = Slowing(func(load float64) float64 { return min(max(1, load*load), 15) })

// Standard has the kinds of service that autoConcurrency is built for.
var Standard = []Scenario{
	{Name: "no limit", Model: Unlimited, Times: Even(usual), Capacities: []int{0}, Max: 128},
	{Name: "queues beyond 12", Model: Queueing, Times: Even(usual), Capacities: []int{12}, Max: 128},
	{Name: "collapses into timeouts", Model: WithTimeout(10*usual, thrashing), Times: Even(usual), Capacities: []int{12}, Max: 128},
	{Name: "finishes calls that timed out", Model: WithTimeout(20*usual, Queueing), Times: Even(usual), Capacities: []int{4}, Max: 128},
	{Name: "refuses beyond 12", Model: Refusing(10 * ms), Times: Even(usual), Capacities: []int{12}, Max: 128},
	{Name: "bound by a rate", Model: RateBound(usual, 30), Times: Even(usual), Capacities: []int{10}, Max: 128},
	{Name: "20 ms to 2 s, queues", Model: Queueing, Times: LogUniform(20*ms, 2000*ms), Uneven: true, Capacities: []int{12}, Max: 128},
	{Name: "20 ms to 2 s, no limit", Model: Unlimited, Times: LogUniform(20*ms, 2000*ms), Uneven: true, Capacities: []int{0}, Max: 128},
	{Name: "moves from 12 to 40 and back", Model: Queueing, Times: Even(usual), Capacities: []int{12, 40, 12}, Max: 128},
	{Name: "a fifth always fails", Model: Queueing, Times: Even(usual), Capacities: []int{12}, BrokenShare: 0.2, BrokenTime: usual, Max: 128},
	{Name: "two controllers", Model: Queueing, Times: Even(usual), Capacities: []int{12}, Controllers: 2, Max: 128},
}

// Variations change the sizes, the times and the shape of the service. The constants of autolimit
// were chosen on these and on Standard.
var Variations = []Scenario{
	{Name: "exact times, no limit", Model: Unlimited, Times: Exact(usual), Capacities: []int{0}, Max: 64},
	{Name: "exact times, moves", Model: Queueing, Times: Exact(usual), Capacities: []int{12, 40, 12}, Max: 64},
	{Name: "exact times, refuses and moves", Model: Refusing(ms), Times: Exact(100 * ms), Capacities: []int{12, 40, 12}, Max: 64},
	{Name: "exact times, two controllers", Model: Queueing, Times: Exact(usual), Capacities: []int{12}, Controllers: 2, Max: 64},
	{Name: "queues beyond 3", Model: Queueing, Times: Even(30 * time.Second), Capacities: []int{3}, Max: 32},
	{Name: "queues beyond 90", Model: Queueing, Times: Even(20 * ms), Capacities: []int{90}, Max: 500},
	{Name: "slows gradually", Model: Slowing(func(load float64) float64 { return 1 + 0.6*load + 0.3*load*load }), Times: Even(usual), Capacities: []int{12}, Max: 128},
	{Name: "soft knee", Model: Slowing(func(load float64) float64 { return math.Hypot(1, load) }), Times: Even(usual), Capacities: []int{12}, Max: 128},
	{Name: "hangs beyond 12", Model: WithTimeout(10*usual, Refusing(time.Hour)), Times: Even(usual), Capacities: []int{12}, Max: 64},
	{Name: "uniform times, moves", Model: Queueing, Times: Uniform(20*ms, 2000*ms), Uneven: true, Capacities: []int{12, 40, 12}, Max: 64},
	{Name: "uneven times, refuses", Model: Refusing(5 * ms), Times: LogUniform(20*ms, 2000*ms), Uneven: true, Capacities: []int{12}, Max: 64},
	{Name: "a fifth fails at once", Model: Queueing, Times: Even(usual), Capacities: []int{12}, BrokenShare: 0.2, BrokenTime: ms, Max: 64},
	{Name: "a third fails slowly", Model: Queueing, Times: Even(usual), Capacities: []int{8}, BrokenShare: 0.33, BrokenTime: 4 * usual, Max: 64},
	{Name: "most fail, no limit", Model: Unlimited, Times: Even(usual), Uneven: true, Capacities: []int{0}, BrokenShare: 0.7, BrokenTime: usual, Max: 64},
	{Name: "a tenth fails slowly", Model: Refusing(20 * ms), Times: Even(usual), Capacities: []int{18}, BrokenShare: 0.1, BrokenTime: 2 * usual, Max: 64},
	{Name: "shrinks from 50 to 6", Model: WithTimeout(6*usual, Queueing), Times: Even(usual), Capacities: []int{50, 6}, Max: 100},
	{Name: "a rate with timeouts", Model: WithTimeout(4*usual, RateBound(usual, 1)), Times: Even(usual), Capacities: []int{15}, Max: 128},
	{Name: "a quarter fails, with timeouts", Model: WithTimeout(8*usual, Queueing), Times: Even(usual), Capacities: []int{10}, BrokenShare: 0.25, BrokenTime: 3 * usual, Max: 96},
	{Name: "two controllers, timeouts", Model: WithTimeout(10*usual, thrashing), Times: Even(usual), Capacities: []int{20}, Controllers: 2, Max: 64},
	{Name: "two controllers, refused", Model: Refusing(10 * ms), Times: Even(usual), Capacities: []int{12}, Controllers: 2, Max: 64},
}

// Unseen had no part in choosing the constants of autolimit. If a change is tuned on one of them,
// move it to Variations and write another.
var Unseen = []Scenario{
	{Name: "one at a time", Model: Queueing, Times: Even(200 * ms), Capacities: []int{1}, Max: 16},
	{Name: "queues beyond 27", Model: Queueing, Times: Uniform(700*ms, 1300*ms), Capacities: []int{27}, Max: 200},
	{Name: "shrinks from 30 to 9", Model: WithTimeout(12*usual, thrashing), Times: Even(usual), Capacities: []int{30, 9}, Max: 60},
	{Name: "thrashes and grows", Model: WithTimeout(30*usual, thrashing), Times: Even(usual), Capacities: []int{7, 30}, Max: 80},
	{Name: "refuses slowly", Model: Refusing(usual), Times: Even(usual), Capacities: []int{20}, Max: 64},
	{Name: "a rate that triples", Model: RateBound(time.Second, 10), Times: Even(time.Second), Capacities: []int{8, 24}, Max: 64},
	{Name: "a slow rate with timeouts", Model: WithTimeout(15*time.Second, RateBound(time.Second, 10)), Times: Even(time.Second), Capacities: []int{5}, Max: 100},
	{Name: "one in ten is slow", Model: Queueing, Times: Mixed(Even(50*ms), Even(time.Second), 0.1), Uneven: true, Capacities: []int{16}, Max: 64},
	{Name: "a sixth fails, and it hangs", Model: WithTimeout(6*usual, Refusing(time.Hour)), Times: Even(usual), Capacities: []int{14}, BrokenShare: 0.17, BrokenTime: usual, Max: 48},
	{Name: "three controllers", Model: Queueing, Times: Even(usual), Capacities: []int{24}, Controllers: 3, Max: 64},
	{Name: "two controllers, uneven", Model: Queueing, Times: Uniform(20*ms, 2000*ms), Uneven: true, Capacities: []int{12}, Controllers: 2, Max: 64},
	{Name: "two controllers, a rate", Model: RateBound(time.Second, 20), Times: Uniform(200*ms, 800*ms), Capacities: []int{20}, Controllers: 2, Max: 40},
}
