package diagnosis

import "github.com/sluice/sluice/api/v1alpha1"

// Evidence is what is known of one controller in one process, wherever it comes from. A nil pointer
// is a figure that is unknown, and the diagnosis claims nothing that would need it.
type Evidence struct {
	// Standby is true if the process does not hold its lease.
	Standby bool

	Reconciles, Async Pool

	// Queued counts the keys that are ready to start, where it is unknown what they wait for.
	Queued int64
	// Waiting counts the keys whose reason to wait is known. None of them is in Queued.
	Waiting []v1alpha1.WaitingKeys
	// LongestWaiting is among the keys that are ready to start. Its Key is empty if only the age is known.
	LongestWaiting Key
	// Namespaces are those with the most running and waiting keys.
	Namespaces []v1alpha1.NamespaceLoad

	// Arrivals is how fast keys become ready to start. It leaves out Requeues and Retries if those are known.
	Arrivals *Rate
	// Requeues are the reconciles that asked for a later run.
	Requeues *Requeues
	// Retries are the reconciles of keys whose last one failed.
	Retries *Ended
	// NotReady are the reconciles that found their object not ready, and will try again.
	NotReady *Ended
	// Polls are the reconciles that only a poll started.
	Polls *Ended
	// Surge is the reconciles that have succeeded since keys began to wait.
	Surge *Surge

	// API is the Kubernetes API requests of the work.
	API *APIUse

	// Settings is nil for a controller that no policy can reach. Advice then has no Changes.
	Settings *Settings
	// Before is nil unless the limits changed lately.
	Before *Before
}

// Pool is a limit on the reconciles, or on the async calls, that run at once, and that work.
type Pool struct {
	// Limit is the most that may run at once. Zero is unknown, or none.
	Limit int32
	// Running is how many run now, or ran on average.
	Running *float64

	// Ended is how fast they ended, well or not, and Mean how long each took. Both cover the last Span.
	Ended      *Rate
	Mean, Span Seconds
	// Errors are among Ended, and TimedOut, which reconcileTimeout ended, among Errors.
	Errors, TimedOut *Rate

	// Hung counts those that have run for far longer than usual. If it is unknown, it is worked out
	// from Longest and from Unfinished, which is the sum of the ages of all that run.
	Hung       *int32
	Unfinished *Seconds
	// Longest has run for longest. Its Key is empty if only the age is known.
	Longest Key
}

// Ended is some of the reconciles that ended in the last Span.
type Ended struct {
	// Errors are among Rate, and TimedOut among Errors.
	Rate, Errors, TimedOut Rate
	Mean, Span             Seconds
}

// Requeues are reconciles that returned a RequeueAfter.
type Requeues struct {
	Rate Rate
	// Delay is the mean of what they asked for.
	Delay Seconds
}

// Surge shows how a service took a rise in load: how much succeeded, and in what times.
type Surge struct {
	Succeeded        int32
	Fastest, Slowest Seconds
}

// APIUse is the Kubernetes API requests of a controller's work.
type APIUse struct {
	Rate Rate
	// Waiting is how many wait for a limit in the client, on average.
	Waiting float64
	// Adjustable is true if apiRateLimit is that limit, or can replace it.
	Adjustable bool
	// UnderPolicy is true if apiRateLimit is known to be set, where Settings is nil.
	UnderPolicy bool
	// Unreached is the part of Rate that apiRateLimit cannot hold.
	Unreached Rate
}

// Settings are the limits of a controller that policies can reach.
type Settings struct {
	// Limits are in force, and Sources name the policies that they come from.
	Limits  v1alpha1.Limits
	Sources []v1alpha1.LimitSource
	// Unsupported are the settings that were asked for and do nothing here.
	Unsupported []v1alpha1.UnsupportedSetting
	// Budgets are those of the whole process.
	Budgets []v1alpha1.BudgetReport
	// Ceiling is the most concurrency that the code allows, or zero.
	Ceiling int32
}

// Before is how a controller was doing just before its limits changed.
type Before struct {
	Age               Seconds
	Limits            v1alpha1.Limits
	Reconciles, Async Pool
	NotReady          *Ended
}
