package enforcement

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/policy"
)

// operator holds the results of the policies in all processes of one operator. It keeps no report.
type operator struct {
	name      string
	revisions []int
	abridged  bool
	// byKind holds the distinct controllers under the name of their kind, without their limits.
	byKind    map[string][]policy.Controller
	summaries map[*policy.Policy]*summary
}

func evaluateOperator(name string, reports []Report, policies []*policy.Policy, now time.Time) *operator {
	o := &operator{name: name, byKind: map[string][]policy.Controller{}, summaries: map[*policy.Policy]*summary{}}
	policies = slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return !o.targetedBy(p) })

	var (
		processes []*process
		order     []controllerID
		replicas  = map[controllerID][]replica{}
	)
	for _, report := range reports {
		o.revisions = append(o.revisions, report.Revision)
		o.abridged = o.abridged || report.Spec.Abridged
		process := newProcess(report.ConcurrencyReport)
		processes = append(processes, process)
		for i := range report.Spec.Controllers {
			controller := &report.Spec.Controllers[i]
			id := controllerID{name, controller.Name, controller.Group, controller.Kind}
			if replicas[id] == nil {
				order = append(order, id)
			}
			replicas[id] = append(replicas[id], replica{process, controller})
		}
	}
	// In a fixed order, so that which controller a message names does not depend on the reports' names.
	slices.SortFunc(order, func(a, b controllerID) int { return a.compare(&b) })
	for _, id := range order {
		o.addController(&id, replicas[id], policies, now)
	}
	if o.abridged {
		o.addUnlisted(processes, policies)
	}
	return o
}

func (o *operator) addController(id *controllerID, replicas []replica, policies []*policy.Policy, now time.Time) {
	outcomes := map[*policy.Policy]outcome{}
	// Replicas are nearly always alike, and then share one resolution.
	var (
		shared *expectation
		last   policy.Controller
	)
	for _, r := range replicas {
		controller := policy.ControllerOf(r.process.ConcurrencyReport, r.controller)
		if shared == nil || last.Kind != controller.Kind || last.Ceiling != controller.Ceiling || last.Namespace != controller.Namespace {
			shared, last = expect(policies, &controller, now), controller
			o.byKind[id.kind] = append(o.byKind[id.kind],
				policy.Controller{Operator: o.name, Namespace: controller.Namespace, Name: id.name, Kind: controller.Kind})
		}
		expected := shared
		if usable := r.usable(shared.matched); !slices.Equal(usable, shared.matched) {
			expected = expect(usable, &controller, now)
		}
		for _, p := range shared.matched {
			outcomes[p] |= r.check(p, expected, o.summaryOf(p))
		}
	}
	for p, outcome := range outcomes {
		o.summaries[p].add(id, outcome)
	}
}

// addUnlisted accounts for policies that match only controllers which an abridged report leaves out.
func (o *operator) addUnlisted(processes []*process, policies []*policy.Policy) {
	for _, p := range policies {
		listed := o.summaries[p] != nil
		var result outcome
		for _, process := range processes {
			if process.Spec.Abridged && process.applied[p.UID] != nil {
				result |= cmp.Or(process.check(p, o.summaryOf(p)), won)
			}
		}
		switch {
		case listed:
			o.summaries[p].outcome |= result &^ won
		case result != 0:
			o.summaries[p].add(&controllerID{operator: o.name}, result)
		}
	}
}

func (o *operator) summaryOf(p *policy.Policy) *summary {
	if o.summaries[p] == nil {
		o.summaries[p] = &summary{}
	}
	return o.summaries[p]
}

// madeFrom reports whether the results are those of these reports, load aside.
func (o *operator) madeFrom(reports []Report) bool {
	return slices.EqualFunc(o.revisions, reports, func(revision int, r Report) bool { return revision == r.Revision })
}

func (o *operator) targetedBy(p *policy.Policy) bool {
	return p.Spec.Target.Operator == "" || p.Spec.Target.Operator == o.name
}

// affectedBy reports whether the coming or going of the policy could change the results.
func (o *operator) affectedBy(p *policy.Policy) bool {
	if !o.targetedBy(p) {
		return false
	}
	target := &p.Spec.Target
	return o.abridged || target.Kind == policy.Wildcard ||
		slices.ContainsFunc(o.byKind[target.Kind], func(c policy.Controller) bool { return policy.Matches(target, &c) })
}
