package provider_test

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

var (
	errCloud    = errors.New("the cloud is on fire")
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "injected", errors.New("the object has been modified"))
)

// expectSlotFree shows that the only slot can be used, and is free again afterwards.
func expectSlotFree(p *provider, things *things) {
	GinkgoHelper()
	things.create("probe")
	Eventually(things.that(settled)).Should(ContainElement("probe"))
	Eventually(p.permits).Should(BeZero())
}

const oneSlot = "{maxInFlightAsync: 1, backoff: {baseDelay: 100ms, maxDelay: 1s}}"

var _ = Describe("The only slot", func() {
	for _, kind := range []string{sdkKind, frameworkKind} {
		for _, verb := range verbs {
			DescribeTable("is freed when the "+string(verb)+" of a "+kind, func(result func() error) {
				p := new(provider).start()
				things := p.reconcile(kind)
				p.limit(oneSlot)
				things.prepareFor(verb, "bad")
				p.fail(verb, "bad", result)
				things.askFor(verb, "bad")
				Eventually(things.condition("bad", xp.TypeSynced)).Should(HaveField("Message", ContainSubstring(errCloud.Error())))
				expectSlotFree(p, things)
			},
				Entry("fails", func() error { return errCloud }),
				Entry("panics", func() error { panic(errCloud) }),
			)
		}
	}

	DescribeTable("is freed when the write between Observe and Create", func(result func() error) {
		var attempts atomic.Int32
		p := &provider{}
		p.intercept.Update = func(ctx context.Context, kube client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			if obj.GetName() == "bad" && hasCreateAnnotation(obj.(apis.Object)) {
				attempts.Add(1)
				return result()
			}
			return kube.Update(ctx, obj, opts...)
		}
		things := p.start().reconcile(sdkKind)
		p.limit(oneSlot)
		things.create("bad")
		Eventually(attempts.Load).Should(BeNumerically(">=", 2))
		expectSlotFree(p, things)
		Expect(namesOf(p.cloud.Calls(cloud.Create))).To(ConsistOf("probe"))
	},
		Entry("meets a conflict", func() error { return errConflict }),
		Entry("panics", func() error { panic(errCloud) }),
	)

	Context("while one resource holds it and another waits", func() {
		var (
			p      *provider
			things *things
			gate   *gate
		)
		BeforeEach(func() {
			p = new(provider).start()
			things = p.reconcile(sdkKind)
			p.limit(oneSlot)
			things.prepareFor(cloud.Update, "existing")
			gate = p.holdCalls()
			things.create("holder")
			Eventually(p.cloud.InFlight).Should(Equal(1))
			things.create("waiter")
			Eventually(things.condition("waiter", upjet.TypeWaiting)).Should(And(
				HaveField("Reason", upjet.ReasonAsyncSlot), HaveField("Message", "The create waits for an async slot")))
		})
		expectWaiterPassedOver := func() {
			GinkgoHelper()
			gate.open()
			expectSlotFree(p, things)
			Expect(namesOf(p.cloud.Calls(cloud.Create))).To(ConsistOf("existing", "holder", "probe"))
		}

		It("goes past resources that become observe-only", func() {
			things.resize("existing")
			Eventually(things.that(waits)).Should(ConsistOf("existing", "waiter"))
			things.patch(`{"spec": {"managementPolicies": ["Observe"]}}`, "existing", "waiter")
			Eventually(things.that(waits)).Should(BeEmpty())
			Expect(things.condition("waiter", xp.TypeSynced)().Message).To(ContainSubstring("does not exist"))
			expectWaiterPassedOver()
			Expect(p.cloud.Calls(cloud.Update)).To(BeEmpty())
		})

		It("is awaited for the generation that the condition names", func() {
			waiting := things.condition("existing", upjet.TypeWaiting)
			things.resize("existing")
			Eventually(waiting).Should(And(HaveField("Reason", upjet.ReasonAsyncSlot), HaveField("ObservedGeneration", int64(2))))
			since := waiting().LastTransitionTime
			things.patch(`{"spec": {"size": 3}}`, "existing")
			Eventually(waiting).Should(And(HaveField("ObservedGeneration", int64(3)), HaveField("LastTransitionTime", since)))

			gate.open()
			Eventually(things.that(settled, sized(3))).Should(ConsistOf("existing"))
			things.patch(`{"spec": {"size": 4}}`, "existing")
			Eventually(waiting).Should(And(HaveField("Reason", upjet.ReasonNotWaiting), HaveField("ObservedGeneration", int64(4))))
		})

		It("goes past a resource that is paused, and serves it once it is resumed", func() {
			things.annotate("waiter", meta.AnnotationKeyReconciliationPaused, "true")
			Eventually(things.condition("waiter", xp.TypeSynced)).Should(HaveField("Reason", xp.ReasonReconcilePaused))
			expectWaiterPassedOver()
			things.annotate("waiter", meta.AnnotationKeyReconciliationPaused, "false")
			Eventually(things.that(settled)).Should(ContainElement("waiter"))
		})

		It("is not needed to delete a resource that was never created", func() {
			things.delete("waiter")
			Eventually(things.that()).ShouldNot(ContainElement("waiter"))
			expectWaiterPassedOver()
			Expect(p.cloud.Calls(cloud.Delete)).To(BeEmpty())
		})

		It("serves the deletion of a resource whose update waited, and skips the update", func() {
			things.resize("existing")
			Eventually(things.that(waits)).Should(ContainElement("existing"))
			things.delete("existing")
			Eventually(things.condition("existing", upjet.TypeWaiting)).Should(HaveField("Message", "The delete waits for an async slot"))
			gate.open()
			Eventually(things.that()).ShouldNot(ContainElement("existing"))
			expectSlotFree(p, things)
			Expect(p.cloud.Calls(cloud.Update)).To(BeEmpty())
			Expect(p.cloud.Calls(cloud.Delete)).To(HaveLen(1))
		})

		It("is taken again to delete a resource that was deleted during its create", func() {
			Eventually(things.condition("holder", xp.TypeSynced)).Should(HaveField("Reason", xp.ReasonReconcileSuccess))
			things.patch("{"+noGrace+"}", "holder")
			things.delete("holder")
			Eventually(things.condition("holder", upjet.TypeWaiting)).Should(HaveField("Message", "The delete waits for the running create"))
			gate.open()
			Eventually(things.that()).ShouldNot(ContainElement("holder"))
			expectSlotFree(p, things)
			Expect(namesOf(p.cloud.Calls(cloud.Delete))).To(ConsistOf("holder"))
			Expect(things.syncErrors()).To(BeEmpty())
		})
	})

	It("is freed by the call of a resource that is gone, whose successor never sees the outcome", func() {
		p := new(provider).start()
		things := p.reconcile(sdkKind)
		p.limit(oneSlot)
		results := make(chan error)
		p.fail(cloud.Create, "twin", func() error { return <-results })
		things.create("twin")
		Eventually(things.condition("twin", xp.TypeSynced)).Should(HaveField("Reason", xp.ReasonReconcileSuccess))

		things.patch(`{"spec": {"managementPolicies": ["Observe"]}}`, "twin")
		things.delete("twin")
		things.await(cloud.Delete, "twin")
		things.create("twin")
		Eventually(things.condition("twin", upjet.TypeWaiting)).Should(HaveField("Message", ContainSubstring("same name")))

		results <- errCloud
		close(results)
		things.await(cloud.Create, "twin")
		Expect(things.syncErrors()).To(BeEmpty())
		expectSlotFree(p, things)
	})
})
