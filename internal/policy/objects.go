package policy

import (
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
)

// ObjectRule is what one policy with target.objects decides for a controller.
type ObjectRule struct {
	Policy *Policy
	// Limits holds what the policy wins. MaxConcurrentReconciles, MaxInFlightAsync and RateLimit cap
	// the selected objects together, beside the controller's limits and those of every other rule.
	// Paused, if set, beats the controller's own, and that of every later rule.
	Limits v1alpha1.Limits
}

// Objects returns the rule's selection.
func (r *ObjectRule) Objects() *v1alpha1.ObjectSelector { return r.Policy.Spec.Target.Objects }

// ObjectDecision says which policy decides a setting for the objects of one target. For paused,
// policies without objects take part too.
type ObjectDecision struct {
	Decision

	Target v1alpha1.Target
}

// decideObjects fills in the rules and their decisions. wide are the matched policies without objects.
func (r *Resolution) decideObjects(wide []*Policy, controller *Controller) {
	var (
		order    []TargetKey
		byTarget = map[TargetKey][]*Policy{}
		won      = map[*Policy]*v1alpha1.Limits{}
	)
	for _, p := range r.Matched {
		if p.Spec.Target.Objects != nil {
			key := KeyOf(p.Spec.Target)
			if byTarget[key] == nil {
				order = append(order, key)
			}
			byTarget[key], won[p] = append(byTarget[key], p), &v1alpha1.Limits{}
		}
	}
	for _, key := range order {
		for i := range Settings {
			s, rivals := &Settings[i], byTarget[key]
			if !s.ForObjects {
				continue
			}
			decision := decideSetting(s, rivals)
			if decision.Winner == nil {
				continue
			}
			if s.Name == v1alpha1.SettingPaused {
				decision = decideSetting(s, slices.SortedFunc(slices.Values(slices.Concat(rivals, wide)), Compare))
			}
			r.ObjectDecisions = append(r.ObjectDecisions, ObjectDecision{decision, rivals[0].Spec.Target})
			switch limits := won[decision.Winner]; {
			case limits == nil:
			case !decision.Unset:
				s.copy(limits, &decision.Winner.Spec.Limits)
			case s.Name == v1alpha1.SettingPaused:
				paused := valueOr(controller.Defaults.Paused, false)
				limits.Paused = &paused
			}
		}
	}
	for _, p := range r.Matched {
		if limits := won[p]; limits != nil && *limits != (v1alpha1.Limits{}) {
			r.ObjectRules = append(r.ObjectRules, ObjectRule{p, *limits})
		}
	}
}

// ObjectSources groups what policies with objects decide by their policy, as a report lists it.
func (r *Resolution) ObjectSources() []v1alpha1.LimitSource {
	var decisions []Decision
	for _, d := range r.ObjectDecisions {
		if d.Winner.Spec.Target.Objects != nil {
			decisions = append(decisions, d.Decision)
		}
	}
	return sourcesOf(decisions)
}

// DecidePaused says which policy decides paused for one object. Its Winner is nil if the code does.
func (r *Resolution) DecidePaused(object Object) Decision {
	covering := slices.DeleteFunc(slices.Clone(r.Matched), func(p *Policy) bool { return !Selects(p.Spec.Target.Objects, object) })
	return decideSetting(settingNamed(v1alpha1.SettingPaused), covering)
}

// ObjectIndex finds the rules that select an object, without trying each of them.
type ObjectIndex struct {
	rules []ObjectRule
	// Each rule is listed under the values of one of its terms, or else in others.
	byName, byNamespace map[string][]int
	byLabel             map[label][]int
	others              []int
}

type label struct{ key, value string }

// NewObjectIndex indexes the rules, which must not change afterwards.
func NewObjectIndex(rules []ObjectRule) *ObjectIndex {
	x := &ObjectIndex{rules: rules, byName: map[string][]int{}, byNamespace: map[string][]int{}, byLabel: map[label][]int{}}
	for i := range rules {
		objects := rules[i].Objects()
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

// Selecting returns the positions of the rules that select the object, the strongest first.
// It reuses the memory of buffer, which may be nil.
func (x *ObjectIndex) Selecting(object Object, buffer []int) []int {
	if object.LabelsUnknown {
		return x.selectingUnknown(object, buffer[:0])
	}
	found := append(append(append(buffer[:0], x.others...), x.byName[object.Name]...), x.byNamespace[object.Namespace]...)
	if len(x.byLabel) > 0 {
		for key, value := range object.Labels {
			found = append(found, x.byLabel[label{key, value}]...)
		}
	}
	found = slices.DeleteFunc(found, func(i int) bool { return !Selects(x.rules[i].Objects(), object) })
	slices.Sort(found)
	return found
}

// selectingUnknown takes the labels for those that hold the object back: every pause by label
// selects it, and no other rule by label does.
func (x *ObjectIndex) selectingUnknown(object Object, found []int) []int {
	for i := range x.rules {
		objects := *x.rules[i].Objects()
		if objects.Selector != nil && !valueOr(x.rules[i].Limits.Paused, false) {
			continue
		}
		objects.Selector = nil
		if Selects(&objects, object) {
			found = append(found, i)
		}
	}
	return found
}
