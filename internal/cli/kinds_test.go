package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
)

var _ = Describe("A controller without a kind", func() {
	It("is named where a command or a policy is for a kind that it watches", func(ctx context.Context) {
		summary := v1alpha1.ControllerReport{Name: "summary", WatchedKinds: []v1alpha1.WatchedKind{{Version: "v1", Kind: "Secret"}}}
		report(ctx, process("aws-0", "aws", summary))
		Expect(fails(ctx, "pause secrets").errOut).To(And(ContainSubstring("--controller summary"), ContainSubstring("sluice.WithKind")))

		store(ctx, "secrets", "target: {kind: Secret}, paused: true")
		Expect(succeeds(ctx, "explain --controller summary").out).To(ContainSubstring("cpolicy/secrets does nothing"))
	})
})

var _ = Describe("A controller with one worker", func() {
	It("is named where a wildcard does not raise it", func(ctx context.Context) {
		aws := process("aws-0", "aws", buckets())
		report(ctx, aws)
		Expect(change(ctx, "set --operator aws --max-concurrent-reconciles 5").errOut).To(ContainSubstring("whose code has one worker"))
		report(ctx, aws)
		Expect(succeeds(ctx, "explain buckets").out).To(And(ContainSubstring("capped from 5"), ContainSubstring("The code has one worker")))
	})
})
