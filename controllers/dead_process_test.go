package controllers

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/shares"
)

// This suite's reports expire only after an hour.
var _ = Describe("The report of a dead process", func() {
	names := func(ctx context.Context) (names []string) {
		list := &v1alpha1.ConcurrencyReportList{}
		Expect(admin.List(ctx, list)).To(Succeed())
		for _, report := range list.Items {
			names = append(names, report.Name)
		}
		return names
	}

	DescribeTable("is removed at once", func(ctx context.Context, tenureIn func(*v1alpha1.ConcurrencyReportSpec) *v1alpha1.Tenure) {
		write := func(name, has string, ago time.Duration) {
			spec := applied()
			spec.ReportedAt = metav1.NewTime(time.Now().Add(-ago))
			*tenureIn(&spec) = v1alpha1.Tenure{Name: has, Since: spec.ReportedAt}
			Expect(admin.Create(ctx, &v1alpha1.ConcurrencyReport{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: spec,
			})).To(Succeed())
		}
		write("killed", "one", time.Minute)
		write("other-shard", "two", time.Minute)
		write("restarted", "one", 0)
		Eventually(ctx, names).Should(ConsistOf("other-shard", "restarted"))
	},
		Entry("when another has its lease", func(s *v1alpha1.ConcurrencyReportSpec) *v1alpha1.Tenure { return &s.Lease }),
		Entry("when another has its container", func(s *v1alpha1.ConcurrencyReportSpec) *v1alpha1.Tenure { return &s.Container }),
	)

	It("is named by the budget's status while it keeps a share", func(ctx context.Context) {
		p := apply(ctx, "cloud", buckets+"budget: {scope: Cluster, maxInFlightAsync: 1}")
		spec := applied(p)
		spec.ClusterBudgets.Claims = []v1alpha1.BudgetClaim{
			{BudgetSum: shares.LimitsOf(p)[0].BudgetSum, Policy: "cloud", State: v1alpha1.ClaimShared, Limit: 1, Held: 1},
		}
		Expect(admin.Create(ctx, &v1alpha1.ConcurrencyReport{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "silent"}, Spec: spec,
		})).To(Succeed())
		Eventually(ctx, func(g Gomega) []metav1.Condition { return fetch(ctx, g, "cloud").Status.Conditions }).Should(ContainElement(And(
			HaveField("Reason", v1alpha1.ReasonPending),
			HaveField("Message", ContainSubstring("(report default/silent) does not answer and may be dead")),
		)))
	})
})
