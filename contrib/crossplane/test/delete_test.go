package provider_test

import (
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	"github.com/crossplane/upjet/v2/pkg/metrics"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

// holdTheOnlySlot creates "doomed", and then keeps the slot busy until the gate is opened.
func holdTheOnlySlot(p *provider, things *things) *gate {
	p.limit(oneSlot)
	things.prepareFor(cloud.Delete, "doomed")
	gate := p.holdCalls()
	things.create("holder")
	Eventually(p.cloud.InFlight).Should(Equal(1))
	return gate
}

// The control plane has no garbage collector. Where Crossplane waits for one, the spec does its work.
var _ = DescribeTable("A delete waits for a slot and is then made", func(ctx context.Context, propagation metav1.DeletionPropagation) {
	p := new(provider).start()
	things := p.reconcile(sdkKind)
	gate := holdTheOnlySlot(p, things)

	Expect(admin.Delete(ctx, things.named("doomed"), client.PropagationPolicy(propagation))).To(Succeed())
	if !xp.DeletesInForeground {
		things.patch(`{"metadata": {"finalizers": ["`+managed.FinalizerName+`"]}}`, "doomed")
	}
	Eventually(things.condition("doomed", upjet.TypeWaiting)).Should(HaveField("Message", "The delete waits for an async slot"))
	gate.open()
	Eventually(things.that(func(thing apis.Object) bool { return meta.FinalizerExists(thing, managed.FinalizerName) })).Should(ConsistOf("holder"))
	Expect(namesOf(p.cloud.Calls(cloud.Delete))).To(ConsistOf("doomed"))
	Expect(things.syncErrors()).To(BeEmpty())
},
	Entry("in the foreground", metav1.DeletePropagationForeground),
	Entry("when dependents are orphaned", metav1.DeletePropagationOrphan),
)

var _ = It("A call that the adapter did not expect is an error until it has a slot, and is then made", func() {
	p := new(provider).start()
	things := p.watch(sdkKind)
	kind := resource.ManagedKind(apis.SDKThing_GroupVersionKind)
	governor := upjet.NewGovernor(p.mgr, kind, p.options, upjet.Options{})
	connector := tjcontroller.NewTerraformPluginSDKAsyncConnector(p.mgr.GetClient(), p.options.OperationTrackerStore, p.options.SetupFn,
		p.options.Provider.Resources[apis.TerraformType(sdkKind)],
		tjcontroller.WithTerraformPluginSDKAsyncLogger(p.options.Logger),
		tjcontroller.WithTerraformPluginSDKAsyncMetricRecorder(metrics.NewMetricRecorder(apis.SDKThing_GroupVersionKind, p.mgr, p.options.PollInterval)),
		tjcontroller.WithTerraformPluginSDKAsyncCallbackProvider(governor.Callbacks(tjcontroller.NewAPICallbacks(p.mgr, kind))))
	// Without Governor.Manager, as in the controllers that the first release generated.
	r := managed.NewReconciler(p.mgr, kind, managed.WithManagementPolicies(), managed.WithInitializers(),
		managed.WithExternalConnector(withIgnoredFinalizer(governor.Connector(connector))))
	Expect(governor.NewController().For(&apis.SDKThing{}).WithEventFilter(resource.DesiredStateChanged()).
		Complete(governor.Reconciler(r))).To(Succeed())
	gate := holdTheOnlySlot(p, things)
	things.create("waiter")
	Eventually(things.that(waits)).Should(ConsistOf("waiter"))

	things.delete("doomed")
	Eventually(things.condition("doomed", xp.TypeSynced)).Should(HaveField("Message", ContainSubstring("the delete has no async slot")))
	gate.open()
	Eventually(things.that()).Should(ConsistOf("holder", "waiter"))
	Expect(p.cloud.Calls(cloud.Delete)).To(HaveExactElements(And(HaveField("Name", "doomed"), HaveField("InFlight", 1))))
})

// withIgnoredFinalizer shows the adapter a finalizer that the managed reconciler does not wait for,
// as a Crossplane with other rules would.
func withIgnoredFinalizer(connector managed.ExternalConnector) managed.ExternalConnector {
	return managed.ExternalConnectorFn(func(ctx context.Context, mg resource.Managed) (managed.ExternalClient, error) {
		external, err := connector.Connect(ctx, mg)
		if err != nil {
			return nil, err
		}
		return managed.ExternalClientFns{
			ObserveFn: func(ctx context.Context, mg resource.Managed) (managed.ExternalObservation, error) {
				meta.AddFinalizer(mg, "example.com/ignored")
				defer meta.RemoveFinalizer(mg, "example.com/ignored")
				return external.Observe(ctx, mg)
			},
			CreateFn: external.Create, UpdateFn: external.Update, DeleteFn: external.Delete, DisconnectFn: external.Disconnect,
		}, nil
	})
}
