package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/reports"
)

// MaxSilence is how long a report speaks for its process. The operator removes older ones, but it
// may be down.
const MaxSilence = 2 * time.Minute

// State is the policies and reports of a cluster at one time.
type State struct {
	// Now is by the user's clock, and ServerNow by the API server's, which says how old a report is.
	Now, ServerNow time.Time
	// Stored holds every policy by name; policies and invalid are the same ones, decoded.
	Stored   map[string]*unstructured.Unstructured
	Policies []*policy.Policy
	Invalid  []invalidPolicy
	// Live and silent are the reports, by operator and then by name.
	Live, silent []*v1alpha1.ConcurrencyReport
	unreadable   []*reports.Stored
}

// invalidPolicy is a stored policy that cannot be used, and why.
type invalidPolicy struct {
	Name string
	Err  error
}

// NewState sorts what was read into the valid and the invalid, the live and the silent.
func NewState(policies []unstructured.Unstructured, all []*reports.Stored, now, serverNow time.Time) *State {
	s := &State{Stored: map[string]*unstructured.Unstructured{}}
	for i := range policies {
		object := &policies[i]
		s.Stored[object.GetName()] = object
		if p, err := policy.Decode(object); err != nil {
			s.Invalid = append(s.Invalid, invalidPolicy{object.GetName(), err})
		} else {
			s.Policies = append(s.Policies, p)
		}
	}
	s.SetReports(all, now, serverNow)
	return s
}

// SetReports replaces the reports with those of a later time. It leaves out those of dead processes.
func (s *State) SetReports(all []*reports.Stored, now, serverNow time.Time) {
	s.Now = now
	s.ServerNow = serverNow
	s.Live = nil
	s.silent = nil
	s.unreadable = nil
	var readable []*v1alpha1.ConcurrencyReport
	slices.SortFunc(all, func(a, b *reports.Stored) int {
		return cmp.Or(cmp.Compare(a.Spec.Operator, b.Spec.Operator), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, report := range all {
		switch {
		case report.DeletionTimestamp != nil:
			// Only a finalizer keeps it. The Sluice operator does not count it either.
		case report.Err != nil:
			s.unreadable = append(s.unreadable, report)
		default:
			readable = append(readable, &report.ConcurrencyReport)
		}
	}
	successors := reports.Replaced(readable)
	for _, report := range readable {
		switch {
		case successors[report] != nil:
		case serverNow.Sub(reports.LastWrite(report)) > MaxSilence:
			s.silent = append(s.silent, report)
		default:
			s.Live = append(s.Live, report)
		}
	}
}

// PolicyNamed returns a valid policy, or nil.
func (s *State) PolicyNamed(name string) *policy.Policy {
	if i := slices.IndexFunc(s.Policies, func(p *policy.Policy) bool { return p.Name == name }); i >= 0 {
		return s.Policies[i]
	}
	return nil
}

// Controller is one controller in one live process.
type Controller struct {
	policy.Controller

	Process *v1alpha1.ConcurrencyReport
	Report  *v1alpha1.ControllerReport
}

func (g *Controller) String() string {
	return ControllerName(&g.Controller)
}

// ControllerName returns OPERATOR/CONTROLLER.
func ControllerName(c *policy.Controller) string {
	return c.Operator + "/" + c.Name
}

// Controllers returns those that the target selects, once for each live process.
func (s *State) Controllers(target v1alpha1.Target) []*Controller {
	var found []*Controller
	for _, process := range s.Live {
		budget := codeBudget(process)
		for i := range process.Spec.Controllers {
			report := &process.Spec.Controllers[i]
			if controller := policy.ControllerOf(process, report); policy.Matches(&target, &controller) {
				controller.DefaultBudget = budget
				found = append(found, &Controller{controller, process, report})
			}
		}
	}
	return found
}

// Processes returns the live ones that have a controller which the target selects.
func (s *State) Processes(target v1alpha1.Target) []*v1alpha1.ConcurrencyReport {
	var found []*v1alpha1.ConcurrencyReport
	for _, g := range s.Controllers(target) {
		found = append(found, g.Process)
	}
	return slices.Compact(found)
}

// ResolveOver applies the policies to each of the target's controllers. While none reports, it
// applies those that are at least as wide as the target.
func (s *State) ResolveOver(target v1alpha1.Target, policies []*policy.Policy) []policy.Resolution {
	var resolutions []policy.Resolution
	for _, g := range s.Controllers(target) {
		resolutions = append(resolutions, policy.Resolve(policies, &g.Controller, s.Now))
	}
	if len(resolutions) == 0 {
		return []policy.Resolution{policy.Resolve(policies, policy.ControllerLike(target), s.Now)}
	}
	return resolutions
}

// BudgetOf returns a budget that has these limits.
func BudgetOf(scope v1alpha1.BudgetScope, sums *v1alpha1.Limits) *v1alpha1.Budget {
	return &v1alpha1.Budget{
		Scope:                   scope,
		MaxConcurrentReconciles: sums.MaxConcurrentReconciles,
		MaxInFlightAsync:        sums.MaxInFlightAsync,
		RateLimit:               sums.RateLimit,
	}
}

// SourceOf returns the policy that the process names for a setting, or "" for its code.
func (g *Controller) SourceOf(setting v1alpha1.Setting) string {
	return diagnosis.SourceOf(g.Report.Sources, setting)
}

// ProcessName returns NAMESPACE/REPORT.
func ProcessName(process *v1alpha1.ConcurrencyReport) string {
	return process.Namespace + "/" + process.Name
}

// SilenceOf says how long ago a process last reported.
func (s *State) SilenceOf(process *v1alpha1.ConcurrencyReport) string {
	return duration.HumanDuration(max(0, s.ServerNow.Sub(reports.LastWrite(process))))
}

// Until says when a policy stops applying.
func (s *State) Until(p *policy.Policy) string {
	at := p.Spec.ExpiresAt.Time
	return fmt.Sprintf("until %s (%s from now)", at.UTC().Format(time.RFC3339), duration.HumanDuration(at.Sub(s.Now).Round(time.Second)))
}

// Everything is the target that selects every controller.
var Everything = v1alpha1.Target{Group: policy.Wildcard, Kind: policy.Wildcard}

// ValueOf returns the zero value for nil.
func ValueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// TextOf spells one limit, or returns "" if it is not set.
func TextOf(limits *v1alpha1.Limits, setting v1alpha1.Setting) string {
	if setting == v1alpha1.SettingMaxConcurrentReconciles && limits.AutoConcurrency != nil {
		return "" // It is only where autoConcurrency starts.
	}
	for _, value := range policy.Values(limits) {
		if value.Setting == setting {
			return value.Text
		}
	}
	return ""
}

// SourceName names a policy as KIND can, or else the code.
func SourceName(policyName string) string {
	return diagnosis.SourceName(policyName)
}
