package schema_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/policy"
)

func pauseOf(objects string) string {
	return policyHeader + "spec: {target: {kind: Pod, objects: {" + objects + "}}, paused: true}\n"
}

// numbered repeats a pattern with the numbers up to n.
func numbered(n int, pattern string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(pattern, i)
	}
	return strings.Join(items, ", ")
}

var _ = Describe("target.objects", func() {
	DescribeTable("is refused by the schema and the library, with what to type",
		func(ctx SpecContext, objects, field, fix string) {
			object := parse(pauseOf(objects))
			Expect(try(ctx, object)).To(MatchError(And(ContainSubstring("spec.target.objects"+field), ContainSubstring(fix))))
			Expect(policy.Decode(object)).Error().To(MatchError(ContainSubstring("spec.target.objects" + field)))
		},
		describe,
		Entry("with nothing in it", "", "", "remove objects to mean the whole kind"),
		Entry(nil, "namespaces: []", ".namespaces", "as in [shop]"),
		Entry(nil, "namespaces: [shop], names: []", ".names", "as in [checkout]"),
		Entry(nil, "namespaces: ['team-*']", ".namespaces[0]", "exact name, such as shop"),
		Entry(nil, "names: [shop/checkout]", ".names[0]", "its namespace goes in namespaces"),
		Entry(nil, "names: ['*']", ".names[0]", "exact name"),
		Entry(nil, "selector: {}", ".selector", "as in matchLabels: {tier: batch}"),
		Entry(nil, "selector: {matchLabels: {}}", ".selector", "as in matchLabels: {tier: batch}"),
		Entry(nil, "selector: {tier: batch}", ".selector", "as in matchLabels: {tier: batch}"),
		Entry(nil, "selector: {matchLabels: {tier=batch: ''}}", ".selector.matchLabels", "key alone, such as tier"),
		Entry(nil, "selector: {matchLabels: {a..b/tier: batch}}", ".selector.matchLabels", "key alone, such as tier"),
		Entry(nil, "selector: {matchLabels: {tier: 'batch*'}}", ".selector.matchLabels[tier]", "such as batch"),
		Entry(nil, "selector: {matchExpressions: [{key: a b, operator: Exists}]}", ".selector.matchExpressions[0].key", "key alone"),
		Entry(nil, "selector: {matchExpressions: [{key: a, operator: Equals}]}", ".selector.matchExpressions[0].operator", `"In", "NotIn"`),
		Entry(nil, "selector: {matchExpressions: [{key: a, operator: In}]}", ".selector.matchExpressions[0].values", "as in values: [batch]"),
		Entry(nil, "selector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}", ".selector.matchExpressions[0].values", "take none"),
	)

	It("does not go with a budget", func(ctx SpecContext) {
		for _, setting := range []string{"budget: {maxInFlightAsync: 1}", "unset: [budget]", "unset: [backoff]"} {
			expectWithObjects(ctx, parse(strings.Replace(pauseOf("names: [a]"), "paused: true", setting, 1)), false)
		}
	})

	DescribeTable("has bounded lists",
		func(ctx SpecContext, list, item string, most int) {
			fullest := parse(pauseOf(fmt.Sprintf(list, numbered(most, item))))
			Expect(try(ctx, fullest)).To(Succeed())
			Expect(policy.Decode(fullest)).NotTo(BeNil())
			Expect(try(ctx, parse(pauseOf(fmt.Sprintf(list, numbered(most+1, item)))))).To(MatchError(ContainSubstring(fmt.Sprint("at most ", most))))
		},
		EntryDescription("%[1]s"),
		Entry(nil, "namespaces: [%s]", "team-%d", 100),
		Entry(nil, "names: [%s]", "'system:Name.%d'", 100),
		Entry(nil, "selector: {matchLabels: {%s}}", "example.com/k%d: ''", 16),
		Entry(nil, "selector: {matchExpressions: [%s]}", "{key: k%d, operator: Exists}", 16),
		Entry(nil, "selector: {matchExpressions: [{key: k, operator: In, values: [%s]}]}", "v%d", 100),
	)
})
