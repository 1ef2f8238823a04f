package policy

import (
	"cmp"
	"math"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
)

// precedence lists the tie-breakers in order. Each is negative where its first policy wins.
var precedence = []struct {
	reason  string
	compare func(a, b *Policy) int
}{
	{"has a higher priority", func(a, b *Policy) int { return cmp.Compare(b.Spec.Priority, a.Spec.Priority) }},
	{"selects objects", narrower(func(t *v1alpha1.Target) bool { return t.Objects != nil })},
	{"names a controller", narrower(func(t *v1alpha1.Target) bool { return t.Controller != "" })},
	{"names a kind", narrower(func(t *v1alpha1.Target) bool { return t.Kind != Wildcard })},
	{"has a narrower group", func(a, b *Policy) int { return cmp.Compare(groupNarrowness(b), groupNarrowness(a)) }},
	{"names an operator", narrower(func(t *v1alpha1.Target) bool { return t.Operator != "" })},
	{"names the operator's namespace", narrower(func(t *v1alpha1.Target) bool { return t.OperatorNamespace != "" })},
	{"names a version", narrower(func(t *v1alpha1.Target) bool { return t.Version != "" })},
	{"selects by name", narrower(func(t *v1alpha1.Target) bool { return t.Objects != nil && t.Objects.Names != nil })},
	{"selects by label", narrower(func(t *v1alpha1.Target) bool { return t.Objects != nil && t.Objects.Selector != nil })},
	{"selects by namespace", narrower(func(t *v1alpha1.Target) bool { return t.Objects != nil && t.Objects.Namespaces != nil })},
	{"selects by deleting", narrower(func(t *v1alpha1.Target) bool { return t.Objects != nil && t.Objects.Deleting != nil })},
	{"has windows", narrower(func(t *v1alpha1.Target) bool { return t.Windows != nil })},
	{"is older", func(a, b *Policy) int { return a.Created.Compare(b.Created) }},
	{"comes first by name", func(a, b *Policy) int { return strings.Compare(a.Name, b.Name) }},
}

func narrower(names func(*v1alpha1.Target) bool) func(a, b *Policy) int {
	return func(a, b *Policy) int {
		switch first, second := names(&a.Spec.Target), names(&b.Spec.Target); {
		case first == second:
			return 0
		case first:
			return -1
		default:
			return 1
		}
	}
}

func groupNarrowness(p *Policy) int {
	if group := p.Spec.Target.Group; strings.HasPrefix(group, Wildcard) {
		return len(group)
	}
	return math.MaxInt
}

// Compare orders policies from the strongest to the weakest.
func Compare(a, b *Policy) int {
	order, _ := decide(a, b)
	return order
}

// Advantage says why the stronger of two policies wins, as words that follow its name:
// "has a higher priority".
func Advantage(a, b *Policy) string {
	_, reason := decide(a, b)
	return reason
}

func decide(a, b *Policy) (order int, reason string) {
	for _, rule := range precedence {
		if order := rule.compare(a, b); order != 0 {
			return order, rule.reason
		}
	}
	return 0, ""
}
