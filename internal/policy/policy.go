// Package policy decides what a set of ConcurrencyPolicies means for a controller.
//
// It is the only copy of the matching and precedence rules, shared by the library, the operator,
// the webhook and the plugin. Its functions are pure: they read no clock and change no argument.
package policy

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Policy is one generation of a ConcurrencyPolicy. It is never changed once made.
type Policy struct {
	v1alpha1.PolicyVersion

	Created time.Time
	Spec    v1alpha1.ConcurrencyPolicySpec
	// Unknown holds the paths of settings that this build does not know and ignores.
	Unknown []string

	// These are the target's selector and windows, read once. A Policy that New did not make reads them at each use.
	labels    labels.Selector
	timetable *timetable
}

// New returns a policy, without checking it.
func New(version v1alpha1.PolicyVersion, created time.Time, spec v1alpha1.ConcurrencyPolicySpec) *Policy {
	p := &Policy{PolicyVersion: version, Created: created, Spec: spec}
	if objects := spec.Target.Objects; objects != nil && objects.Selector != nil {
		p.labels = readSelector(objects.Selector)
	}
	if spec.Target.Windows != nil {
		p.timetable = newTimetable(*spec.Target.Windows)
	}
	return p
}

// FromObject returns the Policy of a typed object, without checking it.
func FromObject(object *v1alpha1.ConcurrencyPolicy) *Policy {
	version := v1alpha1.PolicyVersion{Name: object.Name, UID: object.UID, Generation: object.Generation}
	return New(version, object.CreationTimestamp.Time, object.Spec)
}

// Expired reports whether the policy has stopped applying.
func (p *Policy) Expired(now time.Time) bool {
	return p.Spec.ExpiresAt != nil && !now.Before(p.Spec.ExpiresAt.Time)
}

// Without returns the policy as a library sees it that does not know these settings.
func (p *Policy) Without(unknown []string) *Policy {
	isUnknown := func(name v1alpha1.Setting) bool { return slices.Contains(unknown, string(name)) }
	rest := *p
	rest.Spec.Limits = v1alpha1.Limits{}
	rest.Spec.Unset = slices.DeleteFunc(slices.Clone(p.Spec.Unset), isUnknown)
	if isUnknown(v1alpha1.SettingBudget) {
		rest.Spec.Budget = nil
	}
	for i := range Settings {
		if s := &Settings[i]; s.isSet(&p.Spec.Limits) && !isUnknown(s.Name) {
			s.copy(&rest.Spec.Limits, &p.Spec.Limits)
		}
	}
	return &rest
}

// Controller is what the rules need to know of a governed controller.
type Controller struct {
	Operator string
	// Namespace is that of the operator's report.
	Namespace string
	Name      string
	Kind      schema.GroupVersionKind
	// WatchedKinds is only for a controller without a kind.
	WatchedKinds []v1alpha1.WatchedKind

	// Defaults are the code's own limits, below every policy.
	Defaults v1alpha1.Limits
	// DefaultBudget is the code's own budget, below every policy. It may be nil.
	DefaultBudget *v1alpha1.Budget
	// DefaultBudgetName keeps DefaultBudget apart from the code's budgets of other names.
	DefaultBudgetName string
	// Ceiling caps maxConcurrentReconciles. Zero is no cap.
	Ceiling int32
}

// ControllerOf returns the Controller that an entry of a process's report describes.
// A report does not say which controllers share the code's budget, so DefaultBudget is nil.
func ControllerOf(process *v1alpha1.ConcurrencyReport, report *v1alpha1.ControllerReport) Controller {
	return Controller{
		Operator:  process.Spec.Operator,
		Namespace: process.Namespace,
		Name:      report.Name,
		Kind:      schema.GroupVersionKind{Group: report.Group, Version: report.Version, Kind: report.Kind},
		Defaults:  report.Defaults.Limits,
		Ceiling:   report.Ceiling,

		WatchedKinds: report.WatchedKinds,
	}
}
