// Package simservice models services that slow down, refuse or collapse under load, and
// controllers that call them, on a simulated clock. The tests and the benchmark of autoConcurrency
// share it.
package simservice

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Service decides, when a call arrives, how long it takes and whether it succeeds. Calls must
// arrive in the order of their times.
type Service func(now time.Duration) (took time.Duration, ok bool)

// Times draws how long a call takes when the service is not loaded.
type Times func(*rand.Rand) time.Duration

// Even times are within 10% of their mean.
func Even(mean time.Duration) Times {
	return func(r *rand.Rand) time.Duration { return scale(mean, 0.9+0.2*r.Float64()) }
}

// Exact times are all the same, so that calls which start together end together.
func Exact(each time.Duration) Times {
	return func(*rand.Rand) time.Duration { return each }
}

// Uniform times are spread evenly between two bounds.
func Uniform(least, most time.Duration) Times {
	return func(r *rand.Rand) time.Duration { return least + scale(most-least, r.Float64()) }
}

// LogUniform times are spread evenly over the orders of magnitude between two bounds.
func LogUniform(least, most time.Duration) Times {
	return func(r *rand.Rand) time.Duration {
		return scale(least, math.Pow(float64(most)/float64(least), r.Float64()))
	}
}

// Mixed times are slow for a share of the calls, and quick for the rest.
func Mixed(quick, slow Times, slowShare float64) Times {
	return func(r *rand.Rand) time.Duration {
		if r.Float64() < slowShare {
			return slow(r)
		}
		return quick(r)
	}
}

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// Model makes a service. The capacity, in calls at once, may differ from one call to the next.
type Model func(draw func() time.Duration, capacity func() int) Service

// Unlimited serves any number of calls at once.
func Unlimited(draw func() time.Duration, _ func() int) Service {
	return func(time.Duration) (time.Duration, bool) { return draw(), true }
}

// Queueing makes the calls beyond its capacity wait their turn.
func Queueing(draw func() time.Duration, capacity func() int) Service {
	var busy inFlight
	var start time.Duration // of the last call, which no later one overtakes
	return func(now time.Duration) (time.Duration, bool) {
		start = max(start, now)
		for busy.at(start) >= capacity() {
			start = busy[0]
		}
		end := start + draw()
		busy.add(end)
		return end - now, true
	}
}

// Refusing fails the calls beyond its capacity, after a delay.
func Refusing(delay time.Duration) Model {
	return func(draw func() time.Duration, capacity func() int) Service {
		var busy inFlight
		return func(now time.Duration) (time.Duration, bool) {
			if busy.at(now) >= capacity() {
				return delay, false
			}
			took := draw()
			busy.add(now + took)
			return took, true
		}
	}
}

// Slowing stretches each call by a function of the load: the calls in flight, as a multiple of the capacity.
func Slowing(stretch func(load float64) float64) Model {
	return func(draw func() time.Duration, capacity func() int) Service {
		var busy inFlight
		return func(now time.Duration) (time.Duration, bool) {
			took := scale(draw(), stretch(float64(busy.at(now)+1)/float64(capacity())))
			busy.add(now + took)
			return took, true
		}
	}
}

// RateBound makes calls wait for a token, as client-go does. In each period it hands out as many
// tokens as its capacity.
func RateBound(period time.Duration, burst int) Model {
	return func(draw func() time.Duration, capacity func() int) Service {
		next := time.Duration(math.MinInt64)
		return func(now time.Duration) (time.Duration, bool) {
			gap := period / time.Duration(capacity())
			next = max(next, now-gap*time.Duration(burst)) + gap
			return max(next-now, 0) + draw(), true
		}
	}
}

// WithTimeout has callers give up on a call, which the service still carries out.
func WithTimeout(timeout time.Duration, model Model) Model {
	return func(draw func() time.Duration, capacity func() int) Service {
		service := model(draw, capacity)
		return func(now time.Duration) (time.Duration, bool) {
			took, ok := service(now)
			return min(took, timeout), ok && took <= timeout
		}
	}
}

// inFlight holds the ends of calls, the earliest first.
type inFlight []time.Duration

// at drops the calls that have ended by a time, and counts the rest.
func (f *inFlight) at(now time.Duration) int {
	for len(*f) > 0 && (*f)[0] <= now {
		*f = (*f)[1:]
	}
	return len(*f)
}

func (f *inFlight) add(end time.Duration) {
	i, _ := slices.BinarySearch(*f, end)
	*f = slices.Insert(*f, i, end)
}
