package diagnosis

import (
	"cmp"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

// EvidenceOf reads what a process reports of one of its controllers.
func EvidenceOf(process *v1alpha1.ConcurrencyReportSpec, controller *v1alpha1.ControllerReport) *Evidence {
	load := &controller.Load
	recent := &controller.Load.Recent
	figures := FiguresOf(load)
	e := &Evidence{
		Standby:        process.Role == v1alpha1.RoleStandby,
		Reconciles:     poolOf(ReconcileLimit(controller), load.Running, load.Hung),
		Async:          poolOf(AsyncLimit(controller), load.AsyncInFlight, load.AsyncOverdue),
		Waiting:        load.Waiting,
		LongestWaiting: figures.LongestWaiting,
		Namespaces:     load.Namespaces,
		Retries:        endedOf(recent.Retries),
		NotReady:       endedOf(recent.NotReady),
		Polls:          endedOf(recent.Polls),
		API:            apiUseOf(recent.APIRequests),
		Before:         beforeOf(load.BeforeChange),
		Settings: &Settings{
			Limits:      controller.Limits.Limits,
			Sources:     controller.Sources,
			Unsupported: controller.Unsupported,
			Budgets:     process.Budgets,
			Ceiling:     controller.Ceiling,
		},
	}
	e.Reconciles.Longest = figures.LongestRunning
	// A report that names a key has its figures, so there an absent count is zero.
	if figures.Measured() {
		e.Reconciles.setTotals(recent.Reconciles)
		e.Async.setTotals(recent.Async)
	}
	if events := recent.Events; events.Count > 0 {
		e.Arrivals = ptr.To(rateOf(events.Count, events.SpanMilliseconds))
	}
	if requeues := recent.Requeues; requeues.Count > 0 {
		e.Requeues = &Requeues{rateOf(requeues.Count, recent.Reconciles.SpanMilliseconds), SecondsOf(requeues.MeanDelayMilliseconds)}
	}
	if surge := load.Surge; surge.Succeeded > 0 {
		e.Surge = &Surge{surge.Succeeded, SecondsOf(surge.FastestMilliseconds), SecondsOf(surge.SlowestMilliseconds)}
	}
	return e
}

// ReconcileLimit returns the most reconciles that the controller's own limits let run now.
func ReconcileLimit(c *v1alpha1.ControllerReport) int32 {
	return cmp.Or(c.Load.AdaptiveReconciles, c.Load.AutoConcurrency, ptr.Deref(c.Limits.MaxConcurrentReconciles, 0))
}

// AsyncLimit is ReconcileLimit for async calls. Zero is no limit.
func AsyncLimit(c *v1alpha1.ControllerReport) int32 {
	return cmp.Or(c.Load.AdaptiveAsync, ptr.Deref(c.Limits.MaxInFlightAsync, 0))
}

func poolOf(limit, running, hung int32) Pool {
	return Pool{Limit: limit, Running: ptr.To(float64(running)), Hung: &hung}
}

func (p *Pool) setTotals(totals v1alpha1.WorkTotals) {
	ended := ptr.Deref(endedOf(totals), Ended{})
	p.Ended = &ended.Rate
	p.Errors = &ended.Errors
	p.TimedOut = &ended.TimedOut
	p.Mean = ended.Mean
	p.Span = ended.Span
}

func endedOf(totals v1alpha1.WorkTotals) *Ended {
	work := workOf(totals)
	if work.Done+work.Errors == 0 {
		return nil
	}
	return &Ended{
		Rate:     work.Done + work.Errors,
		Errors:   work.Errors,
		TimedOut: rateOf(totals.TimedOut, totals.SpanMilliseconds),
		Mean:     work.Mean,
		Span:     work.Span,
	}
}

func apiUseOf(requests v1alpha1.RequestTotals) *APIUse {
	if requests.Count == 0 {
		return nil
	}
	return &APIUse{
		Rate:       rateOf(requests.Count, requests.SpanMilliseconds),
		Waiting:    float64(SecondsOf(requests.WaitedMilliseconds) / max(SecondsOf(requests.SpanMilliseconds), 1)),
		Adjustable: requests.Adjustable,
		Unreached:  rateOf(requests.Unreached, requests.SpanMilliseconds),
	}
}

func beforeOf(change *v1alpha1.BeforeChange) *Before {
	if change == nil {
		return nil
	}
	before := &Before{
		Age:        SecondsOf(change.AgeMilliseconds),
		Limits:     change.Limits.Limits,
		Reconciles: poolOf(ptr.Deref(change.Limits.MaxConcurrentReconciles, 0), change.Running, change.Hung),
		Async:      poolOf(ptr.Deref(change.Limits.MaxInFlightAsync, 0), change.AsyncInFlight, 0),
		NotReady:   endedOf(change.Recent.NotReady),
	}
	before.Reconciles.setTotals(change.Recent.Reconciles)
	before.Async.setTotals(change.Recent.Async)
	return before
}
