package v1alpha1

// Load is the work that runs and waits in one controller.
type Load struct {
	// running is the number of reconciles that run.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Running int32 `json:"running,omitempty"`

	// asyncInFlight is the number of async calls that run.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	AsyncInFlight int32 `json:"asyncInFlight,omitempty"`

	// asyncOverdue is the number of those that have outlived their timeout.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	AsyncOverdue int32 `json:"asyncOverdue,omitempty"`

	// adaptiveReconciles is what adaptive has lowered maxConcurrentReconciles to.
	// If absent, it is not lowered.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	AdaptiveReconciles int32 `json:"adaptiveReconciles,omitempty"`

	// adaptiveAsync is what adaptive has lowered maxInFlightAsync to. If absent, it is not lowered.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	AdaptiveAsync int32 `json:"adaptiveAsync,omitempty"`

	// autoConcurrency is the limit that autoConcurrency has chosen for now. If absent, that is off.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	AutoConcurrency int32 `json:"autoConcurrency,omitempty"`

	// autoConcurrencyReason says why it has chosen that limit. It is for people, and its words may change.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	AutoConcurrencyReason string `json:"autoConcurrencyReason,omitempty"`

	// waiting counts the keys that wait, by reason.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Waiting []WaitingKeys `json:"waiting,omitempty"`

	// hung is the number of running reconciles that have run for at least hungAfterMilliseconds.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Hung int32 `json:"hung,omitempty"`

	// hungAfterMilliseconds is 30 seconds, or five times the mean time of the last reconciles if that
	// is longer. It is absent while none hangs.
	// +optional
	HungAfterMilliseconds Milliseconds `json:"hungAfterMilliseconds,omitempty"`

	// longestWaiting is the key that has been ready to start for longest. If absent, none is ready.
	// +optional
	LongestWaiting KeyAge `json:"longestWaiting,omitzero"`

	// longestRunning is the key whose reconcile has run for longest. If absent, none runs.
	// +optional
	LongestRunning KeyAge `json:"longestRunning,omitzero"`

	// recent is the work that ended lately. If absent, there was none.
	// +optional
	Recent RecentWork `json:"recent,omitzero"`

	// surge shows whether failures began with a rise in load. It is absent while no reconcile fails.
	// +optional
	Surge Surge `json:"surge,omitzero"`

	// namespaces are the five that have the largest shares of the running and the waiting keys, the
	// largest first. If absent, no key that runs or waits has a namespace.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Namespaces []NamespaceLoad `json:"namespaces,omitempty"`

	// beforeChange shows what the last change of limits did. It is absent if that is over an hour
	// ago, or if the controller was keeping up then.
	// +optional
	BeforeChange *BeforeChange `json:"beforeChange,omitempty"`
}

// WaitingKeys counts the keys that wait for one reason.
type WaitingKeys struct {
	// reason is what they wait for.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Reason WaitReason `json:"reason"`

	// budget is the name of the policy that holds them back. With the reason Budget, that policy has a
	// budget or caps the objects that it selects; it is absent for a budget that the code sets. With the
	// reason Paused, it pauses the objects that it selects.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Budget string `json:"budget,omitempty"`

	// count is the number of keys.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Count int32 `json:"count"`
}

// WaitReason is what a key waits for. Later versions may add reasons.
type WaitReason string

// The values of WaitReason.
const (
	// WaitStartup means that the controller waits for its caches or the first list of policies.
	WaitStartup WaitReason = "Startup"
	// WaitShutdown means that the manager is stopping.
	WaitShutdown WaitReason = "Shutdown"
	// WaitPaused means that the controller is paused.
	WaitPaused WaitReason = "Paused"
	// WaitConcurrency means that maxConcurrentReconciles is reached.
	WaitConcurrency WaitReason = "Concurrency"
	// WaitAdaptive means that a limit which adaptive has lowered is reached.
	WaitAdaptive WaitReason = "Adaptive"
	// WaitRateLimit means that rateLimit has no token left.
	WaitRateLimit WaitReason = "RateLimit"
	// WaitBudget means that a budget is used up.
	WaitBudget WaitReason = "Budget"
	// WaitThrottled means that a Throttled error holds the key's tenant or controller.
	WaitThrottled WaitReason = "Throttled"
	// WaitAsyncSlot means that maxInFlightAsync is reached.
	WaitAsyncSlot WaitReason = "AsyncSlot"
	// WaitBackoff means that a reconcile or an async call failed.
	WaitBackoff WaitReason = "Backoff"
	// WaitBusy means a quiet retry, after a Busy error or a conflict.
	WaitBusy WaitReason = "Busy"
	// WaitRetryRate means that a retry is due, and backoff.retryRate has no token left.
	WaitRetryRate WaitReason = "RetryRate"
	// WaitSpecChange means that an event arrived which may not end the key's backoff.
	WaitSpecChange WaitReason = "SpecChange"
	// WaitDebounce means that the key's events have not gone quiet.
	WaitDebounce WaitReason = "Debounce"
	// WaitMinInterval means that the key's last start was too recent.
	WaitMinInterval WaitReason = "MinInterval"
	// WaitScheduled means that the reconciler asked for a later run, as with RequeueAfter.
	WaitScheduled WaitReason = "Scheduled"
	// WaitOwnReconcile means that the key was queued again while it runs.
	WaitOwnReconcile WaitReason = "OwnReconcile"
	// WaitAPIRateLimit counts requests that apiRateLimit holds inside running work.
	WaitAPIRateLimit WaitReason = "APIRateLimit"
)
