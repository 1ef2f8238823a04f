package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConcurrencyPolicy sets how hard the controllers of a kind work, while they run.
// It binds only operators that are built with the Sluice library.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations={"helm.sh/resource-policy=keep","argocd.argoproj.io/sync-options=Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune=disabled"}
// +kubebuilder:resource:scope=Cluster,shortName=cpolicy,categories=sluice
// +kubebuilder:printcolumn:name="Group",type=string,JSONPath=`.spec.target.group`
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.target.kind`
// +kubebuilder:printcolumn:name="Reconciles",type=integer,JSONPath=`.spec['maxConcurrentReconciles','autoConcurrency.max']`
// +kubebuilder:printcolumn:name="Async",type=integer,JSONPath=`.spec.maxInFlightAsync`
// +kubebuilder:printcolumn:name="Paused",type=boolean,JSONPath=`.spec.paused`
// +kubebuilder:printcolumn:name="Enforced",type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].reason`
// +kubebuilder:printcolumn:name="Opens",type=string,JSONPath=`.status.nextOpening`
// +kubebuilder:printcolumn:name="Closes",type=string,JSONPath=`.status.nextClosing`
// +kubebuilder:printcolumn:name="Controllers",type=integer,JSONPath=`.status.matchedControllers`,priority=1
// +kubebuilder:printcolumn:name="Operator",type=string,JSONPath=`.spec.target.operator`,priority=1
// +kubebuilder:printcolumn:name="Objects",type=string,JSONPath=`.spec.target.objects`,priority=1
// +kubebuilder:printcolumn:name="Budget",type=string,JSONPath=`.spec.budget`,priority=1
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`,priority=1
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ConcurrencyPolicy struct {
	metav1.TypeMeta `json:",inline"`

	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec names the controllers to govern and their limits.
	// +required
	Spec ConcurrencyPolicySpec `json:"spec"`

	// status says whether the policy is in force. Only the Sluice operator writes it; without the
	// operator it stays empty and the policy applies all the same.
	// +optional
	Status ConcurrencyPolicyStatus `json:"status,omitzero"`
}

// ConcurrencyPolicySpec is a target and at least one setting.
//
// +kubebuilder:validation:XValidation:rule="has(self.paused) || has(self.maxConcurrentReconciles) || has(self.autoConcurrency) || has(self.maxInFlightAsync) || has(self.reconcileTimeout) || has(self.async) || has(self.backoff) || has(self.debounce) || has(self.minInterval) || has(self.polling) || has(self.rateLimit) || has(self.apiRateLimit) || has(self.adaptive) || has(self.tenancy) || has(self.budget) || (has(self.unset) && size(self.unset) > 0)",message="the policy sets nothing; add a setting, such as maxConcurrentReconciles: 8"
// +kubebuilder:validation:XValidation:rule="!has(self.unset) || !self.unset.exists(s, (s == 'paused' && has(self.paused)) || (s == 'maxConcurrentReconciles' && has(self.maxConcurrentReconciles)) || (s == 'autoConcurrency' && has(self.autoConcurrency)) || (s == 'maxInFlightAsync' && has(self.maxInFlightAsync)) || (s == 'reconcileTimeout' && has(self.reconcileTimeout)) || (s == 'async.timeout' && has(self.async) && has(self.async.timeout)) || (s == 'async.whenFull' && has(self.async) && has(self.async.whenFull)) || (s == 'backoff.baseDelay' && has(self.backoff) && has(self.backoff.baseDelay)) || (s == 'backoff.maxDelay' && has(self.backoff) && has(self.backoff.maxDelay)) || (s == 'backoff.jitterPercent' && has(self.backoff) && has(self.backoff.jitterPercent)) || (s == 'backoff.quietRetries' && has(self.backoff) && has(self.backoff.quietRetries)) || (s == 'backoff.quietConflicts' && has(self.backoff) && has(self.backoff.quietConflicts)) || (s == 'backoff.interruptedBy' && has(self.backoff) && has(self.backoff.interruptedBy)) || (s == 'backoff.retryRate' && has(self.backoff) && has(self.backoff.retryRate)) || (s == 'backoff.maxRetryAfter' && has(self.backoff) && has(self.backoff.maxRetryAfter)) || (s == 'debounce' && has(self.debounce)) || (s == 'minInterval' && has(self.minInterval)) || (s == 'polling' && has(self.polling)) || (s == 'rateLimit' && has(self.rateLimit)) || (s == 'apiRateLimit' && has(self.apiRateLimit)) || (s == 'adaptive' && has(self.adaptive)) || (s == 'tenancy' && has(self.tenancy)) || (s == 'budget' && has(self.budget)))",fieldPath=".unset",message="a setting is both set and unset; remove it from one of the two places"
// +kubebuilder:validation:XValidation:rule="!has(self.adaptive) || !has(self.adaptive.minConcurrency) || ((!has(self.maxConcurrentReconciles) || self.adaptive.minConcurrency <= self.maxConcurrentReconciles) && (!has(self.maxInFlightAsync) || self.adaptive.minConcurrency <= self.maxInFlightAsync))",fieldPath=".adaptive.minConcurrency",message="minConcurrency is over this policy's maxConcurrentReconciles or maxInFlightAsync; lower it, or raise the limit"
// +kubebuilder:validation:XValidation:rule="!has(self.adaptive) || !has(self.adaptive.minConcurrency) || !has(self.autoConcurrency) || self.adaptive.minConcurrency <= self.autoConcurrency.max",fieldPath=".adaptive.minConcurrency",message="minConcurrency is over autoConcurrency.max; lower it, or raise the limit"
// +kubebuilder:validation:XValidation:rule="!has(self.autoConcurrency) || !has(self.maxConcurrentReconciles)",fieldPath=".autoConcurrency",message="it takes the place of maxConcurrentReconciles; remove one of the two"
// +kubebuilder:validation:XValidation:rule="!has(self.target.objects) || !(has(self.autoConcurrency) || has(self.reconcileTimeout) || has(self.async) || has(self.backoff) || has(self.debounce) || has(self.minInterval) || has(self.polling) || has(self.apiRateLimit) || has(self.adaptive) || has(self.tenancy) || has(self.budget) || (has(self.unset) && self.unset.exists(s, !(s in ['paused', 'maxConcurrentReconciles', 'maxInFlightAsync', 'rateLimit']))))",fieldPath=".target.objects",message="a policy with objects may set only paused, maxConcurrentReconciles, maxInFlightAsync and rateLimit; move the other settings to a policy without objects"
type ConcurrencyPolicySpec struct {
	// target selects the controllers that the policy governs.
	// +required
	Target Target `json:"target"`

	// priority decides between policies that set the same thing: the higher wins, then the
	// narrower target, then the older policy, then the name. If absent, it is 0.
	// +optional
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	Priority int32 `json:"priority,omitempty"`

	// expiresAt is when the policy stops applying by itself, such as 2027-01-01T00:00:00Z.
	// If absent, it applies until it is deleted.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	Limits `json:",inline"`

	// unset takes these settings back to the code's values, whatever weaker policies say.
	// async and backoff stand for those of their fields that this policy does not set.
	// budget lifts the budgets of weaker policies that have the same target.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:Enum=paused;maxConcurrentReconciles;autoConcurrency;maxInFlightAsync;reconcileTimeout;async.timeout;async.whenFull;backoff.baseDelay;backoff.maxDelay;backoff.jitterPercent;backoff.quietRetries;backoff.quietConflicts;backoff.interruptedBy;backoff.retryRate;backoff.maxRetryAfter;debounce;minInterval;polling;rateLimit;apiRateLimit;adaptive;tenancy;budget;async;backoff
	Unset []Setting `json:"unset,omitempty"`

	// budget is one sum over every controller that the target matches. Budgets with the same
	// target and scope compete by priority; all others apply together.
	// +optional
	Budget *Budget `json:"budget,omitempty"`
}

// Target selects controllers by the kind that they reconcile.
type Target struct {
	// group is the kind's API group, such as apps. "*" matches every group, and "*.example.com"
	// every group that ends so. If absent, it is the core group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self in ['', '*'] || self.matches('^([*][.])?[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')`,message="write the API group alone, in lower case, such as apps, '*.example.com' or '*'; a version goes in target.version"
	Group string `json:"group,omitempty"`

	// kind is the kind as a manifest spells it, such as Deployment, or "*" for every kind.
	// Only "*" matches a controller whose kind Sluice cannot tell.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule=`self == '*' || self.matches('^[A-Za-z][-A-Za-z0-9]*$')`,message="write one kind as a manifest spells it, such as Deployment, or '*' for every kind"
	Kind string `json:"kind"`

	// version is the API version that the controller watches, such as v1. If absent, any matches.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([a-z][-a-z0-9]*)?$')`,message="write the version alone, such as v1 or v1beta1, or remove it to match any"
	Version string `json:"version,omitempty"`

	// operator is the name of the operator, as its ConcurrencyReport gives it. If absent, any matches.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self != '*'",message="remove operator to match any"
	Operator string `json:"operator,omitempty"`

	// operatorNamespace is the namespace of the operator's ConcurrencyReport, which is where it runs.
	// It tells installations of one operator apart, and selects no objects. If absent, any matches.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')`,message="write one namespace's exact name, such as team-a-system, or remove operatorNamespace to match any"
	OperatorNamespace string `json:"operatorNamespace,omitempty"`

	// controller is the name of the controller, as its metrics give it. If absent, any matches.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self != '*'",message="remove controller to match any"
	Controller string `json:"controller,omitempty"`

	// objects narrows the policy to some of the kind's objects. It may then set only paused, which
	// is decided for each object, and maxConcurrentReconciles, maxInFlightAsync and rateLimit, which
	// cap the selected objects together and never raise the controller's own limits.
	// If absent, the policy is for whole controllers.
	// +optional
	Objects *ObjectSelector `json:"objects,omitempty"`

	// windows, at most 16, make the policy apply only inside one of them. Each process goes by its
	// own clock. If absent, it applies at all times.
	// +optional
	Windows *Windows `json:"windows,omitempty"`
}

