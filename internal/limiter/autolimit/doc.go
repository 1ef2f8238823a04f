// Package autolimit finds the concurrency that gives the most successful reconciles a
// second, and follows it as it moves. It has no lock, timer or goroutine: the caller reports each
// reconcile that ends, and reads the limit.
//
// # Why trials
//
// Netflix's concurrency-limits and Envoy compare recent latency with the lowest seen, and .NET's
// thread pool looks for a small wave of its own making in the throughput. All three count on many
// short, similar samples. Reconciles are few and slow, and one may take a hundred times as long as
// the next, so a slow one proves nothing. This package therefore runs trials: it measures the limit
// that it holds, tries another, and keeps measuring until the difference is beyond chance or too
// small to matter. A trial takes two rounds when times are even, and dozens when they are not. A
// round is about one reconcile for each worker.
//
//	         ┌───── kept: go on, with a longer step ─────┐
//	         ▼                                           │
//	measure the limit ──▶ try one step up or down ──▶ judge
//	  ▲      ▲                                           │
//	  │      └───── not kept: turn, with half the step ──┤
//	  └── rest ◀─── the least step failed both ways ─────┘
//
// Rests double in length up to a bound, so trials cost little and a service that has grown is still
// found. A rest ends early when the rate at the held limit shifts.
//
// # What is measured
//
// The rate is not counted against the clock, since reconciles often end in bunches. By Little's law
// it is the workers in use, times the successes, over the time that the reconciles took. Steps and
// gains are logarithms of ratios. A gain divided by its step is 1 while the service has room, and 0
// once it only makes calls wait. The higher of two limits wins if that figure is over neededGain.
//
// Two controllers that share a full service each gain 0.5 by taking from the other, and would race
// to their maximums. Neither can tell that from a service that slows down gradually, until the
// other takes its share back. So for a time after the rate has shifted by itself, a step must gain
// neededGainShared. With four or more controllers even that is met; a budget is the tool for them.
//
// # Failures
//
// When most reconciles begin to fail, the limit is halved without waiting for a measurement, or
// quartered if none succeeds. That too is a trial, and is undone if it did not help. A higher limit
// that fails more often must gain more, because each failure puts an object into backoff.
//
// A key that keeps failing while others succeed is taken for a broken object, and its failures are
// left out. Its first failure cannot be told from overload, so a long run of objects that all fail
// for the first time does lower the limit, as far as the code's value.
//
// # The code's value
//
// The search stays at the value in the controller's code or above it. A lower limit that only does as
// well saves little, and it costs much if the failures were the objects' own: healthy keys then wait
// behind broken ones.
//
// Only a probe lifts that floor. It is made when first tries and retries fail alike. The least limit
// must then succeed, and the code's value must fail again. The floor returns as soon as no more gets
// done than at the code's value, and each probe that finds nothing doubles what the next one needs.
//
// # Without a backlog
//
// Nothing is learned while no key waits, so the limit stays where it is, unless reconciles fail.
// It rises only while it is full.
package autolimit
