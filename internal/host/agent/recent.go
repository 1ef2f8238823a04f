package agent

import (
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/recent"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// changeLife is how long the figures from before a change are reported. The work is no longer
	// comparable after that.
	changeLife = time.Hour
	// shortestStep is how long limits must last for their figures to be worth keeping. Limits that
	// are set by several commands in a row thus count as one change.
	shortestStep = 5 * time.Second
	// notableFactor is how far a figure must move to be worth a write of its own.
	notableFactor = 1.25
	// mostNamespaces keeps the report small, however many have work.
	mostNamespaces = 5
	// longestDelay keeps a RequeueAfter of centuries within the report's schema.
	longestDelay = 365 * 24 * time.Hour
)

// change is the last change of a controller's limits, and how it was doing before.
type change struct {
	at     time.Time
	before v1alpha1.BeforeChange
}

// noteChange returns the last change, as it is once next is in force. If next changes the limits,
// it restarts the recent counts, so that they show what the new ones do.
func (m *member) noteChange(next *plan) *change {
	queue := m.controller.Queue()
	if queue == nil || sameLimits(m.plan, next) {
		return m.plan.lastChange
	}
	load := queue.Load()
	before := v1alpha1.BeforeChange{
		Limits:        v1alpha1.ReportedLimits{Limits: m.plan.resolution.Limits},
		Running:       int32(load.Running),
		AsyncInFlight: int32(load.Calls),
		Hung:          int32(load.Hung),
		Recent:        m.recentWork(&load),
	}
	queue.RestartRecent()
	m.controller.APIMeter().RestartRecent()

	switch last := m.plan.lastChange; {
	case last != nil && time.Since(last.at) < shortestStep:
		return &change{time.Now(), last.before}
	case load.Hung > 0, load.RecentReconciles.Failed > 0:
	case load.RecentReconciles.Count()+load.RecentCalls.Count() == 0:
		// There is nothing to compare with, as for the first limits after a start.
		return nil
	case load.LongestWaiting == limiter.KeyAge{}:
		// It kept up, so its figures show how much work there was, and not what the limits allowed.
		return nil
	}
	return &change{time.Now(), before}
}

func sameLimits(a, b *plan) bool {
	sameSums := func(a, b policy.BudgetDecision) bool { return equality.Semantic.DeepEqual(a.Budget, b.Budget) }
	return equality.Semantic.DeepEqual(a.resolution.Limits, b.resolution.Limits) &&
		slices.EqualFunc(a.budgets, b.budgets, sameSums) && a.needs.Selector == b.needs.Selector
}

// report returns nil if there has been no change lately.
func (c *change) report() *v1alpha1.BeforeChange {
	if c == nil || time.Since(c.at) > changeLife {
		return nil
	}
	before := c.before
	before.AgeMilliseconds = milliseconds(time.Since(c.at))
	return &before
}

// addFigures adds what has been measured to a report's load.
func (m *member) addFigures(to *v1alpha1.Load, load *limiter.Load) {
	to.Recent = m.recentWork(load)
	to.BeforeChange = m.plan.lastChange.report()
	to.LongestWaiting = keyAge(load.LongestWaiting)
	to.LongestRunning = keyAge(load.LongestRunning)
	to.Namespaces = m.namespaces()
	if load.Hung > 0 {
		to.Hung = int32(load.Hung)
		to.HungAfterMilliseconds = milliseconds(load.HungAfter)
	}
	if load.RecentReconciles.Failed > 0 {
		to.Surge = v1alpha1.Surge{
			Succeeded:           int32(min(load.Surge.Succeeded, math.MaxInt32)),
			FastestMilliseconds: milliseconds(load.Surge.Fastest),
			SlowestMilliseconds: milliseconds(load.Surge.Slowest),
		}
	}
}

