package enforcement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/policy"
)

// evaluation gathers the results of the unexpired policies, one operator after another.
type evaluation struct {
	now          time.Time
	policies     []*policy.Policy
	expectations *expectations
	summaries    map[*policy.Policy]*summary
	// byKind holds the controllers under the name of their kind.
	byKind map[string][]*policy.Controller
}

func newEvaluation(policies []*policy.Policy, now time.Time) *evaluation {
	policies = slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return p.Expired(now) })
	return &evaluation{
		now:          now,
		policies:     policies,
		expectations: newExpectations(policies, now),
		summaries:    map[*policy.Policy]*summary{},
		byKind:       map[string][]*policy.Controller{},
	}
}

func (e *evaluation) addOperator(name string, processes []*process) {
	replicas := map[controllerID][]replica{}
	for _, process := range processes {
		for i := range process.Spec.Controllers {
			controller := &process.Spec.Controllers[i]
			id := controllerID{name, controller.Name, controller.Group, controller.Kind}
			replicas[id] = append(replicas[id], replica{process, controller})
		}
	}
	listed := map[*policy.Policy]bool{}
	// In a fixed order, so that which controller a message names does not depend on the reports' names.
	for _, id := range slices.SortedFunc(maps.Keys(replicas), func(a, b controllerID) int { return a.compare(&b) }) {
		for p, outcome := range e.checkController(replicas[id]) {
			e.summaries[p].add(&id, outcome)
			listed[p] = true
		}
	}
	if slices.ContainsFunc(processes, func(pr *process) bool { return pr.Spec.Abridged }) {
		e.addUnlisted(name, processes, listed)
	}
}

// checkController returns the outcome of each policy that matches one of a controller's replicas.
func (e *evaluation) checkController(replicas []replica) map[*policy.Policy]outcome {
	outcomes := map[*policy.Policy]outcome{}
	for _, r := range replicas {
		controller := policy.ControllerOf(r.process.ConcurrencyReport, r.controller)
		e.byKind[controller.Kind.Kind] = append(e.byKind[controller.Kind.Kind], &controller)
		expected := e.expectations.of(&controller)
		matched := expected.matched
		if usable := r.usable(matched); !slices.Equal(usable, matched) {
			expected = expect(usable, &controller, e.now)
		}
		for _, p := range matched {
			outcomes[p] |= r.check(p, expected, e.summaryOf(p))
			e.summaries[p].noteSelection(p, r.process)
		}
		for _, p := range e.forWatchedKinds(&controller) {
			outcomes[p] |= r.lacksKind(e.summaryOf(p))
		}
	}
	return outcomes
}

// forWatchedKinds returns the policies for the kinds that a controller without one watches.
func (e *evaluation) forWatchedKinds(controller *policy.Controller) []*policy.Policy {
	if len(controller.WatchedKinds) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.policies), func(p *policy.Policy) bool {
		return !policy.MatchesWatchedKind(&p.Spec.Target, controller)
	})
}

// addUnlisted accounts for the controllers that an operator's abridged reports leave out.
func (e *evaluation) addUnlisted(operator string, processes []*process, listed map[*policy.Policy]bool) {
	for _, p := range e.policies {
		if p.Spec.Target.Operator != "" && p.Spec.Target.Operator != operator {
			continue
		}
		var result outcome
		for _, process := range processes {
			if process.Spec.Abridged && process.applied[p.UID] != nil {
				result |= cmp.Or(process.check(p, e.summaryOf(p)), won)
			}
		}
		switch {
		case listed[p]:
			e.summaries[p].outcome |= result &^ won
		case result != 0:
			e.summaries[p].add(&controllerID{operator: operator}, result)
		}
	}
}

func (e *evaluation) summaryOf(p *policy.Policy) *summary {
	if e.summaries[p] == nil {
		e.summaries[p] = &summary{}
	}
	return e.summaries[p]
}
