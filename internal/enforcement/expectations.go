package enforcement

import (
	"strings"
	"time"

	"github.com/sluice/sluice/internal/policy"
)

// expectations applies the precedence rules once for all the controllers that are alike. Hundreds of
// policies can each match hundreds of controllers, and the webhook has 3 s to answer.
type expectations struct {
	now    time.Time
	byKind map[string][]*policy.Policy
	known  map[likeness]*expectation
}

// likeness is all that an expectation takes from its controller.
type likeness struct {
	// matched has the names of the policies that match.
	matched                  string
	ceiling, codeConcurrency int32
}

func newExpectations(policies []*policy.Policy, now time.Time) *expectations {
	e := &expectations{now: now, byKind: map[string][]*policy.Policy{}, known: map[likeness]*expectation{}}
	for _, p := range policies {
		e.byKind[p.Spec.Target.Kind] = append(e.byKind[p.Spec.Target.Kind], p)
	}
	return e
}

func (e *expectations) of(controller *policy.Controller) *expectation {
	candidates := [2][]*policy.Policy{e.byKind[policy.Wildcard]}
	if kind := controller.Kind.Kind; kind != policy.Wildcard {
		candidates[1] = e.byKind[kind]
	}
	var (
		matched []*policy.Policy
		names   strings.Builder
	)
	for _, policies := range candidates {
		for _, p := range policies {
			if policy.Matches(&p.Spec.Target, controller) {
				matched = append(matched, p)
				names.WriteString(p.Name + "/")
			}
		}
	}
	key := likeness{matched: names.String(), ceiling: controller.Ceiling}
	_, key.codeConcurrency = policy.Concurrency(&controller.Defaults)
	expected := e.known[key]
	if expected == nil {
		expected = expect(matched, controller, e.now)
		e.known[key] = expected
	}
	return expected
}
