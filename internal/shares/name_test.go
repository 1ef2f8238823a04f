package shares

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// Processes of every version must give one budget the same name, and two budgets different ones.
func TestABudgetKeepsItsNameAndEachInstallationHasItsOwn(t *testing.T) {
	nameIn := func(namespace string) string {
		return LimitsOf(&policy.Policy{Spec: v1alpha1.ConcurrencyPolicySpec{
			Target: v1alpha1.Target{Group: "apps", Kind: "Deployment", Operator: "o", OperatorNamespace: namespace},
			Budget: &v1alpha1.Budget{Scope: v1alpha1.ScopeCluster, MaxInFlightAsync: ptr.To[int32](1)},
		}})[0].Budget
	}
	g := NewWithT(t)
	g.Expect(nameIn("")).To(Equal("5ce2f145e0cc3c66"))
	g.Expect(nameIn("one")).NotTo(BeElementOf(nameIn(""), nameIn("two")))
}
