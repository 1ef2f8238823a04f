package sluice_test

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// startBusy starts a controller for Pods, whose reconciles last until the test ends.
func (o *operator) startBusy(workers int) {
	o.Expect(o.builder("pod").For(&corev1.Pod{}).WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			defer func() { <-ctx.Done() }()
			return o.Reconcile(ctx, request)
		}))).To(Succeed())
	o.start()
	pass(time.Second)
}

// reconciledIn counts the keys that have run in each namespace.
func (o *operator) reconciledIn() map[string]int {
	counts := map[string]int{}
	for _, key := range o.reconciled() {
		namespace, _, _ := strings.Cut(key, "/")
		counts[namespace]++
	}
	return counts
}

func (o *operator) createPodsIn(namespaces ...string) {
	for _, namespace := range namespaces {
		o.createPods(namespace, namespace, 20)
	}
}

func TestAnExceptionGivesOneTenantOtherLimitsAndAnEditReachesWaitingKeys(t *testing.T) {
	const budget = "target: {kind: Pod}, budget: {scope: Tenant, maxConcurrentReconciles: 2"
	withOperator(t, func(o *operator) {
		o.createPodsIn("shop", "blog", "lab")
		o.apply("teams", budget+", exceptions: [{tenant: shop, maxConcurrentReconciles: 6}, {tenant: lab, maxConcurrentReconciles: 1}]}")
		o.startBusy(50)
		pass(time.Hour)
		o.Expect(o.reconciledIn()).To(Equal(map[string]int{"shop": 6, "blog": 2, "lab": 1}))
		o.Expect(o.status("teams").Reason).To(Equal(v1alpha1.ReasonEnforced))

		o.apply("teams", budget+", exceptions: [{tenant: blog, maxConcurrentReconciles: 5}]}")
		o.Expect(o.reconciledIn()).To(Equal(map[string]int{"shop": 6, "blog": 5, "lab": 2}))
	})
}

func TestAnExceptionKeepsTheLimitsThatItLeavesOut(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.createPodsIn("shop", "blog", "lab")
		o.apply("teams", "target: {kind: Pod}, budget: {scope: Tenant, maxConcurrentReconciles: 5, rateLimit: {count: 1, per: 1m}, "+
			"exceptions: [{tenant: shop, maxConcurrentReconciles: 9}, {tenant: lab, rateLimit: {count: 3, per: 1m}}]}")
		o.startBusy(50)
		o.Expect(o.reconciledIn()).To(Equal(map[string]int{"shop": 1, "blog": 1, "lab": 3}))
		pass(time.Hour)
		o.Expect(o.reconciledIn()).To(Equal(map[string]int{"shop": 9, "blog": 5, "lab": 5}))
	})
}

func TestABudgetInCodeCanHaveExceptionsOnWhichItsControllersMustAgree(t *testing.T) {
	budget := func(forShop int32) sluice.Option {
		return sluice.WithBudget(v1alpha1.Budget{
			Scope: v1alpha1.ScopeTenant, MaxConcurrentReconciles: ptr.To[int32](1),
			Exceptions: &v1alpha1.BudgetExceptions{{Tenant: "shop", MaxConcurrentReconciles: &forShop}},
		})
	}
	withOperator(t, func(o *operator) {
		o.createPodsIn("shop", "blog")
		o.startBusy(50)
		o.Expect(o.reconciledIn()).To(Equal(map[string]int{"shop": 3, "blog": 1}))
		o.Expect(o.builder("other").For(&corev1.Secret{}).Complete(o)).To(MatchError(ContainSubstring("different budget")))
	}, withOptions(budget(3), sluice.ForController("other", budget(4))))
}
