package v1alpha1

// Budget is one sum over every controller that a target matches.
//
// +kubebuilder:validation:XValidation:rule="has(self.maxConcurrentReconciles) || has(self.maxInFlightAsync) || has(self.rateLimit)",message="set maxConcurrentReconciles, maxInFlightAsync or rateLimit, or remove budget"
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
