package v1alpha1

// RecentWork is what a controller did in about the last 30 seconds. The counts begin again when a
// policy changes its limits, and reach further back for work that is slow.
type RecentWork struct {
	// reconciles are those that ended, less quiet retries. If absent, there were none.
	// +optional
	Reconciles WorkTotals `json:"reconciles,omitzero"`

	// polls are those of the reconciles that a long, repeated RequeueAfter started. If absent, there were none.
	// +optional
	Polls WorkTotals `json:"polls,omitzero"`

	// retries are those of the reconciles whose key had failed the time before. If absent, there were none.
	// +optional
	Retries WorkTotals `json:"retries,omitzero"`

	// notReady are those of the reconciles that retried an object which is not ready, or left it so.
	// If absent, there were none.
	// +optional
	NotReady WorkTotals `json:"notReady,omitzero"`

	// requeues are those of the reconciles that returned a RequeueAfter. If absent, there were none.
	// +optional
	Requeues RequeueTotals `json:"requeues,omitzero"`

	// events are those that queued a key, less a single burst. If absent, there were none.
	// +optional
	Events EventTotals `json:"events,omitzero"`

	// async are the async calls that ended. If absent, there were none.
	// +optional
	Async WorkTotals `json:"async,omitzero"`

	// apiRequests are the Kubernetes API requests of that work. If absent, none was seen.
	// +optional
	APIRequests RequestTotals `json:"apiRequests,omitzero"`
}

// WorkTotals counts the reconciles or the async calls that ended in a span of time.
type WorkTotals struct {
	// succeeded is how many ended without an error.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Succeeded int32 `json:"succeeded,omitempty"`

	// failed is how many ended with an error or a panic.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Failed int32 `json:"failed,omitempty"`

	// timedOut is how many of the failed reconciles ran past reconcileTimeout.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	TimedOut int32 `json:"timedOut,omitempty"`

	// meanMilliseconds is the mean time that one took. If absent, that is under a millisecond.
	// +optional
	MeanMilliseconds Milliseconds `json:"meanMilliseconds,omitempty"`

	// spanMilliseconds is how far back the counts reach.
	// +optional
	SpanMilliseconds Milliseconds `json:"spanMilliseconds,omitempty"`
}

// RequeueTotals counts the reconciles that asked for a later run.
type RequeueTotals struct {
	// count is how many did.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Count int32 `json:"count,omitempty"`

	// meanDelayMilliseconds is the mean of the delays that they asked for.
	// +optional
	MeanDelayMilliseconds Milliseconds `json:"meanDelayMilliseconds,omitempty"`
}

// EventTotals counts the events that queued a key in a span of time.
type EventTotals struct {
	// count is how many there were. The busiest five seconds count as the second busiest.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Count int32 `json:"count,omitempty"`

	// spanMilliseconds is how far back the count reaches.
	// +optional
	SpanMilliseconds Milliseconds `json:"spanMilliseconds,omitempty"`
}

// Surge is the reconciles that have succeeded since keys began to wait for a worker, or since the
// limits changed. If a few succeed ever more slowly and the rest then fail, the load is the cause.
type Surge struct {
	// succeeded is their number.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Succeeded int32 `json:"succeeded,omitempty"`

	// fastestMilliseconds is the least time that one took.
	// +optional
	FastestMilliseconds Milliseconds `json:"fastestMilliseconds,omitempty"`

	// slowestMilliseconds is the most time that one took.
	// +optional
	SlowestMilliseconds Milliseconds `json:"slowestMilliseconds,omitempty"`
}

// NamespaceLoad is the work of one namespace in one controller.
type NamespaceLoad struct {
	// name is the namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// running is the number of its reconciles that run.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Running int32 `json:"running,omitempty"`

	// waiting is the number of its keys that are ready to start, less those that target.objects pauses.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Waiting int32 `json:"waiting,omitempty"`

	// longestWaitMilliseconds is the longest that one of those has waited.
	// +optional
	LongestWaitMilliseconds Milliseconds `json:"longestWaitMilliseconds,omitempty"`
}

// RequestTotals counts the Kubernetes API requests in a span of time.
type RequestTotals struct {
	// count is how many were sent.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Count int32 `json:"count,omitempty"`

	// waitedMilliseconds is the sum of their waits for the client's QPS or for apiRateLimit.
	// +optional
	WaitedMilliseconds Milliseconds `json:"waitedMilliseconds,omitempty"`

	// spanMilliseconds is how far back the counts reach.
	// +optional
	SpanMilliseconds Milliseconds `json:"spanMilliseconds,omitempty"`

	// unreached is how many of them apiRateLimit could not hold, because of how their client was made.
	// It is set only while apiRateLimit is in force.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Unreached int32 `json:"unreached,omitempty"`

	// adjustable is true if most of that wait was for apiRateLimit, or for a limit that it can replace.
	// +optional
	Adjustable bool `json:"adjustable,omitempty"`
}

// KeyAge is a key, and how long it has waited or run.
type KeyAge struct {
	// key is namespace/name, or the name alone of an object that has no namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Key string `json:"key,omitempty"`

	// ageMilliseconds is the time up to reportedAt.
	// +optional
	AgeMilliseconds Milliseconds `json:"ageMilliseconds,omitempty"`
}

// BeforeChange is how a controller was doing just before a policy changed its limits or budgets.
type BeforeChange struct {
	// ageMilliseconds is the time from the change to reportedAt.
	// +optional
	AgeMilliseconds Milliseconds `json:"ageMilliseconds,omitempty"`

	// limits are those that were in force, in the shape of a policy's spec.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Limits ReportedLimits `json:"limits,omitzero"`

	// running is the number of reconciles that ran.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Running int32 `json:"running,omitempty"`

	// asyncInFlight is the number of async calls that ran.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	AsyncInFlight int32 `json:"asyncInFlight,omitempty"`

	// hung is the number of the running reconciles that seemed to hang.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Hung int32 `json:"hung,omitempty"`

	// recent is the work that had ended. If absent, there was none.
	// +optional
	Recent RecentWork `json:"recent,omitzero"`
}

// Milliseconds is a length of time that a process has measured, of up to about 30 years.
//
// +kubebuilder:validation:Minimum=0
// +kubebuilder:validation:Maximum=1000000000000
type Milliseconds int64
