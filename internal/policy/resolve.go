package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Resolution is what a set of policies means for one controller. It shares memory with the
// policies and the controller, so it is for reading only.
type Resolution struct {
	// Matched are the policies that select the controller and apply now, the strongest first.
	Matched []*Policy
	// Scheduled are those that select it, but are outside their windows.
	Scheduled []*Policy
	// Limits are the limits in force.
	Limits v1alpha1.Limits
	// Capped is true when the ceiling has lowered maxConcurrentReconciles, or the bounds of
	// autoConcurrency where that holds.
	Capped bool
	// Serial is true when the ceiling is not the code's own. The code has one worker, and the policy
	// that decides the concurrency names neither the controller nor its kind.
	Serial bool
	// Decisions has an entry for each limit that a policy sets or unsets, in the order of the spec.
	Decisions []Decision
	// Budgets has an entry for each target and scope that a policy or the code gives a budget.
	Budgets []BudgetDecision
	// ObjectRules has an entry for each policy with target.objects that limits or resumes something,
	// the strongest first. Limits, Decisions and Budgets know nothing of such policies.
	ObjectRules []ObjectRule
	// ObjectDecisions has an entry for each target with objects, and each setting that it has a policy for.
	ObjectDecisions []ObjectDecision
}

// Decision says which policy decides a setting.
type Decision struct {
	Setting v1alpha1.Setting
	Winner  *Policy
	// Unset is true when the winner takes the setting back to the code's value.
	Unset bool
	// Losers also set or unset it, the strongest first.
	Losers []*Policy
}

// Resolve applies the precedence rules to valid policies, in any order.
func Resolve(policies []*Policy, controller *Controller, now time.Time) Resolution {
	var r Resolution
	for _, p := range policies {
		switch {
		case !Matches(&p.Spec.Target, controller):
		case p.Applies(now):
			r.Matched = append(r.Matched, p)
		case !p.Expired(now):
			r.Scheduled = append(r.Scheduled, p)
		}
	}
	slices.SortFunc(r.Matched, Compare)
	wide := slices.DeleteFunc(slices.Clone(r.Matched), func(p *Policy) bool { return p.Spec.Target.Objects != nil })
	if len(wide) < len(r.Matched) {
		r.decideObjects(wide, controller)
	}

	for i := range Settings {
		s := &Settings[i]
		source := &controller.Defaults
		if decision := decideSetting(s, wide); decision.Setting == s.Name {
			r.Decisions = append(r.Decisions, decision)
			if !decision.Unset {
				source = &decision.Winner.Spec.Limits
			}
		} else if decision.Winner != nil && !decision.Unset && s.replaces != "" {
			continue // a policy sets what this would replace, so not even the code's value holds
		}
		if s.isSet(source) {
			s.copy(&r.Limits, source)
		}
	}
	if controller.Ceiling > 0 {
		r.applyCeiling(controller.Ceiling)
	} else if _, workers := Concurrency(&controller.Defaults); workers == 1 {
		r.applyCeiling(serialCeiling(wide))
		r.Serial = r.Capped
	}
	r.Budgets = decideBudgets(wide, controller)
	return r
}

// serialCeiling is for code with one worker, which may not be safe with more. It returns what the
// policies that name the controller or its kind would allow by themselves.
func serialCeiling(strongestFirst []*Policy) int32 {
	naming := slices.DeleteFunc(slices.Clone(strongestFirst), func(p *Policy) bool {
		return p.Spec.Target.Kind == Wildcard && p.Spec.Target.Controller == ""
	})
	decision := decideSetting(settingNamed(v1alpha1.SettingMaxConcurrentReconciles), naming)
	if decision.Winner == nil || decision.Unset {
		return 1
	}
	_, most := Concurrency(&decision.Winner.Spec.Limits)
	return most
}

func (r *Resolution) applyCeiling(ceiling int32) {
	_, asked := Concurrency(&r.Limits)
	r.Capped = asked > ceiling
	if valueOr(r.Limits.MaxConcurrentReconciles, 0) > ceiling {
		r.Limits.MaxConcurrentReconciles = &ceiling
	}
	if auto := r.Limits.AutoConcurrency; auto != nil && r.Capped {
		r.Limits.AutoConcurrency = &v1alpha1.AutoConcurrency{Min: auto.Min, Max: ceiling}
		if valueOr(auto.Min, 1) > ceiling {
			r.Limits.AutoConcurrency.Min = &ceiling
		}
	}
}

// Caps reports whether the ceiling has lowered a setting.
func (r *Resolution) Caps(setting v1alpha1.Setting) bool {
	capped, _ := Concurrency(&r.Limits)
	return r.Capped && setting == capped
}

// Concurrency returns the setting that decides the concurrency under some limits, and the most
// that it allows. That is zero if neither is set.
func Concurrency(l *v1alpha1.Limits) (setting v1alpha1.Setting, most int32) {
	if l.AutoConcurrency != nil {
		return v1alpha1.SettingAutoConcurrency, l.AutoConcurrency.Max
	}
	return v1alpha1.SettingMaxConcurrentReconciles, valueOr(l.MaxConcurrentReconciles, 0)
}

// decideSetting returns the zero Decision if no policy sets or unsets the setting. Where two settings
// count as one, the decision bears the name that its winner uses.
func decideSetting(s *Setting, strongestFirst []*Policy) Decision {
	var decision Decision
	if len(strongestFirst) == 0 {
		return decision
	}
	names := alternatives[s.Name]
	for _, p := range strongestFirst {
		used := slices.IndexFunc(names, func(s *Setting) bool { return s.isSet(&p.Spec.Limits) })
		sets := used >= 0
		if !sets {
			used = slices.IndexFunc(names, func(s *Setting) bool { return s.unsetBy(&p.Spec) })
		}
		if used >= 0 {
			decision.Setting = cmp.Or(decision.Setting, names[used].Name)
			decision.enter(p, sets)
		}
	}
	return decision
}

// enter adds a policy that is weaker than all before it.
func (d *Decision) enter(p *Policy, sets bool) {
	if d.Winner == nil {
		d.Winner = p
		d.Unset = !sets
	} else {
		d.Losers = append(d.Losers, p)
	}
}

// Sources groups the decided limits by their policy, as a report lists them.
func (r *Resolution) Sources() []v1alpha1.LimitSource {
	return sourcesOf(r.Decisions)
}

func sourcesOf(decisions []Decision) []v1alpha1.LimitSource {
	var sources []v1alpha1.LimitSource
	positions := map[*Policy]int{}
	for _, decision := range decisions {
		i, listed := positions[decision.Winner]
		if !listed {
			i = len(sources)
			positions[decision.Winner] = i
			sources = append(sources, v1alpha1.LimitSource{Policy: decision.Winner.Name})
		}
		sources[i].Settings = append(sources[i].Settings, decision.Setting)
	}
	return sources
}
