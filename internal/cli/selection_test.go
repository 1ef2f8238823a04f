package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/reporttest"
)

var _ = Describe("A selection of objects", func() {
	It("draws a warning if the processes find nothing in it", func(ctx context.Context) {
		aws := process("aws-0", "aws", buckets())
		report(ctx, aws)
		pause := start(ctx, "pause buckets --in-namespace shpo --timeout 0")
		Eventually(pause.out).Should(gbytes.Say("AFTER"))
		stored := storedPolicies(ctx)[0]
		reporttest.Apply(aws, []*policy.Policy{policy.FromObject(&stored)}, now)
		aws.Spec.Policies[0].SelectsNothing = true
		write(ctx, aws)
		Expect(pause.ends(0).errOut).To(ContainSubstring("--in-namespace shpo selects no object now"))
		Expect(succeeds(ctx, "explain buckets").out).To(ContainSubstring(stored.Name + " selects no object here now."))
	})

	It("can be of those that are being deleted, or of the others", func(ctx context.Context) {
		report(ctx, process("aws-0", "aws", buckets()))
		others := change(ctx, "pause buckets --deleting=false")
		Expect(firstLine(others)).To(ContainSubstring("in any namespace that are not being deleted"))
		Expect(others.errOut).NotTo(ContainSubstring("deletions stall"))
		Expect(change(ctx, "pause buckets --deleting").errOut).To(ContainSubstring("deletions stall"))
		Expect(storedPolicies(ctx)).To(HaveLen(2))

		Expect(change(ctx, "resume buckets --deleting").errOut).NotTo(ContainSubstring("still paused"))
		Expect(storedPolicies(ctx)).To(ConsistOf(HaveField("Spec.Target.Objects.Deleting", HaveValue(BeFalse()))))
	})
})

// The API server would drop the field, and so store a wider policy than was asked for.
var _ = DescribeTable("Under CRDs that lack a field of the target, the plugin stores nothing",
	func(ctx context.Context, field, flags, target string) {
		report(ctx, process("aws-0", "aws", buckets()))
		const properties = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
		// The rules that name the field go with it.
		kubectl(ctx, "patch", "crd", "concurrencypolicies.concurrency.sluice.dev", "--type=json", "--patch", `[
			{"op": "remove", "path": "`+properties+`/x-kubernetes-validations"},
			{"op": "remove", "path": "`+properties+`/properties/target/properties/objects/x-kubernetes-validations"},
			{"op": "remove", "path": "`+properties+`/properties/target/properties/`+field+`"}]`)
		tryPause := func() int { return <-start(ctx, "pause buckets --dry-run --wait=false "+flags).exit }
		DeferCleanup(func(ctx context.Context) {
			kubectl(ctx, "apply", "--filename", controlplane.CRDs())
			Eventually(func() int { return <-start(ctx, "pause buckets --dry-run --wait=false "+flags).exit }).Should(BeZero())
		})
		Eventually(tryPause).ShouldNot(BeZero())

		const advice = "CRDs are older than this plugin"
		Expect(fails(ctx, "pause buckets --wait=false "+flags).errOut).To(ContainSubstring(advice))
		Expect(storedPolicies(ctx)).To(BeEmpty())
		Expect(fails(ctx, "explain -f "+file(manifest("freeze", "target: {kind: Pod, "+target+"}, paused: true"))).errOut).
			To(ContainSubstring("unknown field"))
	},
	EntryDescription("%[1]s"),
	Entry(nil, "objects", "--in-namespace shop", "objects: {namespaces: [shop]}"),
	Entry(nil, "objects/properties/deleting", "--in-namespace shop --deleting", "objects: {namespaces: [shop], deleting: true}"),
	Entry(nil, "windows", "--schedule @daily --duration 1h", "windows: [{schedule: '@daily', duration: 1h}]"),
	Entry(nil, "operatorNamespace", "-n default", "operatorNamespace: default"),
)
