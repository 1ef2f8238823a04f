package v1alpha1

// Limits are the settings that each matched controller gets for itself.
// An absent one is inherited from a weaker policy, or else from the controller's code.
type Limits struct {
	// paused stops every start, finalizers included. Events keep queueing and running work finishes.
	// false overrides a weaker policy's pause.
	// +optional
	Paused *bool `json:"paused,omitempty"`

	// maxConcurrentReconciles is the most reconciles that run at once, from 1 to 10000.
	// Raise it only for a reconciler that is safe to run concurrently. Code with one worker and no
	// ceiling is raised only by a policy that names its kind or its controller.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self != 0",message="write a number from 1 to 10000; to stop all work, set paused: true"
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 10000",message="write a number from 1 to 10000; to lift the limit, remove it, or list it under unset to overrule other policies too"
	MaxConcurrentReconciles *int32 `json:"maxConcurrentReconciles,omitempty"`

	// autoConcurrency looks for the concurrency that gives the most successful reconciles,
	// and follows it as it moves. It and maxConcurrentReconciles are one setting for precedence: the
	// strongest policy that sets either decides.
	// +optional
	AutoConcurrency *AutoConcurrency `json:"autoConcurrency,omitempty"`

	// maxInFlightAsync is the most async calls that run at once, from 1 to 10000.
	// If nothing sets it, there is no cap.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self != 0",message="write a number from 1 to 10000; to stop all work, set paused: true"
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 10000",message="write a number from 1 to 10000; to lift the limit, remove it, or list it under unset to overrule other policies too"
	MaxInFlightAsync *int32 `json:"maxInFlightAsync,omitempty"`

	// reconcileTimeout cancels the context of a reconcile that has run this long, such as 2m, and
	// the object is retried with backoff. It is the context's deadline, and a lower value reaches
	// reconciles that already run. If the code has a timeout of its own, the shorter holds.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || duration(self) > duration('0s')`,message="write a duration above zero, such as 2m; for no timeout, write unset: [reconcileTimeout]"
	ReconcileTimeout *Duration `json:"reconcileTimeout,omitempty"`

	// async tunes calls that outlive Reconcile. Each field is inherited on its own.
	// +optional
	Async *Async `json:"async,omitempty"`

	// backoff tunes the retries of failed reconciles and async calls. Each field is inherited on its own.
	// +optional
	Backoff *Backoff `json:"backoff,omitempty"`

	// debounce merges a burst of watch events for one object into one reconcile.
	// If nothing sets it, an event queues its object at once.
	// +optional
	Debounce *Debounce `json:"debounce,omitempty"`

	// minInterval is the least time between two starts for one object, such as 1s.
	// 0s overrides a weaker policy's interval.
	// +optional
	MinInterval *Duration `json:"minInterval,omitempty"`

	// polling puts periodic requeues behind events, and can space and spread them.
	// Write polling: {} to only put them behind events.
	// +optional
	Polling *Polling `json:"polling,omitempty"`

	// rateLimit bounds how often reconciles start, whatever queued them.
	// +optional
	RateLimit *Rate `json:"rateLimit,omitempty"`

	// apiRateLimit bounds the Kubernetes API requests of this controller's work, in place of the
	// client's own QPS. It waits inside Reconcile, and needs sluice.NewManager or sluice.LimitAPICalls
	// in the operator.
	// +optional
	APIRateLimit *Rate `json:"apiRateLimit,omitempty"`

	// adaptive lowers the concurrency and async limits while work is being throttled, and raises
	// them again afterwards. Write adaptive: {} to turn it on.
	// +optional
	Adaptive *Adaptive `json:"adaptive,omitempty"`

	// tenancy splits objects into tenants, which take turns. If nothing sets it, keys start in
	// the order of their arrival.
	// +optional
	Tenancy *Tenancy `json:"tenancy,omitempty"`
}

// AutoConcurrency bounds the search for the best concurrency.
//
// +kubebuilder:validation:XValidation:rule="!has(self.min) || self.min <= self.max",fieldPath=".min",message="min is over max; lower min or raise max"
type AutoConcurrency struct {
	// max is the most reconciles that may run at once, from 1 to 10000. A ceiling in the code still holds,
	// and code with one worker is raised only by a policy that names its kind or its controller.
	// +required
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 10000",message="write a number from 1 to 10000"
	Max int32 `json:"max"`

	// min is the least that the limit is lowered to, from 1 to 10000. If absent, it is 1.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 10000",message="write a number from 1 to 10000"
	Min *int32 `json:"min,omitempty"`
}

