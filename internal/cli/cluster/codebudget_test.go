package cluster

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
)

func TestAnOverrideStartsFromTheSumOfTheCodesBudgets(t *testing.T) {
	g := NewWithT(t)
	var process v1alpha1.ConcurrencyReport
	g.Expect(yaml.UnmarshalStrict([]byte(`spec: {budgets: [
		{scope: Process, policy: other, limits: {maxInFlightAsync: 1}},
		{scope: Process, limits: {rateLimit: {count: 10, burst: 100}, maxInFlightAsync: 2, maxConcurrentReconciles: 4}},
		{scope: Tenant, limits: {maxInFlightAsync: 1}},
		{scope: Process, limits: {rateLimit: {count: 120, per: 1m}, maxInFlightAsync: 3}}]}`), &process)).To(Succeed())
	g.Expect(yaml.Marshal(codeBudget(&process))).To(MatchYAML(`{scope: Process, rateLimit: {count: 12, burst: 220}, maxInFlightAsync: 5}`))
}
