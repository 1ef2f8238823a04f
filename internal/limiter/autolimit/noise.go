package autolimit

import "math"

// noise is how much the rate varies by chance, as the variance that one success adds to logRate.
type noise struct {
	// within comes from the times inside a round. between comes from the change from one round to
	// the next, which is greater when calls wait in one queue or slow down in waves.
	within, between float64
	// last is the round before, or empty after the limit has moved.
	last tally
}

func (n *noise) learn(round *tally) {
	if round.successes >= 2 {
		// It is quick to rise and slow to fall: a few rounds may miss the rare slow reconcile.
		weight := min(round.successes/300, 0.03)
		if round.spread() > n.within {
			weight = min(round.successes/100, 0.5)
		}
		n.within += weight * (round.spread() - n.within)
	}
	if n.last.successes > 0 && round.successes > 0 {
		seen := square(round.logRate()-n.last.logRate()) / (1/round.successes + 1/n.last.successes)
		// The bound keeps one real change of the service from passing for noise.
		n.between += (min(seen, 6*n.level()+0.01) - n.between) / 16
	}
	n.last = *round
}

func (n *noise) level() float64 { return max(n.within, n.between) }

// errorOf is the standard error of the difference between the logRate of two tallies.
func (n *noise) errorOf(a, b *tally) float64 {
	variance := func(t *tally) float64 { return max(n.level(), t.spread()) / t.someSuccesses() }
	return math.Sqrt(variance(a) + variance(b))
}

// errorAfter is the same for two tallies that will each have a number of successes.
func (n *noise) errorAfter(successes int) float64 {
	return math.Sqrt(2 * n.level() / float64(successes))
}
