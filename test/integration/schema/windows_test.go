package schema_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/policy"
)

func pauseIn(windows string) string {
	return policyHeader + "spec: {target: {kind: Pod, windows: [" + windows + "]}, paused: true}\n"
}

var _ = Describe("target.windows", func() {
	DescribeTable("is refused by the schema and the library, with what to type",
		func(ctx SpecContext, windows, field, fix string) {
			object := parse(pauseIn(windows))
			refusal := MatchError(And(ContainSubstring("spec.target.windows"+field), ContainSubstring(fix)))
			Expect(try(ctx, object)).To(refusal)
			Expect(policy.Decode(object)).Error().To(refusal)
		},
		describe,
		Entry("with nothing in it", "", "", "remove windows to apply at all times"),
		Entry(nil, "{duration: 1h}", "[0]", "give either schedule"),
		Entry(nil, `{schedule: "@daily", start: "2027-01-01T00:00:00Z", duration: 1h}`, "[0]", "give either schedule"),
		Entry(nil, `{schedule: "0 0 18 * * FRI", duration: 1h}`, "[0].schedule", "five fields"),
		Entry(nil, `{schedule: "@every 1h", duration: 1h}`, "[0].schedule", "five fields"),
		Entry(nil, `{schedule: "TZ=UTC 0 18 * * FRI", duration: 1h}`, "[0].schedule", "a zone goes in timeZone"),
		Entry(nil, `{schedule: "@daily", duration: 2d}`, "[0].duration", "no unit for days"),
		Entry(nil, `{schedule: "@daily", duration: 59s}`, "[0].duration", "from 1m to 744h"),
		Entry(nil, `{schedule: "@daily", duration: 744h1s}`, "[0].duration", "from 1m to 744h"),
		Entry(nil, `{schedule: "@daily", duration: 1h, timeZone: europe/berlin}`, "[0].timeZone", "such as Europe/Berlin"),
		Entry(nil, `{schedule: "@daily", duration: 1h, timeZone: "+01:00"}`, "[0].timeZone", "such as Europe/Berlin"),
		Entry(nil, `{schedule: "@daily", duration: 1h, timeZone: Local}`, "[0].timeZone", "such as Europe/Berlin"),
		Entry(nil, `{start: "2027-01-01T00:00:00Z", duration: 1h, timeZone: UTC}`, "[0].timeZone", "give start an offset"),
	)

	It("takes up to 16, in any ordinary spelling", func(ctx SpecContext) {
		const window = `{schedule: "%d 18 * jan-mar fri", duration: 1h30m0s, timeZone: America/Port-au-Prince}`
		fullest := parse(pauseIn(numbered(16, window)))
		Expect(try(ctx, fullest)).To(Succeed())
		Expect(policy.Decode(fullest)).NotTo(BeNil())
		Expect(try(ctx, parse(pauseIn(numbered(17, window))))).To(MatchError(ContainSubstring("at most 16")))
	})
})
