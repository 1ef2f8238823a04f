package v1alpha1

import "encoding/json"

// ControllerReport is the state of one governed controller.
type ControllerReport struct {
	// name is the name that a policy's target.controller matches.
	// +required
	// +kubebuilder:validation:MaxLength=512
	Name string `json:"name"`

	// group is the API group of the governed kind. If absent, it is the core group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`

	// version is the API version that the controller watches.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version"`

	// kind is the governed kind. It is empty, as is version, if Sluice cannot tell it or there is none.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// watchedKinds are those that a controller without a kind watches. A policy for one of them is
	// unsupported here.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	WatchedKinds []WatchedKind `json:"watchedKinds,omitempty"`

	// ceiling is the most concurrency that the code allows. If absent, it sets none, but one worker
	// in the code is then raised only by a policy that names the controller or its kind.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Ceiling int32 `json:"ceiling,omitempty"`

	// defaults are the code's own limits, in the shape of a policy's spec.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Defaults ReportedLimits `json:"defaults,omitzero"`

	// limits are the limits in force, in the shape of a policy's spec.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Limits ReportedLimits `json:"limits,omitzero"`

	// sources name the policy behind each limit. A limit that none lists comes from the code.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Sources []LimitSource `json:"sources,omitempty"`

	// objectSources name the policies with target.objects that decide something here, and what.
	// A report that has spec.selections leaves them out if there would be many.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	ObjectSources []LimitSource `json:"objectSources,omitempty"`

	// unsupported are settings that were asked for and cannot work in this controller.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Unsupported []UnsupportedSetting `json:"unsupported,omitempty"`

	// load is the work that runs and waits. If absent, there is none.
	// +optional
	Load Load `json:"load,omitzero"`
}

// WatchedKind is a kind that a controller watches.
type WatchedKind struct {
	// group is its API group. If absent, it is the core group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`

	// version is the API version that is watched.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version"`

	// kind is its name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
}

// ReportedLimits are Limits that the report's schema leaves unchecked: a policy's rules would
// cost too much over thousands of controllers.
type ReportedLimits struct {
	Limits `json:",inline"`
}

// UnmarshalJSON reads malformed limits as absent, so that one bad report cannot fail a whole list.
func (l *ReportedLimits) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &l.Limits) != nil {
		l.Limits = Limits{}
	}
	return nil
}

// LimitSource is a policy and the settings that it decides for a controller.
type LimitSource struct {
	// policy is the name of an entry in spec.policies, which gives its UID and generation.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Policy string `json:"policy"`

	// settings are those that the policy sets or unsets, and wins.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	Settings []Setting `json:"settings"`
}

// UnsupportedSetting is a setting that cannot work in a controller.
type UnsupportedSetting struct {
	// setting is its path under a policy's spec.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Setting Setting `json:"setting"`

	// policy is the one policy whose value is ignored, so that it outranks no other. If absent, the
	// setting does nothing here, whoever sets it.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Policy string `json:"policy,omitempty"`

	// message gives the cause and the fix.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Message string `json:"message"`
}
