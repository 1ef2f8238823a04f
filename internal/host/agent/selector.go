package agent

import (
	"encoding/binary"
	"reflect"
	"slices"
	"sync"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/policy"
)

// Selector says what the policies with target.objects mean for each object of one controller.
type Selector struct {
	rules []selectorRule
	index *policy.ObjectIndex

	// selections has one for each combination of rules that has been seen, because the queue groups
	// keys by the pointer.
	mu         sync.Mutex
	selections map[string]*slots.Selection
}

// selectorRule is what of a policy.ObjectRule decides a key's group. Its numbers do not.
type selectorRule struct {
	policy  string
	objects *v1alpha1.ObjectSelector
	paused  *bool
	// budgetID is empty for a rule that caps nothing.
	budgetID string
}

// addObjectRules gives the plan a selector, and a budget for each rule that caps something.
func (p *plan) addObjectRules(controller *policy.Controller) {
	rules := p.resolution.ObjectRules
	if len(rules) == 0 {
		return
	}
	selector := &Selector{index: policy.NewObjectIndex(rules), selections: map[string]*slots.Selection{}}
	for i := range rules {
		rule := selectorRule{policy: rules[i].Policy.Name, objects: rules[i].Objects(), paused: rules[i].Limits.Paused}
		if capacity := capacityOf(&rules[i].Limits); capacity != (slots.Capacity{}) {
			// Each controller has a cap of its own.
			rule.budgetID = "objects of " + rule.policy + " in " + controller.Name + " " + controller.Kind.String()
			p.limits.Budgets = append(p.limits.Budgets, slots.Budget{ID: rule.budgetID, Selective: true, Capacity: capacity})
		}
		selector.rules = append(selector.rules, rule)
		p.needs.Labels = p.needs.Labels || rule.objects.Selector != nil
	}
	p.needs.Objects, p.needs.Selector = true, selector
}

// groupsLike reports whether two selectors, either of which may be nil, group all keys alike.
func (s *Selector) groupsLike(other *Selector) bool {
	return s == other || (s != nil && other != nil && reflect.DeepEqual(s.rules, other.rules))
}

// policyOf returns the name of the policy behind one of the selector's budgets, or "". s may be nil.
func (s *Selector) policyOf(budgetID string) string {
	if s != nil {
		if i := slices.IndexFunc(s.rules, func(r selectorRule) bool { return r.budgetID == budgetID }); i >= 0 {
			return s.rules[i].policy
		}
	}
	return ""
}

// Select returns nil for an object that no rule selects.
func (s *Selector) Select(object policy.Object) *slots.Selection {
	selecting := s.index.Selecting(object, make([]int, 0, 8))
	if len(selecting) == 0 {
		return nil
	}
	combination := make([]byte, 0, 32)
	for _, i := range selecting {
		combination = binary.AppendUvarint(combination, uint64(i))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	selection := s.selections[string(combination)]
	if selection == nil {
		selection = s.combine(selecting)
		s.selections[string(combination)] = selection
	}
	return selection
}

// combine applies the caps of all the rules, and the pause of the strongest that has one.
func (s *Selector) combine(strongestFirst []int) *slots.Selection {
	selection := &slots.Selection{}
	for _, i := range slices.Backward(strongestFirst) {
		rule := &s.rules[i]
		if rule.budgetID != "" {
			selection.Budgets = append(selection.Budgets, rule.budgetID)
		}
		if rule.paused != nil {
			if selection.PausedBy, selection.Resumed = "", !*rule.paused; *rule.paused {
				selection.PausedBy = rule.policy
			}
		}
	}
	return selection
}
