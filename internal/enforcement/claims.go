package enforcement

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// checkClaims returns pending if the process does not keep to a share of the policy's cluster
// budget as it is now, or else zero.
func (pr *process) checkClaims(p *policy.Policy, s *summary) outcome {
	for _, claim := range pr.Spec.ClusterBudgets.Claims {
		if claim.Policy != p.Name {
			continue
		}
		if pr.Status.Unresponsive {
			return s.explain(pending, func() Cause {
				return Cause{
					fmt.Sprintf("Operator %s does not answer and may be dead, so its share of the budget is kept from the others", pr),
					"If it is dead, delete that report, or wait for it to expire",
				}
			})
		}
		if claim.State == v1alpha1.ClaimShared {
			continue
		}
		return s.explain(pending, func() Cause {
			if claim.State == v1alpha1.ClaimShrinking {
				return Cause{fmt.Sprintf("Operator %s has not taken up its share of the lowered budget yet", pr), pr.adviceOnWaiting()}
			}
			return Cause{
				fmt.Sprintf("Operator %s has no share of the budget (%s), and runs one at a time outside it", pr, claim.State),
				"If this lasts, check that the Sluice operator runs, and read that process's log, which names any RBAC rule that it lacks",
			}
		})
	}
	return 0
}

// UngrantedBudgets returns the cluster budgets of which the Sluice operator has found that the
// report holds more than it was given.
func UngrantedBudgets(report *v1alpha1.ConcurrencyReport) (names []string) {
	for _, share := range report.Status.Shares {
		if share.Ungranted {
			names = append(names, share.Budget)
		}
	}
	return names
}

// noteUngranted makes the policy of each such budget pending. It goes by the report's status alone,
// because a false report need not name the policy or list a controller that it matches.
func noteUngranted(summaries map[*policy.Policy]*summary, reports []*v1alpha1.ConcurrencyReport) {
	holders := map[string]*process{}
	for _, report := range slices.Backward(reports) {
		for _, budget := range UngrantedBudgets(report) {
			holders[budget] = &process{ConcurrencyReport: report}
		}
	}
	for p, s := range summaries {
		if p.Spec.Budget == nil || p.Spec.Budget.Scope != v1alpha1.ScopeCluster || s.outcome == lost {
			continue
		}
		if holder := holders[policy.ClusterBudgetName(&p.Spec.Target)]; holder != nil {
			// This cause replaces any other, because waiting may not end it.
			delete(s.causes, pending)
			s.outcome |= s.explain(pending, func() Cause {
				return Cause{
					fmt.Sprintf("Operator %s says that it holds more of the budget than it was given, so other processes may get only one slot each", holder),
					"If its work began before the budget, wait for that work to end. Otherwise stop whoever writes that report, and delete it",
				}
			})
		}
	}
}
