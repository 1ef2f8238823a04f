package provider_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

// failedReconciles is what top shows as errors.
func (p *provider) failedReconciles() (count int32) {
	for _, controller := range p.snapshot().Controllers {
		count += controller.Load.Recent.Reconciles.Failed
	}
	return count
}

var _ = DescribeTableSubtree("A reconcile that Crossplane requeues after the cloud's error", func(kind string) {
	It("counts as failed", func() {
		p := new(provider).start()
		things := p.reconcile(kind)
		things.prepareFor(cloud.Update, "unreadable")
		p.limit(noRetries)
		p.fail(cloud.Read, "unreadable", func() error { return errCloud })
		things.resize("unreadable")
		Eventually(things.that(unsynced)).Should(ConsistOf("unreadable"))
		Eventually(p.failedReconciles).Should(BeNumerically(">", 0))
	})
},
	Entry("of the SDK client", sdkKind),
	Entry("of a kind with no async calls", syncKind),
)
