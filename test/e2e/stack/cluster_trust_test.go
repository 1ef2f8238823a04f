package stack_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// internal/shares simulates these at length. Here they run once through the real parts.
var _ = Describe("Cluster budgets", suite.Long, func() {
	It("of one slot each, on every kind and on one kind, let each busy process work in turn", func(ctx context.Context) {
		const budget = "budget: {scope: Cluster, maxConcurrentReconciles: 1}"
		applyPolicy(ctx, "everything", `target: {group: "*", kind: "*"}, `+budget)
		sharers := []*sharer{startSharer("first"), startSharer("second"), startSharer("third")}
		for _, s := range sharers {
			s.endReconciles()
			go wait.UntilWithContext(ctx, func(context.Context) { s.add(8) }, 50*time.Millisecond)
		}
		// The second budget arrives once the first one's turns are under way.
		Eventually(func() (started int32) {
			for _, s := range sharers {
				started += min(s.starts.Load(), 1)
			}
			return started
		}).Should(BeNumerically(">=", 2))
		applyPolicy(ctx, "one-kind", "target: {kind: ConfigMap}, "+budget)
		awaitReason(ctx, "one-kind", v1alpha1.ReasonEnforced)

		for _, s := range sharers {
			s.starts.Store(0)
		}
		for _, s := range sharers {
			Eventually(s.starts.Load).Should(BeNumerically(">", 100), s.name)
		}
	})

	It("let a process work beside a report that claims all that it was never given, and name that report", func(ctx context.Context) {
		applyPolicy(ctx, "shared", "target: {kind: ConfigMap}, budget: {scope: Cluster, maxConcurrentReconciles: 4}")
		forged := &v1alpha1.ConcurrencyReport{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-public", Name: "forged"},
			Spec: v1alpha1.ConcurrencyReportSpec{
				Operator: "stranger", Role: v1alpha1.RoleLeader, ReportedAt: metav1.Now(),
				ClusterBudgets: v1alpha1.ClusterBudgets{Request: 1, Claims: []v1alpha1.BudgetClaim{{
					BudgetSum: v1alpha1.BudgetSum{Budget: policy.ClusterBudgetName(&v1alpha1.Target{Kind: "ConfigMap"}), Resource: v1alpha1.ResourceReconciles},
					Policy:    "another", State: v1alpha1.ClaimShared, Limit: 4, Held: 4,
				}}},
			},
		}
		Expect(cluster.Client.Create(ctx, forged)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(cluster.Client.Delete(ctx, forged)) })
		honest := startSharer("honest")
		honest.add(8)

		Eventually(honest.running.Load).Should(BeEquivalentTo(1))
		Eventually(func() string { return awaitReason(ctx, "shared", v1alpha1.ReasonPending).Message }).
			Should(ContainSubstring("(report kube-public/forged) says that it holds more of the budget than it was given"))

		Expect(cluster.Client.Delete(ctx, forged)).To(Succeed())
		Eventually(honest.running.Load).Should(BeEquivalentTo(4))
		awaitReason(ctx, "shared", v1alpha1.ReasonEnforced)
	})
})
