package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// sourcedValue is a value in words and the policy behind it. An empty policy is the code, and an
// empty value is no limit.
type sourcedValue struct {
	Value  string `json:"value,omitempty"`
	Policy string `json:"policy,omitempty"`
}

func (v sourcedValue) String() string {
	if v == (sourcedValue{}) {
		return absent
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(v.Value, absent), sourceName(v.Policy))
}

// outcome is what the rules make of one limit or one budget.
type outcome struct {
	sourcedValue

	// label is the limit's name, or the budget's scope and target.
	label    string
	decision policy.Decision
}

// outcomes lists every limit, set or not, and then the budgets.
func outcomes(r *policy.Resolution) []outcome {
	var all []outcome
	for _, setting := range everyLimit {
		o := outcome{label: string(setting), decision: policy.Decision{Setting: setting}}
		if i := slices.IndexFunc(r.Decisions, func(d policy.Decision) bool { return d.Setting == setting }); i >= 0 {
			o.decision, o.Policy = r.Decisions[i], r.Decisions[i].Winner.Name
		}
		o.Value = textOf(&r.Limits, setting)
		all = append(all, o)
	}
	for _, budget := range r.Budgets {
		o := outcome{label: budgetLabel(budget.Key), decision: budget.Decision}
		o.Value = budgetText(budget.Budget)
		if budget.Winner != nil {
			o.Policy = budget.Winner.Name
		}
		all = append(all, o)
	}
	return all
}

func budgetLabel(key policy.BudgetKey) string {
	label := fmt.Sprintf("%s budget of %s", key.Scope, targetArguments(key.Target))
	if key.Target.Version != "" {
		label += " at " + key.Target.Version
	}
	return label
}

func budgetText(budget *v1alpha1.Budget) string {
	if budget == nil {
		return ""
	}
	units := map[v1alpha1.Setting]string{
		v1alpha1.SettingMaxConcurrentReconciles: " reconciles",
		v1alpha1.SettingMaxInFlightAsync:        " async",
	}
	var parts []string
	sums := policy.BudgetLimits(budget)
	for _, value := range policy.Values(&sums) {
		parts = append(parts, value.Text+units[value.Setting])
	}
	return strings.Join(parts, ", ")
}

// change is what another set of policies would do to one setting of one controller.
type change struct {
	Operator   string       `json:"operator"`
	Controller string       `json:"controller"`
	Setting    string       `json:"setting"`
	Before     sourcedValue `json:"before"`
	After      sourcedValue `json:"after"`
}

// changes compares the stored policies with others. Replicas that agree count once.
func (s *state) changes(after []*policy.Policy, target v1alpha1.Target) []change {
	changes, seen := []change{}, map[change]bool{}
	for _, g := range s.controllers(target) {
		old, next := policy.Resolve(s.policies, &g.Controller, s.now), policy.Resolve(after, &g.Controller, s.now)
		if slices.Equal(old.Matched, next.Matched) {
			continue
		}
		olds, nexts := outcomes(&old), outcomes(&next)
		for _, o := range slices.Concat(olds, nexts) {
			c := change{g.Operator, g.Name, o.label, valueLabelled(olds, o.label), valueLabelled(nexts, o.label)}
			if c.Before != c.After && !seen[c] {
				changes, seen[c] = append(changes, c), true
			}
		}
	}
	return changes
}

func valueLabelled(all []outcome, label string) sourcedValue {
	if i := slices.IndexFunc(all, func(o outcome) bool { return o.label == label }); i >= 0 {
		return all[i].sourcedValue
	}
	return sourcedValue{}
}

func (a *app) printChanges(changes []change) {
	if len(changes) == 0 {
		a.out.line("No limit changes.")
		return
	}
	rows := [][]string{{"OPERATOR", "CONTROLLER", "SETTING", "BEFORE", "AFTER"}}
	for _, c := range changes {
		rows = append(rows, []string{c.Operator, c.Controller, c.Setting, c.Before.String(), c.After.String()})
	}
	a.out.table(rows)
}

// standing is how one policy fares among others, over the controllers that it matches.
type standing struct {
	matched bool
	// won holds the settings that it decides somewhere.
	won []v1alpha1.Setting
	// lost and capped name the controllers where it does not get its way.
	lost   []defeat
	capped []string
}

type defeat struct {
	setting     v1alpha1.Setting
	winner      *policy.Policy
	controllers []string
}

// standingOf judges p, which must be one of the policies.
func (s *state) standingOf(p *policy.Policy, policies []*policy.Policy) standing {
	var st standing
	for _, g := range s.controllers(p.Spec.Target) {
		st.matched = true
		r := policy.Resolve(policies, &g.Controller, s.now)
		for _, o := range outcomes(&r) {
			switch d := o.decision; {
			case d.Winner == p:
				st.won = appendNew(st.won, d.Setting)
				if r.Caps(d.Setting) {
					st.capped = appendNew(st.capped, fmt.Sprintf("%s at %d", g, g.Ceiling))
				}
			case slices.Contains(d.Losers, p):
				i := slices.IndexFunc(st.lost, func(l defeat) bool { return l.setting == d.Setting && l.winner == d.Winner })
				if i < 0 {
					i, st.lost = len(st.lost), append(st.lost, defeat{setting: d.Setting, winner: d.Winner})
				}
				st.lost[i].controllers = appendNew(st.lost[i].controllers, g.String())
			}
		}
	}
	return st
}

func (d *defeat) describe(loser *policy.Policy) string {
	return fmt.Sprintf("%s decides %s for %s, because it %s",
		sourceName(d.winner.Name), d.setting, someOf(d.controllers), policy.Advantage(d.winner, loser))
}

func (a *app) warnOfShortfalls(p *policy.Policy, st *standing) {
	for _, d := range st.lost {
		a.out.warn("%s", d.describe(p))
	}
	if len(st.capped) > 0 {
		setting, _ := policy.Concurrency(&p.Spec.Limits)
		a.out.warn("a ceiling in the code caps %s for %s", setting, someOf(st.capped))
	}
}

// replacing returns the policies with the one of that name replaced or added, or removed if p is nil.
func replacing(policies []*policy.Policy, name string, p *policy.Policy) []*policy.Policy {
	rest := slices.DeleteFunc(slices.Clone(policies), func(other *policy.Policy) bool { return other.Name == name })
	if p == nil {
		return rest
	}
	return append(rest, p)
}