func (m *member) namespaces() []v1alpha1.NamespaceLoad {
	queue := m.controller.Queue()
	if queue == nil {
		return nil
	}
	var namespaces []v1alpha1.NamespaceLoad
	for _, load := range queue.Namespaces(mostNamespaces) {
		namespaces = append(namespaces, v1alpha1.NamespaceLoad{
			Name:                    load.Name,
			Running:                 int32(load.Running),
			Waiting:                 int32(load.Waiting),
			LongestWaitMilliseconds: milliseconds(load.LongestWait),
		})
	}
	return namespaces
}

func (m *member) recentWork(load *limiter.Load) v1alpha1.RecentWork {
	work := v1alpha1.RecentWork{
		Reconciles: workTotals(load.RecentReconciles),
		Polls:      workTotals(load.RecentPolls),
		Retries:    workTotals(load.RecentRetries),
		NotReady:   workTotals(load.RecentNotReady),
		Async:      workTotals(load.RecentCalls),
	}
	if all := load.RecentReconciles; all.Requeued > 0 {
		seconds := min(all.RequeueSeconds/float64(all.Requeued), longestDelay.Seconds())
		work.Requeues = v1alpha1.RequeueTotals{Count: int32(all.Requeued), MeanDelayMilliseconds: v1alpha1.Milliseconds(math.Round(1000 * seconds))}
	}
	if events := load.RecentEvents; events.Count() > 0 {
		work.Events = v1alpha1.EventTotals{Count: int32(events.Count()), SpanMilliseconds: milliseconds(events.Span)}
	}
	if totals := m.controller.APIMeter().Recent(); totals.Requests > 0 {
		work.APIRequests = v1alpha1.RequestTotals{
			Count:              int32(totals.Requests),
			WaitedMilliseconds: milliseconds(totals.Waited),
			SpanMilliseconds:   milliseconds(totals.Span),
			Adjustable:         totals.Adjustable,
		}
		if m.plan.inForce().APIRateLimit != nil {
			work.APIRequests.Unreached = int32(totals.Unreached)
		}
	}
	return work
}

func workTotals(totals recent.Totals) v1alpha1.WorkTotals {
	if totals.Count() == 0 {
		return v1alpha1.WorkTotals{}
	}
	return v1alpha1.WorkTotals{
		Succeeded:        int32(totals.Succeeded),
		Failed:           int32(totals.Failed),
		TimedOut:         int32(totals.TimedOut),
		MeanMilliseconds: milliseconds(totals.Mean()),
		SpanMilliseconds: milliseconds(totals.Span),
	}
}

func keyAge(key limiter.KeyAge) v1alpha1.KeyAge {
	// A request for an object that has no namespace prints as /name.
	return v1alpha1.KeyAge{Key: strings.TrimPrefix(key.Key, "/"), AgeMilliseconds: milliseconds(key.Age)}
}

func milliseconds(d time.Duration) v1alpha1.Milliseconds {
	return v1alpha1.Milliseconds(d.Milliseconds())
}

// dropFigures removes the figures that change with time alone.
func dropFigures(load *v1alpha1.Load) {
	load.Recent = v1alpha1.RecentWork{}
	load.BeforeChange = nil
	load.HungAfterMilliseconds = 0
	load.LongestWaiting = v1alpha1.KeyAge{}
	load.LongestRunning = v1alpha1.KeyAge{}
	load.Surge = v1alpha1.Surge{}
	load.Namespaces = nil
}

// figuresHold is false if the written figures would mislead someone who is tuning a controller
// that has a queue. All other figures wait for the next write that is due anyway.
func figuresHold(written, now v1alpha1.ControllerReport) bool {
	a := &written.Load.Recent
	b := &now.Load.Recent
	return now.Load.LongestWaiting == v1alpha1.KeyAge{} || (!totalsMoved(a.Reconciles, b.Reconciles) && !totalsMoved(a.Async, b.Async))
}

// totalsMoved compares counts and not rates, so that it is also true while a new span fills.
func totalsMoved(a, b v1alpha1.WorkTotals) bool {
	moved := func(a, b int32) bool { return float64(max(a, b)) > notableFactor*float64(min(a, b)+1) }
	return moved(a.Succeeded, b.Succeeded) || moved(a.Failed, b.Failed)
}
