package cluster

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
)

// SourcedValue is a value in words and the policy behind it. An empty policy is the code, and an
// empty value is no limit.
type SourcedValue struct {
	Value  string `json:"value,omitempty"`
	Policy string `json:"policy,omitempty"`
}

func (v SourcedValue) String() string {
	if v == (SourcedValue{}) {
		return output.Absent
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(v.Value, output.Absent), SourceName(v.Policy))
}

// Outcome is what the rules make of one limit or one budget, or of one setting for some objects.
type Outcome struct {
	SourcedValue

	// Label is the limit's name, with the target unless it is the controller's own limit.
	Label string
	// Scope is set for a budget.
	Scope v1alpha1.BudgetScope
	// Objects is nil unless the outcome is for some objects.
	Objects  *v1alpha1.ObjectSelector
	Decision policy.Decision
}

// Outcomes lists every limit, set or not, then the budgets, and then what is set for some objects.
func Outcomes(r *policy.Resolution) []Outcome {
	var all []Outcome
	for _, setting := range EveryLimit {
		o := Outcome{Label: string(setting), Decision: policy.Decision{Setting: setting}}
		if i := slices.IndexFunc(r.Decisions, func(d policy.Decision) bool { return d.Setting == setting }); i >= 0 {
			o.Decision = r.Decisions[i]
			o.Policy = r.Decisions[i].Winner.Name
		}
		o.Value = TextOf(&r.Limits, setting)
		all = append(all, o)
	}
	for _, budget := range r.Budgets {
		o := Outcome{Label: fmt.Sprintf("%s budget of %s", budget.Key.Scope, targetLabel(budget.Key.Target)), Scope: budget.Key.Scope, Decision: budget.Decision}
		o.Value = BudgetText(budget.Budget)
		if budget.Winner != nil {
			o.Policy = budget.Winner.Name
		}
		all = append(all, o)
	}
	for _, d := range r.ObjectDecisions {
		all = append(all, Outcome{
			SourcedValue: SourcedValue{TextOf(&d.Winner.Spec.Limits, d.Setting), d.Winner.Name},
			Label:        fmt.Sprintf("%s of %s", d.Setting, targetLabel(d.Target)), Objects: d.Target.Objects, Decision: d.Decision,
		})
	}
	return all
}

// BudgetText spells a budget's limits, and those of its exceptions.
func BudgetText(budget *v1alpha1.Budget) string {
	if budget == nil {
		return ""
	}
	parts := []string{sumsText(policy.BudgetLimits(budget))}
	for _, exception := range policy.ExceptionsOf(budget) {
		parts = append(parts, fmt.Sprintf("%s for %s", sumsText(policy.ExceptionLimits(&exception)), output.ShellWord(exception.Tenant)))
	}
	return strings.Join(parts, "; ")
}

func sumsText(sums v1alpha1.Limits) string {
	units := map[v1alpha1.Setting]string{
		v1alpha1.SettingMaxConcurrentReconciles: " reconciles",
		v1alpha1.SettingMaxInFlightAsync:        " async",
	}
	var parts []string
	for _, value := range policy.Values(&sums) {
		parts = append(parts, value.Text+units[value.Setting])
	}
	return strings.Join(parts, ", ")
}

// Change is what another set of policies would do to one setting of one controller.
type Change struct {
	Operator   string       `json:"operator"`
	Controller string       `json:"controller"`
	Setting    string       `json:"setting"`
	Before     SourcedValue `json:"before"`
	After      SourcedValue `json:"after"`
}

// Changes compares the stored policies with others. Replicas that agree count once.
func (s *State) Changes(after []*policy.Policy, target v1alpha1.Target) []Change {
	changes, seen := []Change{}, map[Change]bool{}
	for _, g := range s.Controllers(target) {
		old, next := policy.Resolve(s.Policies, &g.Controller, s.Now), policy.Resolve(after, &g.Controller, s.Now)
		if slices.Equal(old.Matched, next.Matched) {
			continue
		}
		olds, nexts := Outcomes(&old), Outcomes(&next)
		for _, o := range slices.Concat(olds, nexts) {
			c := Change{g.Operator, g.Name, o.Label, ValueLabelled(olds, o.Label), ValueLabelled(nexts, o.Label)}
			if c.Before != c.After && !seen[c] {
				changes = append(changes, c)
				seen[c] = true
			}
		}
	}
	return changes
}

// ValueLabelled returns the value of the outcome that has the label.
func ValueLabelled(all []Outcome, label string) SourcedValue {
	if i := slices.IndexFunc(all, func(o Outcome) bool { return o.Label == label }); i >= 0 {
		return all[i].SourcedValue
	}
	return SourcedValue{}
}

// Predict says what p, which must be one of the policies, would decide in the live controllers.
func (s *State) Predict(p *policy.Policy, policies []*policy.Policy) enforcement.Prediction {
	var controllers []*policy.Controller
	for _, g := range s.Controllers(p.Spec.Target) {
		controllers = append(controllers, &g.Controller)
	}
	return enforcement.Predict(p, policies, controllers, s.Now)
}

// DescribeLoss says which policy beats another, and why.
func DescribeLoss(loser *policy.Policy, loss *enforcement.Loss) string {
	var names []string
	for _, c := range loss.Controllers {
		names = AppendNew(names, ControllerName(c))
	}
	where := output.SomeOf(names)
	if !policy.CoversObjects(loss.Winner.Spec.Target.Objects, loser.Spec.Target.Objects) {
		where = "some objects of " + where
	}
	return fmt.Sprintf("%s decides %s for %s, because it %s", SourceName(loss.Winner.Name), loss.Setting, where, policy.Advantage(loss.Winner, loser))
}

// Replacing returns the policies with the one of that name replaced or added, or removed if p is nil.
func Replacing(policies []*policy.Policy, name string, p *policy.Policy) []*policy.Policy {
	rest := slices.DeleteFunc(slices.Clone(policies), func(other *policy.Policy) bool { return other.Name == name })
	if p == nil {
		return rest
	}
	return append(rest, p)
}

// EveryLimit lists the limits, in the order of the spec.
var EveryLimit = func() (names []v1alpha1.Setting) {
	for _, setting := range policy.Settings {
		names = append(names, setting.Name)
	}
	return names
}()

// Action is what happens to a policy, in kubectl's words.
type Action string

// The values of Action.
const (
	created    Action = "created"
	configured Action = "configured"
	unchanged  Action = "unchanged"
	Deleted    Action = "deleted"
)

// ActionOn says what storing the policy would do.
func (s *State) ActionOn(p *policy.Policy) Action {
	switch old := s.PolicyNamed(p.Name); {
	case s.Stored[p.Name] == nil:
		return created
	case old != nil && reflect.DeepEqual(old.Spec, p.Spec):
		return unchanged
	}
	return configured
}
