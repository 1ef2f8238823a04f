package reading

import (
	"math"
	"time"

	"k8s.io/utils/ptr"
)

// Figures are what the metrics show of one controller. A nil pointer is a figure that they lack.
// Rates are for each second, and times are in seconds.
type Figures struct {
	// Workers is how many it has, and Active how many were at work at the last reading.
	Workers, Active *float64
	// Busy is how many were at work on average.
	Busy *float64

	// Ended is the rate of all reconciles, and Errors of those that failed.
	Ended, Errors *float64
	// Retries is the rate of all that was queued for later, by a failure or by choice.
	Retries *float64
	// Arrivals is how fast keys became ready to start.
	Arrivals *float64
	// Mean is the time of a reconcile that ended between the readings.
	Mean *float64

	// Waiting counts the keys that are ready to start, and WaitingBefore those at the first reading.
	Waiting, WaitingBefore *float64
	// MeanWait is how long the keys that started between the readings had waited.
	MeanWait *float64
	// Longest is the age of the oldest running reconcile, and Unfinished the sum of the ages of all.
	Longest, Unfinished *float64

	// SinceStart covers the whole life of the process.
	SinceStart Totals

	// API is nil unless the controller has Sluice. Stock metrics count requests only for the whole process.
	API *APIUse
	// Governed is nil for a controller that has no Sluice.
	Governed *Governed
}

// Totals are the reconciles since a process started.
type Totals struct {
	Ended, Errors, Mean *float64
}

// APIUse is the requests to the Kubernetes API.
type APIUse struct {
	Rate *float64
	// Waiting is how many wait for a limit in the client, on average.
	Waiting *float64
}

// Interval is two readings of one process. With only After, no rate is known.
type Interval struct {
	Before, After *Reading
	// Span is the time between them.
	Span time.Duration
}

// API returns the requests of the whole process.
func (i Interval) API() APIUse {
	before := noValues()
	if i.Before != nil {
		before = i.Before.process
	}
	rates := i.rates(&before, &i.After.process)
	return APIUse{Rate: figure(rates[apiRequests]), Waiting: figure(rates[apiWaitSeconds])}
}

// Figures returns those of one of After's Controllers.
func (i Interval) Figures(controller string) Figures {
	q := i.After.queues[controller]
	after := q.complete()
	before := noValues()
	if i.Before != nil && i.Before.queues[controller] != nil {
		before = i.Before.queues[controller].complete()
	}
	rates := i.rates(&before, &after)
	busy := firstKnown(rates[workSeconds]+rates[unfinishedSeconds], rates[reconcileSeconds])
	// A queue counts its unfinished work only twice a second, so the mean can pass what is possible.
	busy = min(busy, firstKnown(mostWorkers(&before, &after), busy))
	f := Figures{
		Workers:       figure(after[workers]),
		Active:        figure(after[activeWorkers]),
		Busy:          figure(busy),
		Ended:         figure(rates.ended()),
		Errors:        figure(rates[reconcileErrors]),
		Retries:       figure(rates[retries]),
		Arrivals:      figure(rates[adds]),
		Mean:          figure(rates.mean()),
		Waiting:       figure(after[depth]),
		WaitingBefore: figure(before[depth]),
		MeanWait:      figure(rates[waitSeconds] / rates[keysStarted]),
		Longest:       figure(after[longestSeconds]),
		Unfinished:    figure(after[unfinishedSeconds]),
		SinceStart:    Totals{Ended: figure(after.ended()), Errors: figure(after[reconcileErrors]), Mean: figure(after.mean())},
		Governed:      q.governed,
	}
	if known(rates[ownAPIWaitSeconds]) {
		f.API = &APIUse{Rate: figure(rates[ownAPIRequests]), Waiting: figure(rates[ownAPIWaitSeconds])}
	}
	return f
}

// ShortestSpan is the least time that can lie between the readings: what the workers need for the work
// that was done in it. It is zero if the metrics do not tell.
func (i Interval) ShortestSpan() time.Duration {
	var shortest float64
	for name, q := range i.After.queues {
		earlier := i.Before.queues[name]
		if earlier == nil || q.governed != nil {
			continue
		}
		before, after := &earlier.values, &q.values
		worked := after[workSeconds] + after[unfinishedSeconds] - before[workSeconds] - before[unfinishedSeconds]
		seconds := worked / mostWorkers(before, after)
		shortest = max(shortest, ptr.Deref(figure(seconds), 0))
	}
	return time.Duration(shortest * float64(time.Second)).Round(time.Second)
}

// mostWorkers allows for two controllers of one name. They share their series, so more can be active than the series has workers.
func mostWorkers(before, after *values) float64 {
	return max(before[workers], after[workers], before[activeWorkers], after[activeWorkers])
}

// complete fills in the depth of a priority queue, which has no series until a key has come.
func (q *queue) complete() values {
	all := q.values
	if all[adds] == 0 || q.governed != nil {
		all[depth] = firstKnown(all[depth], 0)
	}
	return all
}

// rates returns how much each series has grown in a second.
func (i Interval) rates(before, after *values) values {
	var rates values
	for s := range rates {
		rates[s] = (after[s] - before[s]) / i.Span.Seconds()
	}
	return rates
}

func (v *values) ended() float64 {
	return firstKnown(v[reconciles], v[keysEnded])
}

func (v *values) mean() float64 {
	return firstKnown(v[workSeconds]/v[keysEnded], v[reconcileSeconds]/v[reconciles])
}

// figure returns nil for a value that is absent or comes of a division by zero. The series of a page
// are not read at one instant, so a figure that is nearly zero can come out negative.
func figure(value float64) *float64 {
	if !known(value) || math.IsInf(value, 0) {
		return nil
	}
	value = max(value, 0)
	return &value
}
