package shares

import (
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

// ungrantedGrace is how long what a process holds without a grant counts in full. That may be work
// which began before the budget, or a false claim, and nothing tells them apart. It leaves time
// for the other processes to start within a minute.
const ungrantedGrace = 45 * time.Second

// holdsUngranted reports whether the process says that it holds more than it was ever given.
func (e *entry) holdsUngranted() bool { return e.claim.Held > e.granted }

// discountUngranted counts what is held without a grant only as far as it leaves the other
// processes what they have, and enough for each that has work to run one at a time.
func (p *pool) discountUngranted() {
	oneAtATime := max(fallbackAmount(p.sum.Resource, p.limit), p.unit())
	room := p.limit
	for _, e := range p.entries {
		switch {
		case e.holdsUngranted():
			room -= e.granted
		case e.wanted > 0 && e.readsStatus:
			room -= max(e.counted, oneAtATime)
		default:
			room -= e.counted
		}
	}
	for _, e := range p.entries {
		if e.holdsUngranted() {
			excess := min(e.counted-e.granted, max(room, 0))
			e.counted = e.granted + excess
			e.ungranted = true
			room -= excess
		}
	}
}

// fallbackAmount is the amount of a sum that lets a process run one at a time.
func fallbackAmount(resource v1alpha1.BudgetResource, limit int64) int64 {
	if resource == v1alpha1.ResourceRate {
		return min(limit, OnePerSecond)
	}
	return 1
}