// ConcurrencyPolicyStatus says whether a policy is in force, and where.
type ConcurrencyPolicyStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Accepted and Enforced.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// nextOpening is when target.windows next open. If absent, they will not, or never close.
	// +optional
	NextOpening *metav1.Time `json:"nextOpening,omitempty"`

	// nextClosing is when they next close, or the policy expires inside one. If absent, neither is in sight.
	// +optional
	NextClosing *metav1.Time `json:"nextClosing,omitempty"`

	// matchedControllers is the number of controllers that the target selects. The replicas of an
	// operator count once. If absent, there are none.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MatchedControllers int32 `json:"matchedControllers,omitempty"`

	// controllers are at most ten of them, those that need attention first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Controllers []MatchedController `json:"controllers,omitempty"`
}

// MatchedController says how a policy fares in one controller, over all replicas of its operator.
type MatchedController struct {
	// operator is the name that target.operator matches.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Operator string `json:"operator"`

	// name is the name that target.controller matches. If absent, the entry stands for
	// controllers that an abridged report leaves out.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Name string `json:"name,omitempty"`

	// group is the API group of the governed kind. If absent, it is the core group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`

	// kind is the governed kind. It is absent when name is.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind,omitempty"`

	// reason is the reason that the Enforced condition would have for this controller alone.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`
}

// ConcurrencyPolicyList is a list of policies.
//
// +kubebuilder:object:root=true
type ConcurrencyPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ConcurrencyPolicy `json:"items"`
}
