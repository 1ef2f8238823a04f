package enforcement

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/reporttest"
)

func TestAClusterBudgetIsEnforcedOnlyWhileEveryProcessKeepsToItsShare(t *testing.T) {
	p := newPolicy("mine", buckets+"budget: {scope: Cluster, maxInFlightAsync: 3}")
	for _, c := range []struct {
		policy       string
		state        v1alpha1.ClaimState
		reason, says string
	}{
		{"mine", v1alpha1.ClaimShared, "Enforced", "In force"},
		{"mine", v1alpha1.ClaimShrinking, "Pending", "share of the lowered budget"},
		{"mine", v1alpha1.ClaimNoAnswer, "Pending", "(NoAnswer), and runs one at a time"},
		{"mine", v1alpha1.ClaimDisconnected, "Pending", "(Disconnected), and runs one at a time"},
		{"another", v1alpha1.ClaimNoAnswer, "Enforced", "In force"},
	} {
		spec := reporttest.Spec("storage", []*policy.Policy{p}, bucket)
		spec.ClusterBudgets.Claims = []v1alpha1.BudgetClaim{{Policy: c.policy, State: c.state}}
		NewWithT(t).Expect(verdictOn(p, nil, spec)).To(And(HaveField("Reason", c.reason), HaveField("Message()", ContainSubstring(c.says))))
	}
}
