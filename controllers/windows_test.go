package controllers

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
)

func freezeIn(window string) string {
	return "target: {group: example.com, kind: Bucket, windows: [{" + window + "}]}, paused: true"
}

var _ = Describe("The status of a policy with windows", func() {
	It("is Scheduled, and kubectl get shows the next opening and closing", func(ctx context.Context) {
		p := apply(ctx, "freeze", freezeIn(`start: "2999-12-20T01:00:00+01:00", duration: 336h`))
		writeReport(ctx, "leader", applied(p))
		Expect(awaitEnforced(ctx, "freeze", v1alpha1.ReasonScheduled).Status).To(BeEquivalentTo("True"))
		Expect(plane.Kubectl(ctx, "", "get", "cpolicy")).To(MatchRegexp(`OPENS +CLOSES.*\n.*Scheduled +2999-12-20T00:00:00Z +3000-01-03T00:00:00Z`))
	})

	It("follows the clock, with no event", func(ctx context.Context) {
		start := time.Now().Add(4*time.Second - time.Minute).UTC().Format(time.RFC3339)
		p := apply(ctx, "freeze", freezeIn(fmt.Sprintf("start: %q, duration: 1m", start)))
		writeReport(ctx, "leader", applied(p))
		Expect(awaitEnforced(ctx, "freeze", v1alpha1.ReasonScheduled).Message).To(ContainSubstring("no window left"))
		Expect(fetch(ctx, Default, "freeze").Status.NextClosing).To(BeNil())
	})

	It("is Invalid if a schedule that never fires got past the webhook", func(ctx context.Context) {
		apply(ctx, "freeze", freezeIn(`schedule: "0 0 30 2 *", duration: 1h`))
		Expect(awaitCondition(ctx, "freeze", v1alpha1.ConditionAccepted, v1alpha1.ReasonInvalid).Message).
			To(ContainSubstring("spec.target.windows[0].schedule"))
	})
})
