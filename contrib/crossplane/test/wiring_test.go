package provider_test

import (
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

var _ = DescribeTable("A controller written by hand that leaves out a part of the Governor is told which", func(omitted string) {
	GinkgoT().Setenv("TMPDIR", GinkgoT().TempDir())
	p := new(provider).start()
	things := p.watch(cliKind)
	kind := resource.ManagedKind(apis.CLIThing_GroupVersionKind)
	governor := upjet.NewGovernor(p.mgr, kind, p.options, upjet.Options{})

	var store tjcontroller.Store = p.options.WorkspaceStore
	if omitted != "Governor.Workspaces" {
		store = governor.Workspaces(store)
	}
	connector := tjcontroller.NewConnector(p.mgr.GetClient(), store, p.options.SetupFn, p.options.Provider.Resources[apis.TerraformType(cliKind)],
		tjcontroller.WithCallbackProvider(governor.Callbacks(tjcontroller.NewAPICallbacks(p.mgr, kind))))
	var r reconcile.Reconciler = managed.NewReconciler(p.mgr, kind, managed.WithExternalConnector(governor.Connector(connector)))
	if omitted != "Governor.Reconciler" {
		r = governor.Reconciler(r)
	}
	Expect(governor.NewController().For(&apis.CLIThing{}).WithEventFilter(resource.DesiredStateChanged()).Complete(r)).To(Succeed())

	things.create("thing")
	Eventually(things.condition("thing", xp.TypeSynced)).Should(HaveField("Message", ContainSubstring("pass it through "+omitted)))
}, Entry(nil, "Governor.Workspaces"), Entry(nil, "Governor.Reconciler"))
