package enforcement

import (
	"fmt"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// checkClaims returns pending if the process does not keep to a share of the policy's cluster
// budget as it is now, or else zero.
func (pr *process) checkClaims(p *policy.Policy, s *summary) outcome {
	for _, claim := range pr.Spec.ClusterBudgets.Claims {
		if claim.Policy != p.Name || claim.State == v1alpha1.ClaimShared {
			continue
		}
		return s.explain(pending, func() Cause {
			if claim.State == v1alpha1.ClaimShrinking {
				return Cause{fmt.Sprintf("Operator %s has not taken up its share of the lowered budget yet", pr), pr.adviceOnWaiting()}
			}
			return Cause{
				fmt.Sprintf("Operator %s has no share of the budget (%s), and runs one at a time outside it", pr, claim.State),
				"If this lasts, check that the Sluice operator runs, and that the process may list and watch concurrencyreports in its namespace",
			}
		})
	}
	return 0
}