// Polling tunes polls: long RequeueAfters that repeat, for objects that are ready.
type Polling struct {
	// interval replaces the delay of each poll, up or down, such as 10m. It never makes a deadline
	// longer, and leaves retries alone. If absent, the code's delay holds.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || duration(self) > duration('0s')`,message="write a duration above zero, such as 10m, or remove interval to keep the code's delay"
	Interval *Duration `json:"interval,omitempty"`

	// jitterPercent spreads each poll's delay by up to this much either way, from 0 to 100.
	// If absent, it is 0.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 100",message="write a number from 0 to 100"
	JitterPercent *int32 `json:"jitterPercent,omitempty"`

	// threshold is the shortest RequeueAfter that can be a poll. A shorter one is a next step, and is
	// left alone. If absent, it is 10s.
	// +optional
	Threshold *Duration `json:"threshold,omitempty"`
}

// Async tunes calls that outlive Reconcile.
//
// +kubebuilder:validation:XValidation:rule="has(self.timeout) || has(self.whenFull)",message="set timeout or whenFull, or remove async"
type Async struct {
	// timeout cancels the context of a call that has run this long, such as 1h. It reaches calls
	// that already run. If nothing sets it, there is no timeout.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || duration(self) > duration('0s')`,message="write a duration above zero, such as 1h; for no timeout, write unset: [async.timeout]"
	Timeout *Duration `json:"timeout,omitempty"`

	// whenFull says what happens while every async slot is taken. With Park, reconciles go on and
	// those that need a slot wait for one. With HoldQueue, only objects that have a slot reserved
	// or an outcome to collect are reconciled. If nothing sets it, it is Park.
	// +optional
	WhenFull WhenFull `json:"whenFull,omitempty"`
}

// WhenFull is what a controller does while every async slot is taken.
//
// +kubebuilder:validation:Enum=Park;HoldQueue
type WhenFull string

// The values of WhenFull.
const (
	WhenFullPark      WhenFull = "Park"
	WhenFullHoldQueue WhenFull = "HoldQueue"
)

// Backoff tunes retries.
//
// +kubebuilder:validation:XValidation:rule="has(self.baseDelay) || has(self.maxDelay) || has(self.jitterPercent) || has(self.quietRetries) || has(self.quietConflicts) || has(self.interruptedBy) || has(self.retryRate) || has(self.maxRetryAfter)",message="set a field, such as maxDelay: 1m, or remove backoff"
// +kubebuilder:validation:XValidation:rule="!has(self.baseDelay) || has(self.maxDelay)",fieldPath=".maxDelay",reason="FieldValueRequired",message="baseDelay needs maxDelay beside it; add one, such as maxDelay: 5m"
// +kubebuilder:validation:XValidation:rule=`!has(self.baseDelay) || !has(self.maxDelay) || [self.baseDelay, self.maxDelay].exists(d, type(d) != string) || !self.baseDelay.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || !self.maxDelay.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || duration(self.baseDelay) <= duration(self.maxDelay)`,fieldPath=".baseDelay",message="baseDelay is over maxDelay; lower baseDelay or raise maxDelay"
type Backoff struct {
	// baseDelay is the wait after a first failure, such as 1s. It doubles with each further one,
	// and needs maxDelay beside it. If nothing sets it, the code's own rate limiter gives the wait.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || duration(self) > duration('0s')`,message="write a duration above zero, such as 1s"
	BaseDelay *Duration `json:"baseDelay,omitempty"`

	// maxDelay is the longest wait between two attempts, such as 5m. It also caps the code's own
	// backoff, but not the code's overall rate of retries.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || duration(self) > duration('0s')`,message="write a duration above zero, such as 5m"
	MaxDelay *Duration `json:"maxDelay,omitempty"`

	// jitterPercent spreads each wait by up to this much either way, from 0 to 100, inside
	// baseDelay and maxDelay. If nothing sets it, it is 0.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 100",message="write a number from 0 to 100"
	JitterPercent *int32 `json:"jitterPercent,omitempty"`

	// quietRetries is how many times in a row a Busy error is retried without being logged,
	// counted or shown as an error, from 0 to 10000. If nothing sets it, it is 20.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 10000",message="write a number from 0 to 10000"
	QuietRetries *int32 `json:"quietRetries,omitempty"`

	// quietConflicts treats the API server's 409 Conflict like a Busy error.
	// If nothing sets it, it is false.
	// +optional
	QuietConflicts *bool `json:"quietConflicts,omitempty"`

	// interruptedBy says what ends a wait early: AnyEvent, or SpecChange for only a new generation
	// or a deletion of the object. If nothing sets it, it is AnyEvent.
	// +optional
	InterruptedBy InterruptedBy `json:"interruptedBy,omitempty"`

	// retryRate bounds retries over all objects of a controller. A RequeueAfter counts if its object
	// is not ready. First tries and events do not. If nothing sets it, the code's overall rate holds, if it has one.
	// +optional
	RetryRate *Rate `json:"retryRate,omitempty"`

	// maxRetryAfter is the longest wait that a Throttled error may ask for, such as 10m. It also
	// shortens a wait that has begun. If nothing sets it, it is 1h.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || duration(self) > duration('0s')`,message="write a duration above zero, such as 10m"
	MaxRetryAfter *Duration `json:"maxRetryAfter,omitempty"`
}

