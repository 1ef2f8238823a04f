package cli_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
)

// The plugin's clock is at noon in UTC.
var _ = Describe("Pauses and resumes in turn", func() {
	const (
		ofBuckets = "target: {group: s3.cloud.test, kind: Bucket}, paused: true"
		atOne     = " --start 2030-01-01T13:00:00Z --duration 1h"
	)
	resumeThatEnds := func(at types.GomegaMatcher) types.GomegaMatcher {
		return ContainElement(And(HaveField("Spec.Paused", HaveValue(BeFalse())), HaveField("Spec.ExpiresAt", at)))
	}
	after := func(lasts time.Duration) types.GomegaMatcher {
		return And(Not(BeNil()), HaveField("Time", BeTemporally("==", now.Add(lasts))))
	}
	BeforeEach(func(ctx context.Context) { report(ctx, process("aws-0", "aws", buckets())) })

	DescribeTable("let the last resume win", func(ctx context.Context, pause, resume string) {
		store(ctx, "git", ofBuckets)
		change(ctx, "resume buckets/first --in-namespace lab")
		change(ctx, pause)
		Expect(change(ctx, resume).errOut).NotTo(Or(ContainSubstring("stays paused"), ContainSubstring("decides paused")))
	},
		EntryDescription("%[1]s, then %[2]s"),
		Entry(nil, "pause buckets --deleting=false", "resume buckets/canary --in-namespace shop"),
		Entry(nil, "pause buckets --schedule @midnight --duration 18h", "resume buckets"),
		Entry(nil, "pause * --operator aws --priority 1001", "resume buckets"),
	)

	It("let a pause beat a resume whose window has yet to open", func(ctx context.Context) {
		store(ctx, "git", ofBuckets)
		Expect(change(ctx, "resume buckets"+atOne).errOut).NotTo(ContainSubstring("stays paused"))
		change(ctx, "pause buckets --for 4h")
		Expect(storedPolicies(ctx)).To(ContainElement(And(HaveField("Spec.Paused", HaveValue(BeTrue())), HaveField("Spec.Priority", BeNumerically(">", 1000)))))
	})

	It("end a resume with the pause that it overrides", func(ctx context.Context) {
		change(ctx, "pause buckets --for 2h")
		change(ctx, "resume buckets --in-namespace shop")
		Expect(storedPolicies(ctx)).To(resumeThatEnds(after(2 * time.Hour)))
	})

	DescribeTable("keep a later freeze from a resume", func(ctx context.Context, flags string, ends types.GomegaMatcher) {
		store(ctx, "git", ofBuckets)
		store(ctx, "freeze", `target: {group: s3.cloud.test, kind: Bucket, windows: [{start: "2030-01-01T13:00:00Z", duration: 1h}]}, paused: true`)
		change(ctx, "resume buckets "+flags)
		Expect(storedPolicies(ctx)).To(resumeThatEnds(ends))
	},
		Entry("that would last longer", "--for 4h", after(time.Hour)),
		Entry("that ends before it", "--for 15m", after(15*time.Minute)),
		Entry("unless that is told never to end", "--for 0", BeNil()),
		Entry("unless that has a schedule of its own", "--schedule @midnight --duration 1h", BeNil()),
	)

	It("say so if a pause cuts an earlier one short", func(ctx context.Context) {
		change(ctx, "pause buckets --for 2h")
		Expect(change(ctx, "pause buckets --for 3h").errOut).NotTo(ContainSubstring("was to last"))
		Expect(change(ctx, "pause buckets --for 15m").errOut).To(ContainSubstring("was to last until 2030-01-01T15:00:00Z"))
	})

	It("refuse a pause that a stronger resume of more objects would void", func(ctx context.Context) {
		store(ctx, "git", "target: {group: s3.cloud.test, kind: Bucket, objects: {namespaces: [shop]}}, paused: false, priority: 2000")
		Expect(fails(ctx, "pause buckets/one --in-namespace shop --wait=false").errOut).To(ContainSubstring("--priority 2001"))
	})
})
