package schema_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/policy"
)

func budgetWith(scope, exceptions string) string {
	return policyHeader + "spec: {target: {kind: Pod}, budget: {scope: " + scope + ", maxInFlightAsync: 1, exceptions: [" + exceptions + "]}}\n"
}

var _ = Describe("budget.exceptions", func() {
	DescribeTable("is refused by the schema and the library, with what to type",
		func(ctx SpecContext, scope, exceptions, field, fix string) {
			object := parse(budgetWith(scope, exceptions))
			Expect(try(ctx, object)).To(MatchError(And(ContainSubstring("spec.budget.exceptions"+field), ContainSubstring(fix))))
			Expect(policy.Decode(object)).Error().To(MatchError(ContainSubstring("spec.budget.exceptions" + field)))
		},
		EntryDescription("%[1]s %[2]s"),
		Entry(nil, "Process", "{tenant: shop, maxInFlightAsync: 2}", "", "add scope: Tenant"),
		Entry(nil, "Cluster", "{tenant: shop, maxInFlightAsync: 2}", "", "add scope: Tenant"),
		Entry(nil, "Tenant", "{tenant: shop}", "[0]", "or remove the exception"),
		Entry(nil, "Tenant", "{tenant: 'team-*', maxInFlightAsync: 2}", "[0].tenant", "exact name"),
		Entry(nil, "Tenant", "{tenant: '', maxInFlightAsync: 2}", "[0].tenant", "exact name"),
		Entry(nil, "Tenant", "{tenant: shop, maxConcurrentReconciles: 0}", "[0].maxConcurrentReconciles", "from 1 to 10000"),
		Entry(nil, "Tenant", "{tenant: shop, rateLimit: {count: 1, per: 1d}}", "[0].rateLimit.per", "such as 1s or 1m"),
		Entry(nil, "Tenant", "{tenant: shop, maxInFlightAsync: 2}, {tenant: shop, maxInFlightAsync: 3}", "[1]", "Duplicate value"),
	)

	It("is bounded", func(ctx SpecContext) {
		const exception = "{tenant: team-%d, rateLimit: {count: 1, per: 1m}}"
		Expect(try(ctx, parse(budgetWith("Tenant", numbered(100, exception))))).To(Succeed())
		Expect(try(ctx, parse(budgetWith("Tenant", numbered(101, exception))))).To(MatchError(ContainSubstring("at most 100")))
	})
})
