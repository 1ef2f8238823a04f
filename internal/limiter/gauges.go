package limiter

import (
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/recent"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// KeyAge names a key, and says how long it has waited or run. It is zero if there is no such key.
type KeyAge struct {
	Key string
	Age time.Duration
}

// gauges count the work that has ended lately.
type gauges struct {
	reconciles, calls recent.Window
	// These are among the reconciles.
	polls, retries, notReady recent.Window
	// events are those that queued a key.
	events recent.Window
	surge  Surge
}

// Surge is the reconciles that have succeeded since keys began to wait for a worker.
type Surge struct {
	Succeeded        int
	Fastest, Slowest time.Duration
}

func (s *Surge) add(took time.Duration) {
	if s.Succeeded == 0 || took < s.Fastest {
		s.Fastest = took
	}
	s.Slowest = max(s.Slowest, took)
	s.Succeeded++
}

// RestartRecent begins the counts of recent work again, so that those under new limits are not
// mixed with older ones.
func (q *Queue[K]) RestartRecent() {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	q.gauges.restart(q.scheduler.elapsed())
}

func (g *gauges) restart(now time.Duration) {
	for _, window := range []*recent.Window{&g.reconciles, &g.calls, &g.polls, &g.retries, &g.notReady, &g.events} {
		window.Restart(now)
	}
	g.surge = Surge{}
}

// countReconcile is for one that ends now. A quiet retry is neither a success nor a failure.
func (q *Queue[K]) countReconcile(e *entry[K]) {
	s := q.scheduler
	w := e.worker
	if w.result.Failed && e.retry() != nil && e.retry().Quiet {
		return
	}
	took := s.now.Sub(e.startedAt)
	q.countIn(&q.gauges.reconciles, w, took)
	if w.isPoll {
		q.countIn(&q.gauges.polls, w, took)
	}
	if w.failedBefore {
		q.countIn(&q.gauges.retries, w, took)
	}
	if e.staysNotReady() {
		q.countIn(&q.gauges.notReady, w, took)
	}
	switch {
	case !q.slots.WorkWaits():
		q.gauges.surge = Surge{}
	case !w.failed():
		q.gauges.surge.add(took)
	}
}

func (q *Queue[K]) countIn(window *recent.Window, w *worker[K], took time.Duration) {
	window.Add(q.scheduler.elapsed(), took, w.failed())
	if w.result.TimedOut {
		window.MarkTimedOut()
	}
	if w.result.RequeueAfter > 0 && !w.failed() {
		window.MarkRequeued(w.result.RequeueAfter)
	}
}

// countEvent is for one that has yet to be noted. An event for a key that already waits adds no work.
func (q *Queue[K]) countEvent(e *entry[K]) {
	debouncing := e.timing != nil && e.timing.lastEvent != 0
	if e.request <= requestedLater && !debouncing {
		q.gauges.events.Add(q.scheduler.elapsed(), 0, false)
	}
}

// readGauges fills in what the load says of recent work, and of the reconciles that run.
func (q *Queue[K]) readGauges(load *Load) {
	s := q.scheduler
	load.RecentReconciles = q.gauges.reconciles.Totals(s.elapsed())
	load.RecentCalls = q.gauges.calls.Totals(s.elapsed())
	load.RecentPolls = q.gauges.polls.Totals(s.elapsed())
	load.RecentRetries = q.gauges.retries.Totals(s.elapsed())
	load.RecentNotReady = q.gauges.notReady.Totals(s.elapsed())
	load.RecentEvents = q.gauges.events.SteadyTotals(s.elapsed())
	load.Surge = q.gauges.surge
	load.HungAfter = q.gauges.reconciles.HungAfter()
	for w := range q.workers.busy.All() {
		if s.now.Sub(w.entry.startedAt) < load.HungAfter {
			break
		}
		load.Hung++
	}
}

// longestWaiting returns the key of a group that has waited for a resource since before a time, if
// there is one. It looks only at the keys that are next at each priority.
func (q *Queue[K]) longestWaiting(group *slots.Group, r slots.Resource, before clock.Instant) (longest *entry[K], since clock.Instant) {
	since = before
	for item := range group.Firsts(r) {
		e := item.Owner.(*entry[K])
		at := e.dueSince
		if r == slots.Calls {
			at = e.async.parkedAt
		}
		if at < since {
			longest = e
			since = at
		}
	}
	return longest, since
}
