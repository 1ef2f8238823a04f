package v1alpha1

// Budget is one sum over every controller that a target matches.
//
// +kubebuilder:validation:XValidation:rule="has(self.maxConcurrentReconciles) || has(self.maxInFlightAsync) || has(self.rateLimit)",message="set maxConcurrentReconciles, maxInFlightAsync or rateLimit, or remove budget"
// +kubebuilder:validation:XValidation:rule="!has(self.exceptions) || (has(self.scope) && self.scope == 'Tenant')",fieldPath=".exceptions",message="exceptions are for tenants; add scope: Tenant, or remove them"
type Budget struct {
	// scope is what the sum is taken over: each Process, each Tenant in a process, or the whole
	// Cluster, which needs the Sluice operator. If absent, it is Process.
	// +optional
	Scope BudgetScope `json:"scope,omitempty"`

	// maxConcurrentReconciles is the most reconciles that run at once, from 1 to 10000.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self != 0",message="write a number from 1 to 10000; to stop all work, set paused: true"
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 10000",message="write a number from 1 to 10000; to lift the limit, remove it, or list it under unset to overrule other policies too"
	MaxConcurrentReconciles *int32 `json:"maxConcurrentReconciles,omitempty"`

	// maxInFlightAsync is the most async calls that run at once, from 1 to 10000.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self != 0",message="write a number from 1 to 10000; to stop all work, set paused: true"
	// +kubebuilder:validation:XValidation:rule="self >= 0 && self <= 10000",message="write a number from 1 to 10000; to lift the limit, remove it, or list it under unset to overrule other policies too"
	MaxInFlightAsync *int32 `json:"maxInFlightAsync,omitempty"`

	// rateLimit bounds how often reconciles start.
	// +optional
	RateLimit *Rate `json:"rateLimit,omitempty"`

	// exceptions give at most 100 tenants other limits. They need scope: Tenant.
	// +optional
	Exceptions *BudgetExceptions `json:"exceptions,omitempty"`
}

// BudgetExceptions has at most one entry for each tenant.
//
// +listType=map
// +listMapKey=tenant
// +kubebuilder:validation:MaxItems=100
type BudgetExceptions []BudgetException

// BudgetException replaces some of a budget's limits for one tenant. Those that it leaves out are the budget's.
//
// +kubebuilder:validation:XValidation:rule="has(self.maxConcurrentReconciles) || has(self.maxInFlightAsync) || has(self.rateLimit)",message="set maxConcurrentReconciles, maxInFlightAsync or rateLimit, or remove the exception"
type BudgetException struct {
	// tenant is the exact name of a tenant: a namespace, unless tenancy says otherwise.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self != '' && !self.contains('*')",message="write one tenant's exact name, such as shop"
	Tenant string `json:"tenant"`

	// maxConcurrentReconciles is the most reconciles that run at once, from 1 to 10000.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 10000",message="write a number from 1 to 10000"
	MaxConcurrentReconciles *int32 `json:"maxConcurrentReconciles,omitempty"`

	// maxInFlightAsync is the most async calls that run at once, from 1 to 10000.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 10000",message="write a number from 1 to 10000"
	MaxInFlightAsync *int32 `json:"maxInFlightAsync,omitempty"`

	// rateLimit bounds how often reconciles start.
	// +optional
	RateLimit *ExceptionRate `json:"rateLimit,omitempty"`
}

// Rate would not do: Kubernetes 1.29 finds the rules of a Duration too costly for a list.

// ExceptionRate is a token bucket, and is written as every other rate is.
type ExceptionRate struct {
	// count is how many are allowed in each period, from 1 to 1000000.
	// +required
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 1000000",message="write a number from 1 to 1000000"
	Count int32 `json:"count"`

	// per is the period, such as 1m, and at most 24h. If absent, it is 1s.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') && duration(self) > duration('0s') && duration(self) <= duration('24h')`,message="write a period above zero and of at most 24h, such as 1s or 1m"
	Per string `json:"per,omitempty"`

	// burst is how many may go at once after a lull, from 1 to 1000000. If absent, it is count.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 1000000",message="write a number from 1 to 1000000"
	Burst *int32 `json:"burst,omitempty"`
}

// BudgetScope is what a budget's sum is taken over.
//
// +kubebuilder:validation:Enum=Process;Tenant;Cluster
type BudgetScope string

// The values of BudgetScope.
const (
	ScopeProcess BudgetScope = "Process"
	ScopeTenant  BudgetScope = "Tenant"
	ScopeCluster BudgetScope = "Cluster"
)
