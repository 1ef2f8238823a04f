package webhook

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var _ = Describe("A window", func() {
	DescribeTable("that the schema cannot judge is refused", func(ctx context.Context, window, message string) {
		_, err := try(ctx, "target: {kind: Pod, windows: [{duration: 1h, "+window+"}]}, paused: true")
		Expect(err).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
		Expect(err).To(MatchError(MatchRegexp(`spec\.target\.windows\[0\]\.` + message)))
	},
		EntryDescription("%[1]s"),
		Entry(nil, `schedule: "0 25 * * *"`, "schedule: .*hours from 0 to 23"),
		Entry(nil, `schedule: "0 18 * * FRI-SUN"`, "schedule: .*FRI,SAT,SUN"),
		Entry(nil, `schedule: "0 0 31 4 *"`, "schedule: .*never fires"),
		Entry(nil, `schedule: "@daily", timeZone: Europe/Berlim`, "timeZone: .*such as Europe/Berlin"),
	)

	It("draws a warning if it has passed", func(ctx context.Context) {
		Expect(try(ctx, `target: {kind: Pod, windows: [{start: "2001-01-01T00:00:00Z", duration: 1h}]}, paused: true`)).
			To(ConsistOf(ContainSubstring("none of them will open")))
	})

	It("draws a warning for what will override it once it opens", func(ctx context.Context) {
		Expect(try(ctx, `target: {group: batch, kind: Job, windows: [{start: "2999-01-01T00:00:00Z", duration: 1h}]}, maxInFlightAsync: 5`)).
			To(ConsistOf(ContainSubstring(`policy "emergency" overrides maxInFlightAsync`)))
	})
})