// InterruptedBy is what ends a backoff early.
//
// +kubebuilder:validation:Enum=AnyEvent;SpecChange
type InterruptedBy string

// The values of InterruptedBy.
const (
	InterruptedByAnyEvent   InterruptedBy = "AnyEvent"
	InterruptedBySpecChange InterruptedBy = "SpecChange"
)

// Debounce merges a burst of watch events for one object.
//
// +kubebuilder:validation:XValidation:rule=`!has(self.maxWait) || [self.quietPeriod, self.maxWait].exists(d, type(d) != string) || !self.quietPeriod.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || !self.maxWait.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') || duration(self.quietPeriod) <= duration(self.maxWait)`,fieldPath=".maxWait",message="maxWait is under quietPeriod; raise maxWait, or remove it to get ten quiet periods"
type Debounce struct {
	// quietPeriod is how long an object must go without an event before it is reconciled, such as
	// 2s. 0s overrides a weaker policy's debounce.
	// +required
	QuietPeriod Duration `json:"quietPeriod"`

	// maxWait is the longest that an event waits for quiet. If absent, it is ten quiet periods.
	// +optional
	MaxWait *Duration `json:"maxWait,omitempty"`
}

// Rate is a token bucket.
type Rate struct {
	// count is how many are allowed in each period: a whole number from 1 to 1000000.
	// For less than one a second, lengthen the period: 0.5 a second is count: 1, per: 2s.
	// +required
	// +kubebuilder:validation:XValidation:rule="self != 0",message="write a number from 1 to 1000000; to stop all work, set paused: true"
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 1000000",message="write a number from 1 to 1000000; to lift the limit, remove it, or list it under unset to overrule other policies too"
	Count int32 `json:"count"`

	// per is the period, such as 1m, and at most 24h. If absent, it is 1s.
	// +optional
	// +kubebuilder:validation:XValidation:rule=`type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') && duration(self) > duration('0s') && duration(self) <= duration('24h')`,message="write a period above zero and of at most 24h, such as 1s or 1m; for a longer one, divide the count: 700 a week is count: 100, per: 24h"
	Per *Duration `json:"per,omitempty"`

	// burst is how many may go at once after a lull, from 1 to 1000000. If absent, it is count.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 1000000",message="write a number from 1 to 1000000"
	Burst *int32 `json:"burst,omitempty"`
}

// Adaptive lowers limits while work is being throttled.
type Adaptive struct {
	// minConcurrency is the least that a limit is lowered to, from 1 to 10000. If absent, it is 1.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 10000",message="write a number from 1 to 10000"
	MinConcurrency *int32 `json:"minConcurrency,omitempty"`
}

// Tenancy splits objects into tenants.
//
// +kubebuilder:validation:XValidation:rule="(self.by == 'Label') == has(self.label)",fieldPath=".label",message="label goes with by: Label and nothing else, as in {by: Label, label: team}"
type Tenancy struct {
	// by is what names an object's tenant: its Namespace, a Label, or the Operator's own function.
	// Objects that have none share one default tenant.
	// +required
	By TenantSource `json:"by"`

	// label is the key of the label whose value is the tenant. It goes with by: Label.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')`,message="write a label's key alone, such as team or example.com/team"
	Label string `json:"label,omitempty"`
}

// TenantSource is what names an object's tenant.
//
// +kubebuilder:validation:Enum=Namespace;Label;Operator
type TenantSource string

// The values of TenantSource.
const (
	TenantByNamespace TenantSource = "Namespace"
	TenantByLabel     TenantSource = "Label"
	TenantByOperator  TenantSource = "Operator"
)
