package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ConcurrencyReport is what one manager says of itself: the limits in force, their policies and
// its load. The library writes it, and removes it on a clean stop.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations={"helm.sh/resource-policy=keep","argocd.argoproj.io/sync-options=Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune=disabled"}
// +kubebuilder:resource:shortName=creport,categories=sluice
// +kubebuilder:printcolumn:name="Operator",type=string,JSONPath=`.spec.operator`
// +kubebuilder:printcolumn:name="Role",type=string,JSONPath=`.spec.role`
// +kubebuilder:printcolumn:name="Policies",type=string,JSONPath=`.spec.policyWatch.state`
// +kubebuilder:printcolumn:name="Reported",type=date,JSONPath=`.spec.reportedAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ConcurrencyReport struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the manager's own account.
	// +required
	Spec ConcurrencyReportSpec `json:"spec"`

	// status holds the process's shares of cluster budgets. The Sluice operator writes it.
	// +optional
	Status ConcurrencyReportStatus `json:"status,omitzero"`
}

// ConcurrencyReportSpec is a manager's account of itself.
type ConcurrencyReportSpec struct {
	// operator is the name that a policy's target.operator matches.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Operator string `json:"operator"`

	// instance is the pod's name, or outside a cluster the host's.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Instance string `json:"instance,omitempty"`

	// role is Leader, or Standby while the manager waits for its lease.
	// +required
	Role Role `json:"role"`

	// container stays the same when the process's container restarts. It is a hash of the operator's
	// name, the pod's name, the process ID and the command line. If absent, it is not known.
	// +optional
	Container Tenure `json:"container,omitzero"`

	// lease is the leader lease that the manager holds, as NAMESPACE/NAME. If absent, it holds none
	// that is known.
	// +optional
	Lease Tenure `json:"lease,omitzero"`

	// reportedAt is when this account was taken, by the process's own clock.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	ReportedAt metav1.Time `json:"reportedAt"`

	// policyWatch says whether the process can read policies.
	// +required
	PolicyWatch PolicyWatch `json:"policyWatch"`

	// policies are the unexpired policies that match one of the controllers, at the generation
	// that the process has applied, whether they won or lost. One that is in selections may be left
	// out, if it has neither unknownSettings nor overriddenSettings.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	Policies []AppliedPolicy `json:"policies,omitempty"`

	// selections has the generation of each of those policies that has target.objects. Its key is the
	// first 6 bytes of the SHA-256 of its UID, in URL-safe base64, so that thousands take little room.
	// +optional
	// +mapType=atomic
	// +kubebuilder:validation:MaxProperties=5000
	Selections map[string]int64 `json:"selections,omitempty"`

	// emptySelections are the keys in selections, sorted, of the policies that select nothing but are
	// left out of policies.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=16
	EmptySelections []string `json:"emptySelections,omitempty"`

	// windowsAt is when the process last found which of those policies are inside their windows, by its
	// own clock. If absent, none has windows.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	WindowsAt *metav1.Time `json:"windowsAt,omitempty"`

	// skippedPolicies are those that the process could not use. The last good generation of each,
	// if there was one, stays in force.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	SkippedPolicies []SkippedPolicy `json:"skippedPolicies,omitempty"`

	// controllers are the governed controllers.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	Controllers []ControllerReport `json:"controllers,omitempty"`

	// ungoverned are the first 100, by name, of the controllers that were added to the manager and
	// cannot be governed. They ignore policies.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Ungoverned []UngovernedController `json:"ungoverned,omitempty"`

	// budgets are the budgets in force.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	Budgets []BudgetReport `json:"budgets,omitempty"`

	// clusterBudgets is what the process wants and holds of the budgets of scope Cluster.
	// If absent, it has never been under one.
	// +optional
	ClusterBudgets ClusterBudgets `json:"clusterBudgets,omitzero"`

	// abridged is true when some controllers lack defaults, limits and sources, or are left out,
	// because the whole account would not fit in one object.
	// +optional
	Abridged bool `json:"abridged,omitempty"`
}

// Tenure is something that only one process has at a time. So a process is dead once a later one has it.
type Tenure struct {
	// name says what the process has.
	// +required
	// +kubebuilder:validation:MaxLength=512
	Name string `json:"name"`

	// since is when the process got it, by its own clock.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Since metav1.Time `json:"since"`
}

// Role says whether a manager holds its lease.
//
// +kubebuilder:validation:Enum=Leader;Standby
type Role string

// The values of Role. A manager without leader election is a leader.
const (
	RoleLeader  Role = "Leader"
	RoleStandby Role = "Standby"
)

// PolicyWatch says whether a process can read policies.
type PolicyWatch struct {
	// state is Starting, Watching, CRDMissing, Forbidden or Unreachable.
	// +required
	// +kubebuilder:validation:MaxLength=64
	State WatchState `json:"state"`

	// message gives the cause and the fix when policies cannot be read.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
}

// WatchState is the state of a process's watch on policies.
type WatchState string

// The values of WatchState.
const (
	// WatchStarting means that the API server has not answered yet.
	WatchStarting WatchState = "Starting"
	// WatchWatching means that policies are up to date.
	WatchWatching WatchState = "Watching"
	// WatchCRDMissing means that there are no policies, so the code's values hold.
	WatchCRDMissing WatchState = "CRDMissing"
	// WatchForbidden means that an RBAC rule is missing. The last good limits hold.
	WatchForbidden WatchState = "Forbidden"
	// WatchUnreachable means that requests fail for another reason. The last good limits hold.
	WatchUnreachable WatchState = "Unreachable"
)

// PolicyVersion identifies one generation of one policy.
type PolicyVersion struct {
	// name is the policy's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// uid is the policy's UID.
	// +required
	UID types.UID `json:"uid"`

	// generation is the policy's generation.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Generation int64 `json:"generation"`
}

// AppliedPolicy is a policy that a process has taken into account.
type AppliedPolicy struct {
	PolicyVersion `json:",inline"`

	// unknownSettings are those that the process ignores, because its library is older than the CRD.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=128
	UnknownSettings []string `json:"unknownSettings,omitempty"`

	// overriddenSettings are those that a policy with target.objects loses to another with the same target.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	OverriddenSettings []Setting `json:"overriddenSettings,omitempty"`

	// selectsNothing is true if the policy has target.objects, and the process's caches hold no such
	// object. If absent, they hold one, or that is not known.
	// +optional
	SelectsNothing bool `json:"selectsNothing,omitempty"`
}

// SkippedPolicy is a policy that a process could not use.
type SkippedPolicy struct {
	PolicyVersion `json:",inline"`

	// message says what is wrong with it.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// BudgetReport is the state of one budget in one process.
type BudgetReport struct {
	// policy is the name of the policy that sets the budget. If absent, the code sets it.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Policy string `json:"policy,omitempty"`

	// scope is Process, Tenant or Cluster.
	// +required
	Scope BudgetScope `json:"scope"`

	// limits are the budget's sums, in the shape of a policy's spec.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Limits ReportedLimits `json:"limits,omitzero"`

	// running is the number of reconciles that count towards it, over all tenants.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Running int32 `json:"running,omitempty"`

	// asyncInFlight is the number of async calls that count towards it, over all tenants.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	AsyncInFlight int32 `json:"asyncInFlight,omitempty"`

	// waiting is the number of keys that it holds back.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Waiting int32 `json:"waiting,omitempty"`
}

// ConcurrencyReportList is a list of reports.
//
// +kubebuilder:object:root=true
type ConcurrencyReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ConcurrencyReport `json:"items"`
}
