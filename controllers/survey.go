package controllers

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
)

// survey is how the policies fare in one operator, over all its processes. It keeps no report.
type survey struct {
	operator  string
	revisions []int
	abridged  bool
	// byKind holds the distinct controllers under the name of their kind, without their limits.
	byKind   map[string][]policy.Controller
	findings map[*policy.Policy]*finding
}

// replica is one process's copy of a controller.
type replica struct {
	process    *process
	controller *v1alpha1.ControllerReport
}

func newSurvey(operator string, reports []*inventory.Report, policies []*policy.Policy, now time.Time) *survey {
	s := &survey{operator: operator, byKind: map[string][]policy.Controller{}, findings: map[*policy.Policy]*finding{}}
	policies = slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return !s.addressedBy(p) })

	var (
		processes []*process
		order     []controllerID
		replicas  = map[controllerID][]replica{}
	)
	for _, report := range reports {
		s.revisions = append(s.revisions, report.Revision)
		s.abridged = s.abridged || report.Spec.Abridged
		process := newProcess(report)
		processes = append(processes, process)
		for i := range report.Spec.Controllers {
			controller := &report.Spec.Controllers[i]
			id := controllerID{operator, controller.Name, controller.Group, controller.Kind}
			if replicas[id] == nil {
				order = append(order, id)
			}
			replicas[id] = append(replicas[id], replica{process, controller})
		}
	}
	// In a fixed order, so that which controller a message names does not depend on the reports' names.
	slices.SortFunc(order, func(a, b controllerID) int { return a.compare(&b) })
	for _, id := range order {
		s.addController(&id, replicas[id], policies, now)
	}
	if s.abridged {
		s.addUnlisted(processes, policies)
	}
	return s
}

func (s *survey) addController(id *controllerID, replicas []replica, policies []*policy.Policy, now time.Time) {
	outcomes := map[*policy.Policy]outcome{}
	var shared *expectation
	for _, r := range replicas {
		controller := policy.ControllerOf(r.process.ConcurrencyReport, r.controller)
		if shared == nil || shared.kind != controller.Kind || shared.ceiling != controller.Ceiling {
			shared = expect(policies, &controller, now)
			s.byKind[id.kind] = append(s.byKind[id.kind], policy.Controller{Operator: s.operator, Name: id.name, Kind: controller.Kind})
		}
		expected := shared
		if slices.ContainsFunc(shared.matched, r.process.skips) {
			expected = expect(slices.DeleteFunc(slices.Clone(shared.matched), r.process.skips), &controller, now)
		}
		for _, p := range shared.matched {
			outcomes[p] |= r.judge(p, expected, s.findingOf(p))
		}
	}
	for p, outcome := range outcomes {
		s.findings[p].add(id, outcome)
	}
}

// addUnlisted accounts for policies that match only controllers which an abridged report leaves out.
func (s *survey) addUnlisted(processes []*process, policies []*policy.Policy) {
	for _, p := range policies {
		listed := s.findings[p] != nil
		var result outcome
		for _, process := range processes {
			if process.Spec.Abridged && process.applied[p.UID] != nil {
				result |= cmp.Or(process.obstacle(p, s.findingOf(p)), won)
			}
		}
		switch {
		case listed:
			s.findings[p].outcome |= result &^ won
		case result != 0:
			s.findings[p].add(&controllerID{operator: s.operator}, result)
		}
	}
}

func (s *survey) findingOf(p *policy.Policy) *finding {
	if s.findings[p] == nil {
		s.findings[p] = &finding{}
	}
	return s.findings[p]
}

// covers reports whether the survey was made from these reports, load aside.
func (s *survey) covers(reports []*inventory.Report) bool {
	return slices.EqualFunc(s.revisions, reports, func(revision int, r *inventory.Report) bool { return revision == r.Revision })
}

func (s *survey) addressedBy(p *policy.Policy) bool {
	return p.Spec.Target.Operator == "" || p.Spec.Target.Operator == s.operator
}

// concerns reports whether the coming or going of the policy could change the survey.
func (s *survey) concerns(p *policy.Policy) bool {
	if !s.addressedBy(p) {
		return false
	}
	target := &p.Spec.Target
	return s.abridged || target.Kind == policy.Wildcard ||
		slices.ContainsFunc(s.byKind[target.Kind], func(c policy.Controller) bool { return policy.Matches(target, &c) })
}
