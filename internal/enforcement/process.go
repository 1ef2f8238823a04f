package enforcement

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// process is a report, indexed by policy.
type process struct {
	*v1alpha1.ConcurrencyReport

	applied map[types.UID]*v1alpha1.AppliedPolicy
	skipped map[string]*v1alpha1.SkippedPolicy
	budgets map[string]bool
	// selections has the policies that are in spec.selections, and so need not be in objectSources.
	selections map[types.UID]bool
	// now is the time of the evaluation.
	now time.Time
}

func newProcess(report *v1alpha1.ConcurrencyReport, policies []*policy.Policy, now time.Time) *process {
	p := &process{
		ConcurrencyReport: report,
		applied:           make(map[types.UID]*v1alpha1.AppliedPolicy, len(report.Spec.Policies)),
		skipped:           map[string]*v1alpha1.SkippedPolicy{},
		budgets:           map[string]bool{},
		selections:        map[types.UID]bool{},
		now:               now,
	}
	for i, applied := range report.Spec.Policies {
		p.applied[applied.UID] = &report.Spec.Policies[i]
	}
	for i, skipped := range report.Spec.SkippedPolicies {
		p.skipped[skipped.Name] = &report.Spec.SkippedPolicies[i]
	}
	for _, budget := range report.Spec.Budgets {
		p.budgets[budget.Policy] = true
	}
	p.addSelections(policies)
	return p
}

func (pr *process) String() string {
	return fmt.Sprintf("%q (report %s/%s)", pr.Spec.Operator, pr.Namespace, pr.Name)
}

// skips reports whether the process has refused this very generation.
func (pr *process) skips(p *policy.Policy) bool {
	skipped := pr.skipped[p.Name]
	return skipped != nil && skipped.PolicyVersion == p.PolicyVersion
}

// check returns what keeps the policy from all of the process's controllers, or zero.
func (pr *process) check(p *policy.Policy, s *summary) outcome {
	applied := pr.applied[p.UID]
	switch {
	case pr.skips(p):
		return s.explain(unsupported, func() Cause {
			kept := ""
			if applied != nil {
				kept = fmt.Sprintf(". It keeps to generation %d", applied.Generation)
			}
			return Cause{
				fmt.Sprintf("Operator %s skipped this generation: %s%s", pr, sentence(pr.skipped[p.Name].Message), kept),
				"Correct the policy, or upgrade that operator's Sluice library",
			}
		})
	case !includes(applied, p.PolicyVersion):
		return s.explain(pending, func() Cause {
			return Cause{fmt.Sprintf("Operator %s has not applied generation %d yet", pr, p.Generation), pr.adviceOnWaiting()}
		})
	case len(applied.UnknownSettings) > 0:
		return s.explain(unsupported, func() Cause {
			return Cause{
				fmt.Sprintf("Operator %s does not know %s, and applies the rest", pr, strings.Join(applied.UnknownSettings, ", ")),
				"Upgrade its Sluice library, or remove what it does not know",
			}
		})
	case p.Spec.Target.Windows != nil && pr.Spec.WindowsAt != nil && p.Applies(pr.Spec.WindowsAt.Time) != p.Applies(pr.now):
		return s.explain(pending, func() Cause {
			return Cause{
				fmt.Sprintf("A window has opened or closed, and operator %s has not followed yet", pr),
				"If this lasts, check that the process runs, and that its clock is right",
			}
		})
	}
	return pr.checkClaims(p, s)
}

func (pr *process) adviceOnWaiting() string {
	if watch := pr.Spec.PolicyWatch; watch.State != v1alpha1.WatchWatching && watch.Message != "" {
		return fmt.Sprintf("It cannot read policies (%s): %s", watch.State, sentence(watch.Message))
	}
	return "If this lasts, read that process's log. If the process has died, wait for its report to expire, or delete the report"
}

// sentence readies a process's words for a full stop.
func sentence(text string) string {
	return strings.TrimRight(text, ". ")
}
