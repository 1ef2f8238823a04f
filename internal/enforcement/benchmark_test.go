package enforcement

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/reporttest"
)

// fleet returns operators of 50 controllers each, and ten policies for each operator. The first three
// policies match every controller, and each of the others one.
func fleet(operators int) (policies []*policy.Policy, processes []*v1alpha1.ConcurrencyReport, controllers []*policy.Controller) {
	for i := range 10 * operators {
		target := fmt.Sprintf("{group: g%d, kind: Kind%d}", i%operators, i/operators)
		if i < 3 {
			target = `{group: "*", kind: "*"}`
		}
		policies = append(policies, newPolicy(fmt.Sprint("policy-", i), "target: "+target+", maxConcurrentReconciles: 4"))
	}
	for i := range operators {
		var kinds []v1alpha1.ControllerReport
		for kind := range 50 {
			kinds = append(kinds, reporttest.Controller(fmt.Sprint("g", i), fmt.Sprint("Kind", kind)))
		}
		process := reports(reporttest.Spec(fmt.Sprint("operator-", i), policies, kinds...))[0]
		processes = append(processes, process)
		for kind := range kinds {
			controller := policy.ControllerOf(process, &kinds[kind])
			controllers = append(controllers, &controller)
		}
	}
	return policies, processes, controllers
}

// BenchmarkFleet times the status of all policies, and the webhook's check of one for every kind.
func BenchmarkFleet(b *testing.B) {
	for _, operators := range []int{20, 200} {
		policies, processes, controllers := fleet(operators)
		b.Run(fmt.Sprint("status of ", len(controllers), " controllers"), func(b *testing.B) {
			for b.Loop() {
				Evaluate(policies, processes, time.Now())
			}
		})
		b.Run(fmt.Sprint("webhook over ", len(controllers), " controllers"), func(b *testing.B) {
			for b.Loop() {
				Predict(policies[0], policies, controllers, time.Now())
			}
		})
	}
}

// BenchmarkManySelections is the webhook's check where 1,000 policies each cap one namespace in all of 200 controllers.
func BenchmarkManySelections(b *testing.B) {
	_, _, controllers := fleet(4)
	var policies []*policy.Policy
	for i := range 1000 {
		policies = append(policies, newPolicy(fmt.Sprint("team-", i),
			fmt.Sprintf(`target: {group: "*", kind: "*", objects: {namespaces: [team-%d]}}, maxConcurrentReconciles: 1`, i)))
	}
	b.Run("once for those that are alike", func(b *testing.B) {
		for b.Loop() {
			Predict(policies[0], policies, controllers, time.Now())
		}
	})
	b.Run("once for each controller", func(b *testing.B) {
		for b.Loop() {
			for _, controller := range controllers {
				expect(policies, controller, time.Now())
			}
		}
	})
}
