package autolimit

import "math"

// beyondChance is how many standard errors make a difference real. It is high because every round
// takes another look, and so gives chance another try.
const beyondChance = 3.25

// tally sums what was seen under one limit. Times are in seconds. The counts are floats so that
// old evidence can be given less weight.
type tally struct {
	successes, failures float64
	// These sum the times of the reconciles that ended, those of objects that are broken or not ready apart.
	successTime, failureTime, brokenTime float64
	// successSquares sums the squares of the successes' times.
	successSquares float64
	// elapsed is the time that passed. In it, workers were busy for busyTime in all, of which
	// allowedTime was within the limit; the rest is work that started under a higher one.
	elapsed, busyTime, allowedTime float64
}

func (t *tally) count(r Reconcile) {
	if took := r.seconds(); r.Failed {
		t.failures++
		t.failureTime += took
	} else {
		t.successes++
		t.successTime += took
		t.successSquares += took * took
	}
}

// add takes in another tally, with a weight.
func (t *tally) add(other tally, weight float64) {
	t.successes += weight * other.successes
	t.failures += weight * other.failures
	t.successTime += weight * other.successTime
	t.failureTime += weight * other.failureTime
	t.brokenTime += weight * other.brokenTime
	t.successSquares += weight * other.successSquares
	t.elapsed += weight * other.elapsed
	t.busyTime += weight * other.busyTime
	t.allowedTime += weight * other.allowedTime
}

func (t *tally) total() float64 { return t.successes + t.failures }

func (t *tally) mostlyFails() bool { return t.failures > t.successes }

func (t *tally) wastesMostTime() bool { return t.failureTime > t.successTime }

// someSuccesses stays above zero, so that ratios and logarithms are finite.
func (t *tally) someSuccesses() float64 { return max(t.successes, 0.5) }

// usualTime is how long a reconcile takes: a success, or a failure if those are slow and take a
// good part of the workers' time.
func (t *tally) usualTime() float64 {
	usual := t.successTime / t.someSuccesses()
	if t.failureTime > t.successTime/4 {
		return max(usual, t.failureTime/t.failures)
	}
	return usual
}

// workers is how many were in use, on average.
func (t *tally) workers() float64 { return t.allowedTime / t.elapsed }

// logRate is the logarithm of the successes a second.
func (t *tally) logRate() float64 {
	return math.Log(t.workers() * t.someSuccesses() / (t.successTime + t.failureTime))
}

func (t *tally) logSuccessShare() float64 { return math.Log(t.someSuccesses() / t.total()) }

// endedShare is how much of the workers' time went into reconciles that have ended. It is well
// under 1 while some hang, and logRate is then too high.
func (t *tally) endedShare() float64 {
	return min((t.successTime+t.failureTime+t.brokenTime)/t.busyTime, 1)
}

// spread is the variance that one success adds to logRate: from uneven times, and from the luck of
// how many failures fall between two successes.
func (t *tally) spread() float64 {
	if t.successes == 0 {
		return 1
	}
	wasted := t.failureTime / (t.successTime + t.failureTime)
	spread := max(t.successSquares*t.successes/square(t.successTime)-1, 0) * square(1-wasted)
	if t.failures > 0 {
		spread += square(wasted) * t.total() / t.failures
	}
	return spread
}

// failsMoreThan reports whether t has a greater share of failures than chance would explain.
func (t *tally) failsMoreThan(other *tally) bool {
	if t.failures == 0 || other.total() == 0 {
		return false
	}
	// Anscombe's transform gives a share the same variance whether it is small or large.
	angle := func(t *tally) float64 { return 2 * math.Asin(math.Sqrt((t.failures+0.375)/(t.total()+0.75))) }
	return angle(t)-angle(other) > beyondChance*math.Sqrt(1/t.total()+1/other.total())
}

func square(x float64) float64 { return x * x }
