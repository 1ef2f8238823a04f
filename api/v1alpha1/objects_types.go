package v1alpha1

// ObjectSelector selects some of a kind's objects. All that is given must match.
//
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) || has(self.names) || has(self.selector) || has(self.deleting)",message="select objects, as in namespaces: [shop], names: [checkout] or selector: {matchLabels: {tier: batch}}; or remove objects to mean the whole kind"
type ObjectSelector struct {
	// namespaces are those of the objects, at most 100. An object without a namespace is in none of
	// them. If absent, any matches.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="list a namespace, as in [shop], or remove namespaces to match any"
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')`,message="write one namespace's exact name, such as shop"
	Namespaces []string `json:"namespaces,omitempty"`

	// names are those of the objects, at most 100. If absent, any matches.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="list a name, as in [checkout], or remove names to match any"
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:XValidation:rule=`self.matches('^[^/%*]+$')`,message="write one object's exact name, such as checkout; its namespace goes in namespaces"
	Names []string `json:"names,omitempty"`

	// selector selects objects by their labels. If absent, any labels match.
	// +optional
	Selector *LabelSelector `json:"selector,omitempty"`

	// deleting, if true, selects the objects that have a deletion timestamp or are gone, and if false,
	// the others. If absent, both match.
	// +optional
	Deleting *bool `json:"deleting,omitempty"`
}

// metav1.LabelSelector would not do: its lists have no bounds, so the schema could not check them.

// LabelSelector is Kubernetes' usual selector of labels. All that is given must match.
//
// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="give a label, as in matchLabels: {tier: batch}, or remove selector"
type LabelSelector struct {
	// matchLabels are labels that an object must have, at most 16.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule=`self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !key.matches('^[^/]{254}'))`,message="write each label's key alone, such as tier or example.com/tier"
	MatchLabels map[string]LabelValue `json:"matchLabels,omitempty"`

	// matchExpressions are further conditions on an object's labels, at most 16.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// LabelRequirement is a condition on one label.
//
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",fieldPath=".values",message="In and NotIn need values, as in values: [batch], and Exists and DoesNotExist take none"
type LabelRequirement struct {
	// key is the label's key.
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !self.matches('^[^/]{254}')`,message="write a label's key alone, such as tier or example.com/tier"
	Key string `json:"key"`

	// operator is In, NotIn, Exists or DoesNotExist.
	// +required
	Operator LabelOperator `json:"operator"`

	// values go with In and NotIn, at most 100.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Values []LabelValue `json:"values,omitempty"`
}

// LabelValue is the value of a label.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule=`self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')`,message="write one exact value of a label, such as batch"
type LabelValue string

// LabelOperator says how a label is compared with values.
//
// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
// +kubebuilder:validation:MaxLength=12
type LabelOperator string

// The values of LabelOperator.
const (
	LabelIn           LabelOperator = "In"
	LabelNotIn        LabelOperator = "NotIn"
	LabelExists       LabelOperator = "Exists"
	LabelDoesNotExist LabelOperator = "DoesNotExist"
)
