package reading

import (
	"maps"
	"math"
	"slices"
)

// series is one of the metrics that a Reading keeps. It is an index into values.
type series int

const (
	// Of a client-go queue.
	depth series = iota
	adds
	retries
	keysStarted
	waitSeconds
	keysEnded
	workSeconds
	unfinishedSeconds
	longestSeconds

	// Of a controller-runtime controller.
	workers
	activeWorkers
	reconciles
	reconcileErrors
	reconcileSeconds

	// Of a governed controller.
	ownAPIRequests
	ownAPIWaitSeconds

	// Of a process.
	startTime
	allocatedBytes
	leasesHeld
	apiRequests
	apiWaitSeconds

	seriesCount
)

// definition says where a series comes from, and how it behaves.
type definition struct {
	series series
	// owner is the label that names the controller. It is empty for a series of the whole process.
	owner string
	// counter is true if the value never falls while the process lives.
	counter bool
	// summed is true if other labels split the value into parts.
	summed bool
}

var definitions = map[string]definition{
	"workqueue_depth":                             {series: depth, owner: "name", summed: true},
	"workqueue_adds_total":                        {series: adds, owner: "name", counter: true},
	"workqueue_retries_total":                     {series: retries, owner: "name", counter: true},
	"workqueue_queue_duration_seconds_count":      {series: keysStarted, owner: "name", counter: true},
	"workqueue_queue_duration_seconds_sum":        {series: waitSeconds, owner: "name", counter: true},
	"workqueue_work_duration_seconds_count":       {series: keysEnded, owner: "name", counter: true},
	"workqueue_work_duration_seconds_sum":         {series: workSeconds, owner: "name", counter: true},
	"workqueue_unfinished_work_seconds":           {series: unfinishedSeconds, owner: "name"},
	"workqueue_longest_running_processor_seconds": {series: longestSeconds, owner: "name"},

	"controller_runtime_max_concurrent_reconciles":  {series: workers, owner: "controller"},
	"controller_runtime_active_workers":             {series: activeWorkers, owner: "controller"},
	"controller_runtime_reconcile_total":            {series: reconciles, owner: "controller", counter: true, summed: true},
	"controller_runtime_reconcile_errors_total":     {series: reconcileErrors, owner: "controller", counter: true},
	"controller_runtime_reconcile_time_seconds_sum": {series: reconcileSeconds, owner: "controller", counter: true},

	"sluice_api_requests_total":     {series: ownAPIRequests, owner: "controller", counter: true, summed: true},
	"sluice_api_wait_seconds_total": {series: ownAPIWaitSeconds, owner: "controller", counter: true, summed: true},

	"process_start_time_seconds":                    {series: startTime},
	"go_memstats_alloc_bytes_total":                 {series: allocatedBytes, counter: true},
	"leader_election_master_status":                 {series: leasesHeld, summed: true},
	"rest_client_requests_total":                    {series: apiRequests, counter: true, summed: true},
	"rest_client_rate_limiter_duration_seconds_sum": {series: apiWaitSeconds, counter: true, summed: true},
}

// A governed controller has these too. What matters in them is their labels.
const (
	sluiceLimit   = "sluice_limit"
	sluiceWaiting = "sluice_waiting_keys"
)

// Names returns the names of the series that a Reading keeps.
func Names() []string {
	return append(slices.Sorted(maps.Keys(definitions)), sluiceLimit, sluiceWaiting)
}

// values holds a number for each series. One that is absent is NaN, and so is all that is worked out from it.
type values [seriesCount]float64

func noValues() values {
	var all values
	for i := range all {
		all[i] = math.NaN()
	}
	return all
}

func known(value float64) bool {
	return !math.IsNaN(value)
}

// firstKnown is cmp.Or for values that may be absent.
func firstKnown(first, second float64) float64 {
	if known(first) {
		return first
	}
	return second
}
