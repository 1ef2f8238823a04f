// Package recent counts the work that ended in about the last 30 seconds.
//
// It has no lock, timer or clock. The caller passes the time, as a duration since any epoch that it
// likes, and that time never goes back.
package recent

import "time"

const (
	// usualSpan is how far back the counts reach, unless the work is slow.
	usualSpan = 30 * time.Second
	// spanInMeans stretches the span for slow work. Otherwise reconciles of two minutes would
	// mostly show as none at all.
	spanInMeans = 5
	bucketWidth = 5 * time.Second
	// bucketCount covers the usual span, and the bucket that is still filling.
	bucketCount = int(usualSpan/bucketWidth) + 1
)

// Totals is the work that ended in a span of time.
type Totals struct {
	Succeeded, Failed int
	// TimedOut is among Failed, and Requeued among Succeeded.
	TimedOut, Requeued int
	// RequeueSeconds is the sum of the delays that were asked for. It would overflow a Duration.
	RequeueSeconds float64
	// Time is the sum of the work's durations.
	Time time.Duration
	// Span is how far back the counts reach.
	Span time.Duration
}

// Count returns how much work ended, well or not.
func (t Totals) Count() int {
	return t.Succeeded + t.Failed
}

// Mean returns the work's mean duration, or zero if there was none.
func (t Totals) Mean() time.Duration {
	if t.Count() == 0 {
		return 0
	}
	return t.Time / time.Duration(t.Count())
}

func (t *Totals) add(b *bucket) {
	t.Succeeded += int(b.succeeded)
	t.Failed += int(b.failed)
	t.TimedOut += int(b.timedOut)
	t.Requeued += int(b.requeued)
	t.RequeueSeconds += b.requeueSeconds
	t.Time += b.time
}

// bucket holds the work that ended within bucketWidth of its start.
type bucket struct {
	start              time.Duration
	succeeded, failed  uint32
	timedOut, requeued uint32
	requeueSeconds     float64
	time               time.Duration
}

// Window counts recent work. The zero value counts from the epoch.
type Window struct {
	// buckets has the newest first. Only work opens one, so a lull pushes nothing out.
	buckets [bucketCount]bucket
	// counted is how many of the buckets were opened after the last restart.
	counted int
	// since is the time from which those hold all the work that ended.
	since time.Duration
}

// Add counts work that has just ended.
func (w *Window) Add(now, took time.Duration, failed bool) {
	w.AddTime(now, took)
	if failed {
		w.buckets[0].failed++
	} else {
		w.buckets[0].succeeded++
	}
}

// MarkTimedOut says that the work which was just added ran past its timeout.
func (w *Window) MarkTimedOut() {
	w.buckets[0].timedOut++
}

// MarkRequeued says that the work which was just added asked to run again after a delay.
func (w *Window) MarkRequeued(delay time.Duration) {
	w.buckets[0].requeued++
	w.buckets[0].requeueSeconds += delay.Seconds()
}

// AddTime adds to the time alone, for work whose time and end are learned apart.
func (w *Window) AddTime(now, took time.Duration) {
	if w.counted == 0 || now-w.buckets[0].start >= bucketWidth {
		w.open(now)
	}
	w.buckets[0].time += took
}

func (w *Window) open(now time.Duration) {
	if w.counted == bucketCount {
		w.since = w.buckets[bucketCount-1].start + bucketWidth
	} else {
		w.counted++
	}
	copy(w.buckets[1:], w.buckets[:])
	w.buckets[0] = bucket{start: now}
}

// Restart begins the counts again, so that those under a new limit are not mixed with older ones.
func (w *Window) Restart(now time.Duration) {
	w.counted = 0
	w.since = now
}

// Totals returns the recent work. Its span is shorter than usual soon after a restart.
func (w *Window) Totals(now time.Duration) Totals {
	var totals Totals
	from := max(now-w.HungAfter(), w.since)
	for i := range w.counted {
		b := &w.buckets[i]
		if b.start+bucketWidth <= from {
			break
		}
		totals.add(b)
		from = min(from, b.start)
	}
	totals.Span = now - from
	return totals
}

// SteadyTotals is Totals less a single burst: the successes of the busiest bucket count as those of
// the second busiest.
func (w *Window) SteadyTotals(now time.Duration) Totals {
	totals := w.Totals(now)
	var most, second uint32
	for _, b := range w.buckets[:w.counted] {
		if b.start >= now-totals.Span {
			second = max(second, min(most, b.succeeded))
			most = max(most, b.succeeded)
		}
	}
	totals.Succeeded -= int(most - second)
	return totals
}

// HungAfter returns the age at which running work counts as hung, which is also how far back Totals
// looks. It goes by the last work that ended, however long ago, and a restart does not change it.
func (w *Window) HungAfter() time.Duration {
	var last Totals
	for i := range w.buckets {
		last.add(&w.buckets[i])
	}
	return max(usualSpan, spanInMeans*last.Mean())
}
