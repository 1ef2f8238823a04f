package limiter

import (
	"fmt"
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
	// polls are among the reconciles.
	reconciles, polls, calls recent.Window
}

// RestartRecent begins the counts of recent work again, so that those under new limits are not
// mixed with older ones.
func (q *Queue[K]) RestartRecent() {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	q.gauges.restart(q.scheduler.elapsed())
}

func (g *gauges) restart(now time.Duration) {
	g.reconciles.Restart(now)
	g.polls.Restart(now)
	g.calls.Restart(now)
}

// countReconcile is for one that ends now. A quiet retry is neither a success nor a failure.
func (q *Queue[K]) countReconcile(e *entry[K]) {
	s, w := q.scheduler, e.worker
	if w.result.Failed && e.retry() != nil && e.retry().Quiet {
		return
	}
	q.gauges.reconciles.Add(s.elapsed(), s.now.Sub(e.startedAt), w.failed())
	if w.isPoll {
		q.gauges.polls.Add(s.elapsed(), s.now.Sub(e.startedAt), w.failed())
	}
}

// readGauges fills in what the load says of recent work, and of the reconciles that run.
func (q *Queue[K]) readGauges(load *Load) {
	s := q.scheduler
	load.RecentReconciles, load.RecentCalls = q.gauges.reconciles.Totals(s.elapsed()), q.gauges.calls.Totals(s.elapsed())
	load.RecentPolls, load.HungAfter = q.gauges.polls.Totals(s.elapsed()), q.gauges.reconciles.HungAfter()
	for w := range q.workers.busy.All() {
		age := s.now.Sub(w.entry.startedAt)
		if load.LongestRunning.Key == "" {
			load.LongestRunning = KeyAge{fmt.Sprint(w.entry.key), age}
		}
		if age < load.HungAfter {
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
			longest, since = e, at
		}
	}
	return longest, since
}
