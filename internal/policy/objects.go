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
			byTarget[key] = append(byTarget[key], p)
			won[p] = &v1alpha1.Limits{}
		}
	}
	for _, key := range order {
		for i := range Settings {
			s := &Settings[i]
			rivals := byTarget[key]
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
			r.ObjectDecisions = append(r.ObjectDecisions, ObjectDecision{decision, WithoutWindows(rivals[0].Spec.Target)})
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

// OverriddenForObjects returns the settings that each of some policies with objects loses to another
// with the same target. That is the same in every controller that they match.
func OverriddenForObjects(policies []*Policy) map[*Policy][]v1alpha1.Setting {
	byTarget := map[TargetKey][]*Policy{}
	for _, p := range policies {
		key := KeyOf(p.Spec.Target)
		byTarget[key] = append(byTarget[key], p)
	}
	overridden := map[*Policy][]v1alpha1.Setting{}
	for _, rivals := range byTarget {
		if len(rivals) == 1 {
			continue
		}
		slices.SortFunc(rivals, Compare)
		for i := range Settings {
			decision := decideSetting(&Settings[i], rivals)
			for _, loser := range decision.Losers {
				overridden[loser] = append(overridden[loser], decision.Setting)
			}
		}
	}
	return overridden
}

// DecidePaused says which policy decides paused for one object. Its Winner is nil if the code does.
func (r *Resolution) DecidePaused(object Object) Decision {
	covering := slices.DeleteFunc(slices.Clone(r.Matched), func(p *Policy) bool { return !p.Selects(object) })
	return decideSetting(settingNamed(v1alpha1.SettingPaused), covering)
}

// PauseLoss says that a stronger policy with other objects decides paused the other way.
type PauseLoss struct {
	Winner *Policy
	// Whole is true if it does so for all of the loser's objects, and false for some.
	Whole bool
}

// PauseLosses finds the rules whose objects include, or are among, those of such a policy.
func (r *Resolution) PauseLosses() map[*Policy]PauseLoss {
	losses := map[*Policy]PauseLoss{}
	// stronger has the rules so far, by their value.
	stronger := map[bool][]*Policy{}
	for _, rule := range r.ObjectRules {
		if rule.Limits.Paused == nil {
			continue
		}
		paused := *rule.Limits.Paused
		for _, rival := range stronger[!paused] {
			if CoversObjects(rival.Spec.Target.Objects, rule.Objects()) {
				losses[rule.Policy] = PauseLoss{Winner: rival, Whole: true}
				break
			}
			if losses[rule.Policy].Winner == nil && CoversObjects(rule.Objects(), rival.Spec.Target.Objects) {
				losses[rule.Policy] = PauseLoss{Winner: rival}
			}
		}
		if !losses[rule.Policy].Whole {
			stronger[paused] = append(stronger[paused], rule.Policy)
		}
	}
	return losses
}
