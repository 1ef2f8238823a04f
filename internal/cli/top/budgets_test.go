package top

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
)

func TestTopShowsEachOfTheCodesBudgets(t *testing.T) {
	process := &v1alpha1.ConcurrencyReport{}
	process.Spec.Budgets = []v1alpha1.BudgetReport{{Scope: v1alpha1.ScopeProcess, Waiting: 3}, {Scope: v1alpha1.ScopeProcess, Waiting: 3}}
	loads := budgetLoads(&cluster.State{Live: []*v1alpha1.ConcurrencyReport{process}}, []*cluster.Controller{{Process: process}})
	NewWithT(t).Expect(loads).To(HaveExactElements(HaveField("Waiting", int32(3)), HaveField("Waiting", int32(3))))
}
