package schema_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("kubectl get shows the most reconciles that a policy allows",
	func(ctx SpecContext, setting string) {
		store(ctx, parse(policyHeader+"spec: {target: {group: apps, kind: Deployment}, "+setting+"}"))
		Expect(plane.Kubectl(ctx, "", "get", "cpolicy/test")).To(MatchRegexp(`KIND +RECONCILES .*\ntest +apps +Deployment +64 `))
	},
	EntryDescription("%s"),
	Entry(nil, "maxConcurrentReconciles: 64"),
	Entry(nil, "autoConcurrency: {min: 2, max: 64}"),
)
