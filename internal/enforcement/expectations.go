package enforcement

import (
	"time"

	"github.com/sluice/sluice/internal/policy"
)

// expectations applies the precedence rules once for all the controllers that are alike. A policy for
// every kind can match thousands of controllers, and the webhook has to answer in milliseconds.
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
	matched, names := make([]*policy.Policy, 0, 32), make([]byte, 0, 512)
	for _, policies := range candidates {
		for _, p := range policies {
			if policy.Matches(&p.Spec.Target, controller) {
				matched, names = append(matched, p), append(append(names, p.Name...), '/')
			}
		}
	}
	key := likeness{matched: string(names), ceiling: controller.Ceiling}
	_, key.codeConcurrency = policy.Concurrency(&controller.Defaults)
	expected := e.known[key]
	if expected == nil {
		expected = expect(matched, controller, e.now)
		e.known[key] = expected
	}
	return expected
}
