package provider_test

import (
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

// newEvents returns the Events since the last call.
func (p *provider) newEvents() (events []string) {
	for len(p.events) > 0 {
		events = append(events, <-p.events)
	}
	return events
}

var _ = Describe("Nothing says that a change was made", func() {
	var (
		p      *provider
		things *things
	)
	BeforeEach(func() {
		p = (&provider{events: make(chan string, 1000)}).start()
		things = p.reconcile(sdkKind)
	})
	pending := func(message string) OmegaMatcher {
		return And(HaveField("Status", corev1.ConditionFalse), HaveField("Reason", upjet.ReasonAsyncSlot), HaveField("Message", message))
	}

	DescribeTable("while it waits for a slot", func(verb cloud.Verb) {
		p.limit(oneSlot)
		things.prepareFor(verb, "waiter")
		gate := p.holdCalls()
		things.create("holder")
		Eventually(things.that(synced)).Should(ContainElement("holder"))
		p.newEvents()

		things.askFor(verb, "waiter")
		Eventually(things.that(waits)).Should(ConsistOf("waiter"))
		Expect(p.newEvents()).To(BeEmpty())
		Expect(things.condition("waiter", xp.TypeSynced)()).To(pending("The " + string(verb) + " waits for an async slot"))

		gate.open()
		Eventually(p.newEvents).Should(ContainElement(ContainSubstring("Successfully requested")))
		Eventually(things.that(func(thing apis.Object) bool { return !settled(thing) })).Should(BeEmpty())
		Expect(things.syncErrors()).To(BeEmpty())
	}, Entry("to create", cloud.Create), Entry("to update", cloud.Update), Entry("to delete", cloud.Delete))

	It("while a delete waits for a create, nor when that ends during a pause", func() {
		gate := p.holdCalls()
		things.create("thing")
		Eventually(things.that(synced)).Should(HaveLen(1))
		p.newEvents()

		things.delete("thing")
		Eventually(things.condition("thing", upjet.TypeWaiting)).Should(HaveField("Status", corev1.ConditionTrue))
		p.limit("paused: true")
		gate.open()
		Eventually(p.permits).Should(BeZero())
		Expect(p.newEvents()).To(BeEmpty())
		Expect(things.condition("thing", xp.TypeSynced)()).To(pending("The delete waits for the running create"))
	})

	It("but a wait hides no error of Crossplane's own", func() {
		p.limit(oneSlot)
		p.holdCalls()
		things.create("holder")
		Eventually(p.cloud.InFlight).Should(Equal(1))
		things.create("waiter")
		Eventually(things.that(waits)).Should(ConsistOf("waiter"))
		things.patch(`{"spec": {"writeConnectionSecretToRef": {"name": "Not A Name"}}}`, "waiter")
		Eventually(things.that(waits, unsynced)).Should(ConsistOf("waiter"))
	})
})

var _ = It("A resource is not polled while its call runs or waits", func() {
	var polled, unpolled atomic.Int32
	p := &provider{uncached: true}
	p.intercept.Get = func(ctx context.Context, kube client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
		if key.Name == "settled" {
			polled.Add(1)
		} else {
			unpolled.Add(1)
		}
		return kube.Get(ctx, key, obj, opts...)
	}
	p.start().options.PollInterval = 50 * time.Millisecond
	things := p.reconcile(sdkKind)
	p.limit(oneSlot)
	things.prepareFor(cloud.Update, "settled")
	p.holdCalls()
	things.create("first", "second")
	Eventually(things.that(waits)).Should(HaveLen(1))

	Eventually(polled.Load).Should(BeNumerically(">", polled.Load()+10))
	Expect(unpolled.Load()).To(BeEquivalentTo(2), "one reconcile for each")
})
