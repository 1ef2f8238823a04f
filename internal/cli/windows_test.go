package cli_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/sluice/sluice/api/v1alpha1"
)

// The plugin's clock is at noon in UTC.
var _ = Describe("A window", func() {
	const (
		tonight = "--schedule @midnight --duration 6h --time-zone Europe/Berlin"
		allDay  = "--schedule @midnight --duration 18h"
	)
	var aws *v1alpha1.ConcurrencyReport
	paused := func(ctx context.Context) bool {
		report(ctx, aws)
		return aws.Spec.Controllers[0].Limits.Paused != nil && *aws.Spec.Controllers[0].Limits.Paused
	}
	BeforeEach(func(ctx context.Context) {
		aws = process("aws-0", "aws", buckets())
		report(ctx, aws)
	})

	It("schedules a pause, shows what it will change, and waits for the processes to take it up", func(ctx context.Context) {
		const times = "the next opens at 2030-01-01T23:00:00Z and closes at 2030-01-02T05:00:00Z"
		pause := start(ctx, "pause buckets --timeout 0 "+tonight)
		Eventually(pause.out).Should(gbytes.Say("AFTER"))
		Expect(paused(ctx)).To(BeFalse())
		Expect(pause.ends(0).out).To(And(ContainSubstring(times), MatchRegexp(`paused .* true`), HaveSuffix("Scheduled in 1 process.\n")))
		Expect(succeeds(ctx, "explain buckets").out).To(ContainSubstring(times))
	})

	It("is an override of its own, which commands for now leave alone", func(ctx context.Context) {
		change(ctx, "pause buckets "+tonight)
		change(ctx, "pause buckets")
		Expect(storedPolicies(ctx)).To(HaveLen(2))
		change(ctx, "resume buckets")
		name := storedPolicies(ctx)[0].Name
		Expect(change(ctx, "resume buckets").out).To(ContainSubstring("run kubectl sluice resume cpolicy/" + name))
		Expect(storedPolicies(ctx)).To(HaveLen(1))
		change(ctx, "resume cpolicy/"+name)
		Expect(storedPolicies(ctx)).To(BeEmpty())
	})

	It("is resumed only until it closes", func(ctx context.Context) {
		change(ctx, "pause buckets "+allDay)
		Expect(paused(ctx)).To(BeTrue())
		Expect(change(ctx, "resume buckets").errOut).To(ContainSubstring("until 2030-01-01T18:00:00Z"))
		Expect(paused(ctx)).To(BeFalse())
		Expect(storedPolicies(ctx)).To(ConsistOf(
			HaveField("Spec.Target.Windows", Not(BeNil())),
			HaveField("Spec.ExpiresAt", And(Not(BeNil()), HaveField("Time", BeTemporally("==", now.Add(6*time.Hour)))))))
	})

	DescribeTable("that is resumed lets a later pause through", func(ctx context.Context, resume, pause string) {
		store(ctx, "freeze", `target: {group: s3.cloud.test, kind: Bucket, windows: [{schedule: "@midnight", duration: 18h}]}, paused: true, priority: 1000`)
		change(ctx, resume+" --priority 1001")
		Expect(change(ctx, pause).out).To(MatchRegexp(`paused.* true`))
	},
		EntryDescription("%[1]s, then %[2]s"),
		Entry(nil, "resume buckets", "pause buckets --in-namespace shop"),
		Entry(nil, "resume buckets", "pause * --operator aws"),
		Entry(nil, "resume cpolicy/freeze", "pause buckets"),
	)

	DescribeTable("ends a resume", func(ctx context.Context, pauses []string, lasts time.Duration) {
		for _, flags := range pauses {
			change(ctx, "pause "+flags)
		}
		change(ctx, "resume buckets")
		Expect(storedPolicies(ctx)).To(ContainElement(And(
			HaveField("Spec.Paused", HaveValue(BeFalse())),
			HaveField("Spec.ExpiresAt", And(Not(BeNil()), HaveField("Time", BeTemporally("==", now.Add(lasts))))))))
	},
		Entry("as it opens inside another", []string{"buckets " + allDay, "buckets --in-namespace shop --start 2030-01-01T13:00:00Z --duration 1h"}, time.Hour),
		Entry("as it opens over a standing pause", []string{"*", "* " + tonight}, 11*time.Hour),
		Entry("as it closes beside a standing pause", []string{"buckets " + allDay, "* --in-namespace shop"}, 6*time.Hour),
	)

	It("is found however it is spelled", func(ctx context.Context) {
		succeeds(ctx, "pause buckets --wait=false --schedule @weekly --duration 90m")
		Expect(change(ctx, "resume buckets --schedule @weekly --duration 2h").out).To(ContainSubstring("pauses it on a schedule"))
		startAs(ctx, "kubectl-sluice", "resume", "buckets", "--wait=false", "--schedule", "0 0 * * sun", "--duration", "1h30m", "--time-zone", "UTC").ends(0)
		Expect(storedPolicies(ctx)).To(BeEmpty())
	})

	It("that will never open again draws a warning from doctor", func(ctx context.Context) {
		store(ctx, "past", `target: {group: s3.cloud.test, kind: Bucket, windows: [{start: "2001-01-01T00:00:00Z", duration: 1h}]}, paused: true`)
		report(ctx, aws)
		Expect(start(ctx, "doctor").ends(0).out).To(ContainSubstring("cpolicy/past has no window left"))
	})

	It("can hold limits, which unset finds by the same flags", func(ctx context.Context) {
		const once = " --start 2030-06-01T02:00:00+02:00 --duration 48h"
		change(ctx, "set buckets --max-concurrent-reconciles 2")
		Expect(change(ctx, "set buckets --max-concurrent-reconciles 9"+once).out).To(ContainSubstring("opens at 2030-06-01T00:00:00Z"))
		change(ctx, "unset buckets"+once)
		Expect(storedPolicies(ctx)).To(ConsistOf(HaveField("Spec.Target.Windows", BeNil())))
	})

	DescribeTable("is refused", func(ctx context.Context, flags, message string) {
		Expect(fails(ctx, "pause buckets "+flags).errOut).To(ContainSubstring(message))
		Expect(storedPolicies(ctx)).To(BeEmpty())
	},
		EntryDescription("%[1]s"),
		Entry(nil, "--duration 2h", "needs --schedule or --start"),
		Entry(nil, "--schedule= --duration 2h", "it is empty"),
		Entry(nil, "--schedule @daily", "--duration: write a duration from 1m to 744h"),
		Entry(nil, "--schedule friday --duration 2h", "--schedule: write five fields"),
		Entry(nil, "--schedule @daily --duration 2h --time-zone Berlin", "--time-zone: write a zone"),
		Entry(nil, "--start 2030-06-01 --duration 2h", "a date, a time and an offset"),
		Entry(nil, "--start 2020-06-01T00:00:00Z --duration 2h", "would never open"),
	)
})
