package enforcement

import (
	"testing"
	"time"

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

func TestAReportThatHoldsWhatItWasNotGivenIsNamedByTheBudgetsPolicyAlone(t *testing.T) {
	const budget = "budget: {scope: Cluster, maxInFlightAsync: 3}"
	mine, overridden := newPolicy("mine", buckets+"priority: 1, "+budget), newPolicy("overridden", buckets+budget)
	wider := newPolicy("wider", `target: {group: "*", kind: "*"}, `+budget)
	policies := []*policy.Policy{mine, overridden, wider}
	// The second report lists no controller and no policy.
	all := reports(reporttest.Spec("storage", policies, bucket), v1alpha1.ConcurrencyReportSpec{Operator: "stranger"})
	all[1].Status.Shares = []v1alpha1.BudgetShare{{BudgetSum: v1alpha1.BudgetSum{Budget: policy.ClusterBudgetName(&mine.Spec.Target)}}}

	g := NewWithT(t)
	g.Expect(Evaluate(policies, all, time.Now())[mine].Reason).To(Equal(v1alpha1.ReasonEnforced))
	all[1].Status.Shares[0].Ungranted = true
	verdicts := Evaluate(policies, all, time.Now())
	g.Expect(verdicts[mine]).To(And(HaveField("Reason", v1alpha1.ReasonPending),
		HaveField("Message()", ContainSubstring(`"stranger" (report team/pod-1) says that it holds more`))))
	g.Expect(verdicts[overridden].Reason).To(Equal(v1alpha1.ReasonOverridden))
	g.Expect(verdicts[wider].Reason).To(Equal(v1alpha1.ReasonEnforced))
}
