package sluice_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
)

func TestATenancyThatIsUnsupportedTakesNothingFromOtherPolicies(t *testing.T) {
	const (
		onePerTenant = "budget: {scope: Tenant, maxConcurrentReconciles: 1}"
		// The operator has no function for this.
		byOperator = "priority: 1, tenancy: {by: Operator}"
	)
	for name, c := range map[string]struct {
		working, unsupported string
		running              int
	}{
		"a budget by namespace":       {onePerTenant, byOperator, 2},
		"a budget by label":           {"tenancy: {by: Label, label: team}, " + onePerTenant, byOperator, 3},
		"a budget that it would beat": {onePerTenant, byOperator + ", budget: {scope: Tenant, maxConcurrentReconciles: 4}", 2},
	} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				o.createPods("shop", "a", 5)
				o.createPods("shop", "b", 5)
				o.createPods("blog", "c", 5)
				o.apply("working", "target: {kind: Pod}, "+c.working)
				o.apply("unsupported", "target: {kind: Pod}, minInterval: 1s, "+c.unsupported)
				o.runPods(controller.Options{MaxConcurrentReconciles: 20}, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					defer func() { <-ctx.Done() }()
					return o.Reconcile(ctx, request)
				})
				pass(time.Minute)
				o.Expect(o.reconciled()).To(HaveLen(c.running))
				o.Expect(o.status("working").Reason).To(Equal(v1alpha1.ReasonEnforced))
				o.Expect(o.status("unsupported").Reason).To(Equal(v1alpha1.ReasonUnsupported))
				o.Expect(o.status("unsupported").Message()).To(ContainSubstring("sluice.WithTenant"))
				o.Expect(o.status("unsupported").Pending).To(BeFalse())
			})
		})
	}
}
