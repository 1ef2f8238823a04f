package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("A budget's exceptions are shown, and an override of the budget keeps them", func(ctx context.Context) {
	store(ctx, "teams", onBuckets+"budget: {scope: Tenant, maxConcurrentReconciles: 2, exceptions: [{tenant: shop, maxConcurrentReconciles: 6}]}")
	report(ctx, process("storage-0", "storage", buckets()))
	Expect(succeeds(ctx, "explain buckets").out).To(ContainSubstring("2 reconciles; 6 reconciles for shop"))
	Expect(succeeds(ctx, "top").out).To(ContainSubstring("Tenant (1 exception)"))
	Expect(succeeds(ctx, "set cpolicy/teams --budget Tenant --max-concurrent-reconciles 3 --dry-run").out).
		To(ContainSubstring("3 reconciles; 6 reconciles for shop"))
})
