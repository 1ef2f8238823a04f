package webhook

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("A field of the target that kubectl apply gets without a value is refused", func(ctx context.Context, given, blank, field string) {
	apply := func(target string) error {
		_, err := plane.Kubectl(ctx, `{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: blank},
 spec: {paused: true, target: {kind: Secret, `+target+`}}}`, "apply", "--filename", "-")
		return err
	}
	Expect(apply(blank)).To(MatchError(ContainSubstring(field + ": Required value: it is empty")))
	Expect(apply(given)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(plane.Kubectl(ctx, "", "delete", "cpolicy", "blank")).To(ContainSubstring("deleted"))
	})
	Expect(apply(blank)).To(MatchError(ContainSubstring(field + ": Required value: it is empty")))
	Expect(apply("group: null")).To(Succeed())
},
	EntryDescription("%[3]s"),
	Entry(nil, `windows: [{schedule: "@daily", duration: 1h}]`, "windows: null", "spec.target.windows"),
	Entry(nil, "operator: one", "group: null, operator: null", "spec.target.operator"),
	Entry(nil, "objects: {selector: {matchLabels: {a: b}}}", "objects: {selector: {matchLabels: {a: b, c: null}}}", "spec.target.objects.selector.matchLabels.c"),
	Entry(nil, "objects: {names: [a]}", "objects: null", "spec.target.objects"),
	Entry(nil, "objects: {names: [a], namespaces: [default]}", "objects: {names: [a], namespaces: null}", "spec.target.objects.namespaces"),
)
