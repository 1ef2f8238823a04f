package controllers

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var _ = It("A stored report that cannot be read affects only itself", func(ctx context.Context) {
	const running = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/controllers/items/properties/load/properties/running"
	Expect(plane.Kubectl(ctx, "", "patch", "crd", "concurrencyreports.concurrency.sluice.dev", "--type=json", "--patch",
		`[{"op": "remove", "path": "`+running+`/maximum"}]`)).Error().NotTo(HaveOccurred())
	Eventually(plane.Apply).WithArguments(ctx, `
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyReport
metadata: {name: overflowing, namespace: default}
spec:
  operator: storage
  role: Leader
  reportedAt: "2030-01-01T00:00:00Z"
  policyWatch: {state: Watching}
  controllers: [{name: bucket, group: example.com, version: v1, kind: Bucket, load: {running: 3000000000}}]`).Should(ContainSubstring("created"))
	Expect(plane.Kubectl(ctx, "", "apply", "--filename", controlplane.CRDs())).Error().NotTo(HaveOccurred())

	writeReport(ctx, "leader", applied(apply(ctx, "limit", buckets+"paused: true")))
	awaitEnforced(ctx, "limit", "Enforced")
	Expect(known.Reports()).To(ContainElement(HaveField("Name", "overflowing")), "it must be known in order to expire")
})
