package autolimit

import "math"

// Steps are logarithms of the ratio between two limits.
const (
	minStep = 0.05
	maxStep = math.Ln2
)

// Rests are in rounds.
const (
	firstRest = 8
	lastRest  = 100
)

type direction uint8

const (
	up direction = iota
	down
)

func (d direction) opposite() direction { return 1 - d }

// plan says which trial comes next, and when.
type plan struct {
	next direction
	// steps has the length of the next step each way. settled is true for a way in which the
	// least step has failed since the limit last changed.
	steps   [2]float64
	settled [2]bool
	// onARun is true if the last trial was kept.
	onARun bool
	// rest is what is left of the present rest, and nextRest the length of the one after it.
	rest, nextRest float64
}

func newPlan(next direction, step float64) plan {
	return plan{next: next, steps: [2]float64{step, step}, nextRest: firstRest}
}

func (p *plan) resting() bool { return p.rest > 0 }

// kept goes on the same way. The best limit may have been stepped over, so the way back is half the step.
// The step doubles unless the end seems near, or a step down may have been kept by luck.
func (p *plan) kept(step float64, endIsNear bool) {
	p.steps[p.next] = min(step, maxStep)
	p.steps[p.next.opposite()] = step / 2
	if !endIsNear && (p.next == up || p.onARun) {
		p.steps[p.next] = min(2*step, maxStep)
	}
	p.settled = [2]bool{}
	p.onARun = true
}

// undone turns round, or rests if nothing is left to try either way.
func (p *plan) undone(step float64, wasLeast bool) {
	p.steps[p.next] = step / 2
	p.settled[p.next] = wasLeast
	p.onARun = false
	switch {
	case !p.settled[p.next.opposite()]:
		p.next = p.next.opposite()
	case wasLeast:
		p.next = up
		p.settled = [2]bool{}
		p.rest = p.nextRest
		p.nextRest = min(2*p.nextRest, lastRest)
	}
}
