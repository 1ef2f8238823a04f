package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("explain, with autoConcurrency", func() {
	It("gives each process's limit and its reason, and no fixed limit as in force", func(ctx context.Context) {
		store(ctx, "fixed", onBuckets+"maxConcurrentReconciles: 4")
		store(ctx, "auto", onBuckets+"priority: 1, autoConcurrency: {max: 64}")
		for i, name := range []string{"aws-0", "aws-1"} {
			c := buckets()
			c.Ceiling = 32
			c.Load.AutoConcurrency = int32(12 + i)
			c.Load.AutoConcurrencyReason = "a higher limit did not pay"
			report(ctx, process(name, "aws", c))
		}
		Expect(succeeds(ctx, "explain buckets").out).To(Equal(`
Controller:    bucket
Kind:          Bucket.s3.cloud.test
Operator:      aws (default/aws-0, default/aws-1)
Waiting:       nothing
Process:       default/aws-0
Concurrency:   12 for now: a higher limit did not pay
Process:       default/aws-1
Concurrency:   13 for now: a higher limit did not pay

SETTING           VALUE     FROM            NOTE
autoConcurrency   1 to 32   cpolicy/auto    capped from 1 to 64
                  4         cpolicy/fixed   lost: auto has a higher priority
                  1         code            lost: any policy beats the code

The code allows at most 32 concurrent reconciles.
`))
		Expect(succeeds(ctx, "explain buckets -o json").out).To(And(
			ContainSubstring(`"autoConcurrency": 13`), ContainSubstring(`"autoConcurrencyReason": "a higher limit did not pay"`)))
	})

	It("shows what it asked for when a fixed limit beats it", func(ctx context.Context) {
		store(ctx, "auto", onBuckets+"autoConcurrency: {min: 2, max: 64}")
		store(ctx, "incident", onBuckets+"priority: 1, maxConcurrentReconciles: 2")
		report(ctx, process("aws-0", "aws", buckets()))
		Expect(succeeds(ctx, "explain buckets").out).To(MatchRegexp(`\n +2 to 64 +cpolicy/auto +lost: incident has a higher priority\n`))
	})

	It("previews a move to it as the end of the fixed limit", func(ctx context.Context) {
		store(ctx, "fixed", onBuckets+"maxConcurrentReconciles: 4")
		report(ctx, process("aws-0", "aws", buckets()))
		Expect(succeeds(ctx, "explain -f "+file(manifest("auto", onBuckets+"priority: 1, autoConcurrency: {max: 64}"))).out).To(And(
			MatchRegexp(`maxConcurrentReconciles +4 \(cpolicy/fixed\) +-\n`), MatchRegexp(`autoConcurrency +- +1 to 64 \(cpolicy/auto\)\n`)))
	})
})
