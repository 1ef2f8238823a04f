package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/reports"
)

// maxSilence is how long a report speaks for its process. The operator removes older ones, but it
// may be down.
const maxSilence = 2 * time.Minute

// state is the policies and reports of a cluster at one time.
type state struct {
	now time.Time
	// stored holds every policy by name; policies and invalid are the same ones, decoded.
	stored   map[string]*unstructured.Unstructured
	policies []*policy.Policy
	invalid  []invalidPolicy
	// live and silent are the reports, by operator and then by name.
	live, silent []*v1alpha1.ConcurrencyReport
	unreadable   []*reports.Stored
}

type invalidPolicy struct {
	name string
	err  error
}

func newState(policies []unstructured.Unstructured, all []*reports.Stored, now time.Time) *state {
	s := &state{now: now, stored: map[string]*unstructured.Unstructured{}}
	for i := range policies {
		object := &policies[i]
		s.stored[object.GetName()] = object
		if p, err := policy.Decode(object); err != nil {
			s.invalid = append(s.invalid, invalidPolicy{object.GetName(), err})
		} else {
			s.policies = append(s.policies, p)
		}
	}
	s.setReports(all, now)
	return s
}

// setReports replaces the reports with those of a later time.
func (s *state) setReports(all []*reports.Stored, now time.Time) {
	s.now, s.live, s.silent, s.unreadable = now, nil, nil, nil
	slices.SortFunc(all, func(a, b *reports.Stored) int {
		return cmp.Or(cmp.Compare(a.Spec.Operator, b.Spec.Operator), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, report := range all {
		switch {
		case report.DeletionTimestamp != nil:
			// Only a finalizer keeps it. The Sluice operator does not count it either.
		case report.Err != nil:
			s.unreadable = append(s.unreadable, report)
		case now.Sub(report.Spec.ReportedAt.Time) > maxSilence:
			s.silent = append(s.silent, &report.ConcurrencyReport)
		default:
			s.live = append(s.live, &report.ConcurrencyReport)
		}
	}
}

// policyNamed returns a valid policy, or nil.
func (s *state) policyNamed(name string) *policy.Policy {
	if i := slices.IndexFunc(s.policies, func(p *policy.Policy) bool { return p.Name == name }); i >= 0 {
		return s.policies[i]
	}
	return nil
}

// governed is one controller in one live process.
type governed struct {
	policy.Controller

	process *v1alpha1.ConcurrencyReport
	report  *v1alpha1.ControllerReport
}

func (g *governed) String() string {
	return controllerName(&g.Controller)
}

func controllerName(c *policy.Controller) string {
	return c.Operator + "/" + c.Name
}

// controllers returns those that the target selects, once for each live process.
func (s *state) controllers(target v1alpha1.Target) []*governed {
	var found []*governed
	for _, process := range s.live {
		budget := codeBudget(process)
		for i := range process.Spec.Controllers {
			report := &process.Spec.Controllers[i]
			if controller := policy.ControllerOf(process, report); policy.Matches(&target, &controller) {
				controller.DefaultBudget = budget
				found = append(found, &governed{controller, process, report})
			}
		}
	}
	return found
}

// processes returns the live ones that have a controller which the target selects.
func (s *state) processes(target v1alpha1.Target) []*v1alpha1.ConcurrencyReport {
	var found []*v1alpha1.ConcurrencyReport
	for _, g := range s.controllers(target) {
		found = append(found, g.process)
	}
	return slices.Compact(found)
}

// resolveOver applies the policies to each of the target's controllers. While none reports, it
// applies those that are at least as wide as the target.
func (s *state) resolveOver(target v1alpha1.Target, policies []*policy.Policy) []policy.Resolution {
	var resolutions []policy.Resolution
	for _, g := range s.controllers(target) {
		resolutions = append(resolutions, policy.Resolve(policies, &g.Controller, s.now))
	}
	if len(resolutions) == 0 {
		return []policy.Resolution{policy.Resolve(policies, policy.ControllerLike(target), s.now)}
	}
	return resolutions
}

func budgetOf(scope v1alpha1.BudgetScope, sums *v1alpha1.Limits) *v1alpha1.Budget {
	return &v1alpha1.Budget{
		Scope:                   scope,
		MaxConcurrentReconciles: sums.MaxConcurrentReconciles,
		MaxInFlightAsync:        sums.MaxInFlightAsync,
		RateLimit:               sums.RateLimit,
	}
}

// sourceOf returns the policy that the process names for a setting, or "" for its code.
func (g *governed) sourceOf(setting v1alpha1.Setting) string {
	for _, source := range g.report.Sources {
		if slices.Contains(source.Settings, setting) {
			return source.Policy
		}
	}
	return ""
}

func processName(process *v1alpha1.ConcurrencyReport) string {
	return process.Namespace + "/" + process.Name
}

// problem is something amiss, and what to do about it.
type problem struct {
	what, fix string
	// minor is true if every limit holds all the same.
	minor bool
}

func (p problem) String() string {
	return p.what + "; " + p.fix
}

// processProblems returns what keeps the reports from being whole and up to date.
func (s *state) processProblems() []problem {
	var problems []problem
	for _, report := range s.unreadable {
		problems = append(problems, problem{
			what:  fmt.Sprintf("%s cannot be read and is left out: %s", processName(&report.ConcurrencyReport), report.Err),
			fix:   fmt.Sprintf("upgrade the CRDs, which then refuse such a report, and run kubectl delete creport -n %s %s", report.Namespace, report.Name),
			minor: true,
		})
	}
	for _, process := range s.silent {
		problems = append(problems, problem{
			what:  fmt.Sprintf("%s has been silent for %s and is left out", processName(process), s.silenceOf(process)),
			fix:   fmt.Sprintf("if its process is gone, run kubectl delete creport -n %s %s", process.Namespace, process.Name),
			minor: true,
		})
	}
	for _, process := range s.live {
		name := processName(process)
		if watch := process.Spec.PolicyWatch; watch.State != v1alpha1.WatchWatching {
			problems = append(problems, problem{
				what:  fmt.Sprintf("%s cannot read policies (%s)", name, watch.State),
				fix:   cmp.Or(watch.Message, "read its log if this lasts"),
				minor: watch.State == v1alpha1.WatchStarting,
			})
		}
		for _, skipped := range process.Spec.SkippedPolicies {
			// An older library skips every policy with a newer target, even those for other operators.
			if p := s.policyNamed(skipped.Name); p != nil && !slices.Contains(s.processes(p.Spec.Target), process) {
				continue
			}
			problems = append(problems, problem{what: fmt.Sprintf("%s skips policy %s", name, skipped.Name), fix: skipped.Message})
		}
		for _, claim := range process.Spec.ClusterBudgets.Claims {
			if claim.State == v1alpha1.ClaimNoAnswer || claim.State == v1alpha1.ClaimDisconnected {
				problems = appendNew(problems, problem{
					what: fmt.Sprintf("%s has no share of %s (%s), and runs one at a time", name, sourceName(claim.Policy), claim.State),
					fix:  "get the Sluice operator running, or remove the Cluster budget",
				})
			}
		}
		if process.Spec.Abridged {
			problems = append(problems, problem{
				what:  name + " is abridged, so some limits or controllers are not shown",
				fix:   "its metrics have them all",
				minor: true,
			})
		}
	}
	return problems
}

func (s *state) silenceOf(process *v1alpha1.ConcurrencyReport) string {
	return duration.HumanDuration(max(0, s.now.Sub(process.Spec.ReportedAt.Time)))
}

// until says when a policy stops applying.
func (s *state) until(p *policy.Policy) string {
	at := p.Spec.ExpiresAt.Time
	return fmt.Sprintf("until %s (%s from now)", at.UTC().Format(time.RFC3339), duration.HumanDuration(at.Sub(s.now).Round(time.Second)))
}
