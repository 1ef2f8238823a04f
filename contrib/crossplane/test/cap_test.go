package provider_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/upjet"
	"github.com/sluice/sluice/internal/testrig/suite"
)

var verbs = []cloud.Verb{cloud.Create, cloud.Update, cloud.Delete}

var _ = DescribeTableSubtree("maxInFlightAsync", func(kind string) {
	const count = 500
	names := numbered("thing", count)

	It("is the peak of the creates, updates and deletes of 500 resources, and follows a live change", suite.Long, func() {
		p := new(provider).start()
		things := p.reconcile(kind)

		for _, verb := range verbs {
			By("holding each " + string(verb) + " under a cap of 20")
			p.limit("maxInFlightAsync: 20")
			gate := p.holdCalls()
			things.askFor(verb, names...)
			Eventually(p.calls(verb)).Should(HaveLen(20))
			Eventually(things.that(waits)).Should(HaveLen(count - 20))
			if verb == cloud.Create {
				Expect(things.that(hasCreateAnnotation)()).To(ConsistOf(namesOf(p.cloud.Calls(verb))))
			}

			By("raising the cap to 40")
			p.limit("maxInFlightAsync: 40")
			Eventually(p.calls(verb)).Should(HaveLen(40))

			By("lowering it to 10")
			p.limit("maxInFlightAsync: 10")
			gate.pass(40)
			Eventually(p.calls(verb)).Should(HaveLen(50))
			gate.open()
			things.await(verb, names...)

			calls := p.cloud.Calls(verb)
			Expect(slices.Sorted(slices.Values(namesOf(calls)))).To(Equal(slices.Sorted(slices.Values(names))), "one call for each resource")
			Expect(cloud.Peak(calls[:20])).To(Equal(20))
			Expect(cloud.Peak(calls[20:40])).To(Equal(40))
			Expect(cloud.Peak(calls[40:])).To(Equal(10))
			Eventually(p.permits).Should(BeZero())
		}
		Expect(p.cloud.Len()).To(BeZero())
		Expect(things.syncErrors()).To(BeEmpty())
	})

	It("has no counterpart in Upjet's own controller, whose 10 workers run 500 calls at once", suite.Long, func() {
		p := (&provider{stock: true}).start()
		// The calls never end, which spares later specs the load of their outcomes.
		p.cloud.Behave(func(_ context.Context, verb cloud.Verb, _ string) error {
			if verb == cloud.Create {
				select {}
			}
			return nil
		})
		p.reconcile(kind).create(names...)
		Eventually(p.cloud.InFlight).Should(Equal(count))
	})

	It("leaves calls uncapped and adds no condition without a policy", func() {
		p := new(provider).start()
		gate := p.holdCalls()
		things := p.reconcile(kind)
		things.create(names[:30]...)
		Eventually(p.cloud.InFlight).Should(Equal(30))
		gate.open()
		things.await(cloud.Create, names[:30]...)
		for _, name := range names[:30] {
			Expect(things.condition(name, upjet.TypeWaiting)().Reason).To(BeEmpty())
		}
	})
}, Entry("with the plugin SDK client", sdkKind), Entry("with the plugin framework client", frameworkKind))

var _ = DescribeTable("A wildcard raises a controller that has one worker", func(kind string) {
	p := (&provider{workers: 1}).start()
	things := p.reconcile(kind)
	p.limit("maxConcurrentReconciles: 3")
	gate := p.holdCalls()
	names := numbered("thing", 5)
	things.create(names...)
	Eventually(p.cloud.InFlight).Should(Equal(3))
	gate.open()
	things.await(cloud.Create, names...)
	Expect(cloud.Peak(p.cloud.Calls(cloud.Create))).To(Equal(3))
}, Entry("with Upjet", syncKind), Entry("without Upjet", plainKind))
