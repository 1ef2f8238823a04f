package provider_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// harshTimeout is the length of both timeouts.
const harshTimeout = time.Second

// harshLimits stop all that they can. A rate lets one through, and no other while the spec runs.
var harshLimits = []string{
	"paused: true",
	"rateLimit: {count: 1, per: 1h, burst: 1}",
	"budget: {rateLimit: {count: 1, per: 1h, burst: 1}, maxConcurrentReconciles: 1, maxInFlightAsync: 1}",
	"apiRateLimit: {count: 1, per: 1h, burst: 1}",
	fmt.Sprintf("reconcileTimeout: %s", harshTimeout),
	fmt.Sprintf("async: {timeout: %s}", harshTimeout),
}

// The matrix has a provider for each limit, and in it a resource for each client, verb and step.
// They all go through each stage together, so the matrix takes little longer than one cell.
var _ = DescribeTable("No limit loses or strands a resource, whichever step it meets", func(restart bool, verbs ...cloud.Verb) {
	var rows []*row
	for _, limit := range harshLimits {
		rows = append(rows, startRow(limit, verbs))
	}
	inEach := func(stage func(*row)) {
		for _, r := range rows {
			stage(r)
		}
	}
	faults := func(of func(*row, *cell) string) func() []string {
		return func() (all []string) {
			inEach(func(r *row) { all = append(all, r.faults(of)...) })
			return all
		}
	}

	By("making the resources that are to be updated or deleted")
	inEach((*row).createExisting)
	inEach((*row).awaitExisting)

	By("holding each resource at its step")
	inEach((*row).askForHeld)
	Eventually(faults(notAtStep)).Should(BeEmpty())
	held := time.Now()

	By("applying the limit")
	inEach(func(r *row) { r.limit("{" + r.harshLimit + ", " + quickRetries + "}") })
	inEach((*row).askForQueued)
	Eventually(time.Since).WithArguments(held).Should(BeNumerically(">", 2*harshTimeout))

	By("letting the steps go on")
	inEach(func(r *row) { r.release() })
	Eventually(faults(stillAtStep)).Should(BeEmpty())
	if restart {
		By("restarting under the limit")
		inEach((*row).restartAll)
	} else {
		Eventually(faults(unrecorded)).Should(BeEmpty())
	}

	By("lifting the limit")
	inEach(func(r *row) { r.limit(quickRetries) })
	Eventually(faults(unfinished)).Should(BeEmpty())
},
	Entry("in a create, with a restart", true, cloud.Create),
	Entry("in an update or a delete, with a restart", suite.Long, true, cloud.Update, cloud.Delete),
	Entry("in any call, without a restart", suite.Long, false, cloud.Create, cloud.Update, cloud.Delete),
)
