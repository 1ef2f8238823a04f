package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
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

// outcome is what the rules make of one limit or one budget, or of one setting for some objects.
type outcome struct {
	sourcedValue

	// label is the limit's name, with the target unless it is the controller's own limit.
	label string
	// scope is set for a budget.
	scope v1alpha1.BudgetScope
	// objects is nil unless the outcome is for some objects.
	objects  *v1alpha1.ObjectSelector
	decision policy.Decision
}

// outcomes lists every limit, set or not, then the budgets, and then what is set for some objects.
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
		o := outcome{label: fmt.Sprintf("%s budget of %s", budget.Key.Scope, targetLabel(budget.Key.Target)), scope: budget.Key.Scope, decision: budget.Decision}
		o.Value = budgetText(budget.Budget)
		if budget.Winner != nil {
			o.Policy = budget.Winner.Name
		}
		all = append(all, o)
	}
	for _, d := range r.ObjectDecisions {
		all = append(all, outcome{
			sourcedValue: sourcedValue{textOf(&d.Winner.Spec.Limits, d.Setting), d.Winner.Name},
			label:        fmt.Sprintf("%s of %s", d.Setting, targetLabel(d.Target)), objects: d.Target.Objects, decision: d.Decision,
		})
	}
	return all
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

// predict says what p, which must be one of the policies, would decide in the live controllers.
func (s *state) predict(p *policy.Policy, policies []*policy.Policy) enforcement.Prediction {
	var controllers []*policy.Controller
	for _, g := range s.controllers(p.Spec.Target) {
		controllers = append(controllers, &g.Controller)
	}
	return enforcement.Predict(p, policies, controllers, s.now)
}

func describeLoss(loser *policy.Policy, loss *enforcement.Loss) string {
	var names []string
	for _, c := range loss.Controllers {
		names = appendNew(names, controllerName(c))
	}
	where := someOf(names)
	if !policy.CoversObjects(loss.Winner.Spec.Target.Objects, loser.Spec.Target.Objects) {
		where = "some objects of " + where
	}
	return fmt.Sprintf("%s decides %s for %s, because it %s", sourceName(loss.Winner.Name), loss.Setting, where, policy.Advantage(loss.Winner, loser))
}

func (a *app) warnOfShortfalls(p *policy.Policy, prediction *enforcement.Prediction) {
	for _, loss := range prediction.Lost {
		a.out.warn("%s", describeLoss(p, &loss))
	}
	var capped, lower []string
	for _, c := range prediction.Capped {
		capped = appendNew(capped, fmt.Sprintf("%s at %d", controllerName(c), c.Ceiling))
	}
	for _, c := range prediction.Unreachable {
		lower = appendNew(lower, controllerName(c))
	}
	setting, _ := policy.Concurrency(&p.Spec.Limits)
	if len(capped) > 0 {
		a.out.warn("a ceiling in the code caps %s for %s", setting, someOf(capped))
	}
	if len(lower) > 0 {
		a.out.warn("%s for some objects never raises a controller's own, which is lower for %s; raise that for the whole kind", setting, someOf(lower))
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
