package policy

import (
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
)

// ObjectIndex finds the policies that select an object, without trying each of them.
type ObjectIndex struct {
	policies []*Policy
	// Each policy is listed under the values of one of its terms, or else in others.
	byName, byNamespace map[string][]int
	byLabel             map[label][]int
	others              []int
}

// label is one label of an object.
type label struct{ key, value string }

// NewObjectIndex indexes policies with objects. The slice must not change afterwards.
func NewObjectIndex(policies []*Policy) *ObjectIndex {
	x := &ObjectIndex{policies: policies, byName: map[string][]int{}, byNamespace: map[string][]int{}, byLabel: map[label][]int{}}
	for i, p := range policies {
		objects := p.Spec.Target.Objects
		switch key, values := neededLabel(objects.Selector); {
		case objects.Names != nil:
			for _, name := range sortedSet(objects.Names) {
				x.byName[name] = append(x.byName[name], i)
			}
		case values != nil:
			for _, value := range sortedSet(values) {
				x.byLabel[label{key, string(value)}] = append(x.byLabel[label{key, string(value)}], i)
			}
		case objects.Namespaces != nil:
			for _, namespace := range sortedSet(objects.Namespaces) {
				x.byNamespace[namespace] = append(x.byNamespace[namespace], i)
			}
		default:
			x.others = append(x.others, i)
		}
	}
	return x
}

// neededLabel returns a label that must have one of the values, if the selector has such a term.
func neededLabel(selector *v1alpha1.LabelSelector) (key string, values []v1alpha1.LabelValue) {
	if selector == nil {
		return "", nil
	}
	for key, value := range selector.MatchLabels {
		return key, []v1alpha1.LabelValue{value}
	}
	for _, requirement := range selector.MatchExpressions {
		if requirement.Operator == v1alpha1.LabelIn {
			return requirement.Key, requirement.Values
		}
	}
	return "", nil
}

// Selecting returns the positions of the policies that select the object, in order.
// It reuses the memory of buffer, which may be nil.
func (x *ObjectIndex) Selecting(object Object, buffer []int) []int {
	if object.LabelsUnknown {
		return x.selectingUnknown(object, buffer[:0])
	}
	found := append(buffer[:0], x.others...)
	found = append(found, x.byName[object.Name]...)
	found = append(found, x.byNamespace[object.Namespace]...)
	if len(x.byLabel) > 0 {
		for key, value := range object.Labels {
			found = append(found, x.byLabel[label{key, value}]...)
		}
	}
	found = slices.DeleteFunc(found, func(i int) bool { return !x.policies[i].Selects(object) })
	slices.Sort(found)
	return found
}

// selectingUnknown assumes whatever holds the object back: every policy that might select it does,
// unless it would only lift a pause.
func (x *ObjectIndex) selectingUnknown(object Object, found []int) []int {
	for i, p := range x.policies {
		resumes := !valueOr(p.Spec.Paused, true) || slices.Contains(p.Spec.Unset, v1alpha1.SettingPaused)
		caps := p.Spec.Limits != v1alpha1.Limits{Paused: p.Spec.Paused}
		if selectsKey(p.Spec.Target.Objects, object) && (!resumes || caps || !p.InDoubt(object)) {
			found = append(found, i)
		}
	}
	return found
}

// InDoubt reports whether a policy with objects goes by something that is not known of the object yet.
func (p *Policy) InDoubt(object Object) bool {
	objects := p.Spec.Target.Objects
	certain := objects.Selector == nil && (objects.Deleting == nil || (*objects.Deleting && object.Deleting))
	return object.LabelsUnknown && !certain
}
