package v1alpha1

// The schema admits integers only so that a bare 5 meets the rule's message instead of a type error.
// metav1.Duration would not do: one stored 3d fails the decoding of a whole list.
//
// Keep the pattern short, here and in the rules that repeat it. Kubernetes 1.29 charges each use as if
// the value were megabytes long, and refuses a CRD whose rules cost too much in all.

// Duration is a length of time in Go's spelling, such as 500ms, 1.5s or 1h30m, of at most 24h.
//
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule=`type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$') && duration(self) <= duration('24h')`,message="write a duration of at most 24h with a unit, such as 500ms, 30s, 5m or 1h30m"
type Duration string
