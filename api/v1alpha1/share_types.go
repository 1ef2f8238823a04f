package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterBudgets is a process's side of its exchange with the Sluice operator about the budgets of
// scope Cluster. The operator's side is the report's status.
type ClusterBudgets struct {
	// request grows each time the process wants an answer, and when claims come or go.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Request int64 `json:"request"`

	// acknowledged is the status.revision that the claims take into account. If absent, none is.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Acknowledged string `json:"acknowledged,omitempty"`

	// claims has an entry for each sum of each cluster budget in force.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=300
	Claims []BudgetClaim `json:"claims,omitempty"`
}

// BudgetSum identifies one sum of one cluster budget.
type BudgetSum struct {
	// budget is a hash of the target, so it stays the same when another policy takes the budget over.
	// +required
	// +kubebuilder:validation:MaxLength=32
	Budget string `json:"budget"`

	// resource is what the sum counts: Reconciles, AsyncCalls or Rate. Amounts of the first two are
	// slots. Amounts of Rate are billionths of a start per second.
	// +required
	// +kubebuilder:validation:MaxLength=32
	Resource BudgetResource `json:"resource"`
}

// BudgetResource is what a sum counts.
type BudgetResource string

// The values of BudgetResource.
const (
	// ResourceReconciles is a budget's maxConcurrentReconciles.
	ResourceReconciles BudgetResource = "Reconciles"
	// ResourceAsyncCalls is a budget's maxInFlightAsync.
	ResourceAsyncCalls BudgetResource = "AsyncCalls"
	// ResourceRate is a budget's rateLimit.
	ResourceRate BudgetResource = "Rate"
)

// BudgetClaim is what one process wants and holds of one sum.
type BudgetClaim struct {
	BudgetSum `json:",inline"`

	// policy is the name of the policy that sets the budget.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Policy string `json:"policy"`

	// state is Shared, Shrinking, NoAnswer or Disconnected. In the last two the process runs one at
	// a time, outside the sum.
	// +required
	// +kubebuilder:validation:MaxLength=64
	State ClaimState `json:"state"`

	// limit is the whole sum, as the process knows it.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Limit int64 `json:"limit"`

	// wanted is what the process could use. If absent, it has no work.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Wanted int64 `json:"wanted,omitempty"`

	// held is what the process allows itself, or what still runs if that is more. If absent, it is 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Held int64 `json:"held,omitempty"`
}

// ClaimState says what a process goes by for one sum.
type ClaimState string

// The values of ClaimState.
const (
	// ClaimShared means that the process keeps to its share, which is zero until it is given one.
	ClaimShared ClaimState = "Shared"
	// ClaimShrinking means that the sum was lowered, and the process still has its share of the old one.
	ClaimShrinking ClaimState = "Shrinking"
	// ClaimNoAnswer means that the process has had work, no share and no answer for a minute.
	ClaimNoAnswer ClaimState = "NoAnswer"
	// ClaimDisconnected means that the process has been unable to write its report for a minute.
	ClaimDisconnected ClaimState = "Disconnected"
)

// ConcurrencyReportStatus is the Sluice operator's answer to spec.clusterBudgets.
type ConcurrencyReportStatus struct {
	// allocator identifies the run of the operator that wrote this. A new leader puts its own in
	// every report before it raises a share, so that a late write of the old leader fails.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Allocator string `json:"allocator,omitempty"`

	// request is the last spec.clusterBudgets.request that was answered.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Request int64 `json:"request,omitempty"`

	// revision changes whenever shares does.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Revision string `json:"revision,omitempty"`

	// unresponsive is true while others wait for a part of the process's shares, and it has not
	// answered for so long that it may be dead.
	// +optional
	Unresponsive bool `json:"unresponsive,omitempty"`

	// shares has an entry for each claim.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=300
	Shares []BudgetShare `json:"shares,omitempty"`
}

// BudgetShare is one process's part of one sum.
type BudgetShare struct {
	BudgetSum `json:",inline"`

	// amount is what the process may use.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Amount int64 `json:"amount"`

	// limit is the whole sum that the amount was cut from.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Limit int64 `json:"limit"`

	// reserved is what is kept from other processes until this one acknowledges the revision.
	// If absent, it is the amount.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Reserved int64 `json:"reserved,omitempty"`

	// ungranted is true if the process has said for too long that it holds more than it was ever
	// given. The excess then no longer keeps other processes from starting work.
	// +optional
	Ungranted bool `json:"ungranted,omitempty"`

	// since is when the amount last changed. It decides whose turn it is.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Since metav1.Time `json:"since"`
}
