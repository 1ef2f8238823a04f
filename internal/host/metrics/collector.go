package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	workReconcile = "reconcile"
	workAsync     = "async"
)

func controllerDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"operator", "controller"}, labels...), nil)
}

var (
	limitDesc       = controllerDesc("sluice_limit", "Each limit in force. One that is not set has no series.", "limit")
	pausedDesc      = controllerDesc("sluice_paused", "1 while the controller, or some of its objects, are paused.")
	scheduledDesc   = controllerDesc("sluice_pause_scheduled", "1 while it is paused only by policies with windows.")
	runningDesc     = controllerDesc("sluice_running", "Reconciles and async calls that run.", "work")
	overdueDesc     = controllerDesc("sluice_async_overdue", "Async calls that run past their timeout.")
	hungDesc        = controllerDesc("sluice_hung_reconciles", "Reconciles that have run for 30 s, and for five times the recent mean.")
	longestWaitDesc = controllerDesc("sluice_longest_waiting_seconds", "The longest time that a key has been ready to start.")
	waitingDesc     = controllerDesc("sluice_waiting_keys", "Keys that wait, by reason.", "reason")
	budgetDesc      = controllerDesc("sluice_budget_waiting_keys",
		"Keys that a budget holds back, by the name of its policy. The code's own budget has none.", "budget")
	requestsDesc    = controllerDesc("sluice_api_requests_total", "Kubernetes API requests of reconciles and async calls.")
	requestWaitDesc = controllerDesc("sluice_api_wait_seconds_total", "Time that those requests waited for a limit in the client.")
	readableDesc    = prometheus.NewDesc("sluice_policies_readable",
		"1 while the process can watch policies.", []string{"operator"}, nil)
	skippedDesc = prometheus.NewDesc("sluice_policies_skipped",
		"Policies that the process cannot use.", []string{"operator"}, nil)

	waitSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "sluice_wait_seconds",
		Help:    "Time from a key being due to its start, and from asking for an async slot to getting one.",
		Buckets: []float64{0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600},
	}, []string{"operator", "controller", "work"})
	asyncCalls = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_async_calls_total",
		Help: "Async calls that have ended, by outcome.",
	}, []string{"operator", "controller", "outcome"})
)

// describeOwn and collectOwn give the sluice_* series.
func describeOwn(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		limitDesc, pausedDesc, scheduledDesc, runningDesc, overdueDesc, waitingDesc, budgetDesc, readableDesc, skippedDesc,
		hungDesc, longestWaitDesc, requestsDesc, requestWaitDesc,
	} {
		to <- desc
	}
	waitSeconds.Describe(to)
	asyncCalls.Describe(to)
}

func collectOwn(to chan<- prometheus.Metric, samples map[*Controller]*Sample) {
	values := gauges{}
	totals := gauges{}
	for c, sample := range samples {
		c.collectLimits(values, sample)
		c.collectLoad(values, sample)
		totals.add(requestsDesc, float64(sample.API.Requests), c.operator, c.name)
		totals.add(requestWaitDesc, sample.API.Waited.Seconds(), c.operator, c.name)
	}
	unreadable := map[string]bool{}
	for _, a := range liveAgents() {
		readable, skipped := a.sample()
		unreadable[a.operator] = unreadable[a.operator] || !readable
		values.keepGreatest(skippedDesc, float64(skipped), a.operator)
	}
	for operator, failing := range unreadable {
		values.add(readableDesc, number(!failing), operator)
	}
	values.send(to)
	totals.sendAs(prometheus.CounterValue, to)
	waitSeconds.Collect(to)
	asyncCalls.Collect(to)
}

func (c *Controller) collectLimits(values gauges, sample *Sample) {
	values.keepGreatest(pausedDesc, number(sample.Paused), c.operator, c.name)
	values.keepGreatest(scheduledDesc, number(sample.PauseScheduled), c.operator, c.name)
	for _, gauge := range policy.Gauges(&sample.Settings) {
		if gauge.Summed {
			values.add(limitDesc, gauge.Value, c.operator, c.name, gauge.Name)
		} else {
			values.keepGreatest(limitDesc, gauge.Value, c.operator, c.name, gauge.Name)
		}
	}
	for name, lowered := range map[string]int{
		"adaptive_reconciles": sample.Load.AdaptiveReconciles,
		"adaptive_async":      sample.Load.AdaptiveCalls,
	} {
		if lowered > 0 {
			values.add(limitDesc, float64(lowered), c.operator, c.name, name)
		}
	}
}

func (c *Controller) collectLoad(values gauges, sample *Sample) {
	values.add(runningDesc, float64(sample.Load.Running), c.operator, c.name, workReconcile)
	values.add(runningDesc, float64(sample.Load.Calls), c.operator, c.name, workAsync)
	values.add(overdueDesc, float64(sample.Load.Overdue), c.operator, c.name)
	values.add(hungDesc, float64(sample.Load.Hung), c.operator, c.name)
	values.keepGreatest(longestWaitDesc, sample.Load.LongestWaiting.Age.Seconds(), c.operator, c.name)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reasons == nil {
		c.reasons = map[v1alpha1.WaitReason]struct{}{v1alpha1.WaitConcurrency: {}}
	}
	for _, keys := range sample.Waiting {
		c.reasons[keys.Reason] = struct{}{}
		values.add(waitingDesc, float64(keys.Count), c.operator, c.name, string(keys.Reason))
		if keys.Reason == v1alpha1.WaitBudget {
			values.add(budgetDesc, float64(keys.Count), c.operator, c.name, keys.Budget)
		}
	}
	for reason := range c.reasons {
		values.add(waitingDesc, 0, c.operator, c.name, string(reason))
	}
}

func number(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}
