package autolimit

const (
	// minRoundSize is the fewest reconciles in a round.
	minRoundSize = 4
	// minRoundTime is the shortest round, in seconds. A shorter one would measure the Go scheduler.
	minRoundTime = 0.01
)

// round is about one reconcile for each worker.
type round struct {
	tally

	// fresh counts the reconciles that started under the present limit, and waiting those that
	// ended while a key was due.
	fresh, waiting int
	// peak is the most that ran at once.
	peak int
	// stillWaiting is true if a key was due at the end of the last one.
	stillWaiting bool
}

// pass counts the time since the reconcile before this one ended.
func (o *round) pass(elapsed float64, r Reconcile, limit int) {
	busy := min(elapsed, r.seconds())
	o.elapsed += elapsed
	o.busyTime += busy * float64(r.Running)
	o.allowedTime += busy * float64(min(r.Running, limit))
}

func (o *round) count(r Reconcile, fresh bool) {
	o.tally.count(r)
	if fresh {
		o.fresh++
	}
	o.stillWaiting = r.Waiting
	if r.Waiting {
		o.waiting++
	}
	o.peak = max(o.peak, r.Running)
}

// over reports whether the round has enough reconciles and has lasted as long as one of them.
// Without the latter, quick failures would end it before any success had the time to.
func (o *round) over(limit int, usualTime float64) bool {
	if o.fresh < minRoundSize || o.elapsed < max(minRoundTime, 0.9*usualTime, 0.9*o.failureTime/max(o.failures, 1)) {
		return false
	}
	// Hung reconciles may leave a lower limit one free worker. That is not put up with for a whole round.
	return o.fresh >= o.peak || o.peak > limit && o.elapsed >= 3*max(usualTime, o.usualTime())
}

func (o *round) hasBacklog() bool { return o.stillWaiting && 2*float64(o.waiting) > o.total() }

// waitsFor reports whether keys waited for this limit, and not for a budget or a rate.
func (o *round) waitsFor(limit int) bool {
	return o.hasBacklog() && o.peak >= limit && o.workers() >= 0.8*float64(limit)
}

// mayBeOverloaded reports whether enough ran and failed for concurrency to be the cause. An
// overloaded controller may have no backlog, because its keys are all in backoff.
func (o *round) mayBeOverloaded() bool { return o.peak >= minRoundSize && 10*o.failures > o.total() }
