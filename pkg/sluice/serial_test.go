package sluice_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

func TestOnlyAPolicyThatNamesAControllerOrItsKindRaisesASerialOne(t *testing.T) {
	const (
		everything = `target: {group: "*", kind: "*"}, `
		ten        = "maxConcurrentReconciles: 10"
		capped     = v1alpha1.ReasonCapped
		enforced   = v1alpha1.ReasonEnforced
	)
	for name, c := range map[string]struct {
		workers  int
		ceiling  sluice.Option
		policies []string
		running  int
		// reason is that of the first policy.
		reason string
	}{
		"a wildcard":                    {1, nil, []string{everything + ten}, 1, capped},
		"a wildcard in one group":       {1, nil, []string{`target: {kind: "*", operator: test}, ` + ten}, 1, capped},
		"a wildcard with auto":          {1, nil, []string{everything + "autoConcurrency: {min: 4, max: 10}"}, 1, capped},
		"a wildcard that asks for one":  {1, nil, []string{everything + "maxConcurrentReconciles: 1"}, 1, enforced},
		"a wildcard over a named kind":  {1, nil, []string{everything + ten + ", priority: 1", "target: {kind: Pod}, maxConcurrentReconciles: 4"}, 4, capped},
		"a wildcard under a named kind": {1, nil, []string{everything + "maxConcurrentReconciles: 3, priority: 1", "target: {kind: Pod}, " + ten}, 3, enforced},
		"its kind":                      {1, nil, []string{"target: {kind: Pod}, " + ten}, 10, enforced},
		"its name":                      {1, nil, []string{`target: {group: "*", kind: "*", controller: pod}, ` + ten}, 10, enforced},
		"two workers in the code":       {2, nil, []string{everything + ten}, 10, enforced},
		"a ceiling above one":           {1, sluice.WithCeiling(20), []string{everything + ten}, 10, enforced},
	} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				o.Expect(sluice.Setup(o, sluice.Options{Operator: "test"})).To(Succeed())
				o.createPods("shop", "a", 30)
				for i, spec := range c.policies {
					o.apply(fmt.Sprint("p", i), spec)
				}
				o.Expect(o.builder("pod").For(&corev1.Pod{}).WithOptions(controller.Options{MaxConcurrentReconciles: c.workers}).
					Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
						defer func() { <-ctx.Done() }()
						return o.Reconcile(ctx, request)
					}))).To(Succeed())
				o.start()
				pass(time.Hour)
				o.Expect(o.reconciled()).To(HaveLen(c.running))
				o.Expect(o.status("p0").Reason).To(Equal(c.reason))
				if c.reason == capped {
					o.Expect(o.status("p0").Message()).To(And(ContainSubstring("one worker"), ContainSubstring("target.kind")))
				}
			}, withOptions(c.ceiling))
		})
	}
}
