package shares

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
)

// planner plans by hand for a budget of 10, with no write ever landing.
type planner struct {
	*world
	allocator *Allocator
}

func newPlanner() *planner { return &planner{newWorld(1, slots(10)), NewAllocator("new")} }

// report is that of a process which has acknowledged its share.
func (d *planner) report(name, allocator string, wanted, share int64) *v1alpha1.ConcurrencyReport {
	return &v1alpha1.ConcurrencyReport{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: "2"},
		Spec: v1alpha1.ConcurrencyReportSpec{
			Controllers: []v1alpha1.ControllerReport{{Group: "storage", Kind: "Bucket"}},
			ClusterBudgets: v1alpha1.ClusterBudgets{
				Request: 5, Acknowledged: "1", Claims: []v1alpha1.BudgetClaim{{BudgetSum: calls, Limit: 10, Wanted: wanted, Held: share}},
			},
		},
		Status: v1alpha1.ConcurrencyReportStatus{
			Allocator: allocator, Request: 5, Revision: "1",
			Shares: []v1alpha1.BudgetShare{{BudgetSum: calls, Amount: share, Limit: 10, Since: metav1.NewTime(d.now)}},
		},
	}
}

// plan returns the amount written to each report.
func (d *planner) plan(reports ...*v1alpha1.ConcurrencyReport) map[string]int64 {
	d.now = d.now.Add(resendAfter)
	amounts := map[string]int64{}
	for _, write := range d.allocator.Plan(d.now, d.policies, reports) {
		share := shareOf(calls, &write.Status)
		amounts[write.Report.Name] = share.Amount
	}
	return amounts
}

type written = map[string]int64

func TestANewLeaderRaisesNothingUntilEveryReportBearsItsName(t *testing.T) {
	g, d := NewWithT(t), newPlanner()
	// The old leader's raise of b to 10 may still be on its way.
	g.Expect(d.plan(d.report("a", "new", 10, 0), d.report("b", "old", 0, 0))).To(Equal(written{"b": 0}))
	g.Expect(d.plan(d.report("a", "new", 10, 0), d.report("b", "new", 0, 0))).To(Equal(written{"a": 10}))
}

func TestARaiseCountsUntilItHasLandedOrCannot(t *testing.T) {
	g, d := NewWithT(t), newPlanner()
	a := d.report("a", "new", 10, 0)
	g.Expect(d.plan(a)).To(Equal(written{"a": 10}))
	g.Expect(d.plan(a, d.report("b", "new", 10, 0))).To(Equal(written{"a": 5}))

	a = d.report("a", "new", 10, 5)
	a.ResourceVersion = "3"
	g.Expect(d.plan(a, d.report("b", "new", 10, 0))).To(Equal(written{"b": 5}))
}

func TestALateWriteThatLacksAClaimFreesNothing(t *testing.T) {
	g, d := NewWithT(t), newPlanner()
	a := d.report("a", "new", 10, 10)
	a.Spec.ClusterBudgets = v1alpha1.ClusterBudgets{Request: 4}
	g.Expect(d.plan(a, d.report("b", "new", 10, 0))).To(BeEmpty())
	a.Spec.ClusterBudgets.Request = 6
	g.Expect(d.plan(a, d.report("b", "new", 10, 0))).To(Equal(written{"a": 0}))
}

func TestANewBudgetWaitsAWhileForAMatchingProcessToClaim(t *testing.T) {
	g, d := NewWithT(t), newPlanner()
	slow := &v1alpha1.ConcurrencyReport{Spec: v1alpha1.ConcurrencyReportSpec{Controllers: []v1alpha1.ControllerReport{{Group: "storage", Kind: "Bucket"}}}}
	for range firstClaimWait / resendAfter {
		g.Expect(d.plan(d.report("a", "new", 10, 0), slow)).To(BeEmpty())
	}
	g.Expect(d.plan(d.report("a", "new", 10, 0), slow)).To(Equal(written{"a": 10}))

	d = newPlanner()
	skipping := slow.DeepCopy()
	skipping.Spec.SkippedPolicies = []v1alpha1.SkippedPolicy{{PolicyVersion: d.policies[0].PolicyVersion}}
	g.Expect(d.plan(d.report("a", "new", 10, 0), skipping)).To(Equal(written{"a": 10}))

	d = newPlanner()
	slow.Spec.Controllers[0].Kind = "Queue"
	g.Expect(d.plan(d.report("a", "new", 10, 0), slow)).To(Equal(written{"a": 10}))
}

func TestAnOldClaimDoesNotHoldUpAHigherLimit(t *testing.T) {
	g, d := NewWithT(t), newPlanner()
	d.setBudget(slots(30))
	g.Expect(d.plan(d.report("a", "new", 30, 5), d.report("dead", "new", 5, 5))).To(Equal(written{"a": 25, "dead": 5}))
}
