package library

import (
	"context"
	"encoding/json"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/journal"
)

// dropFromReportCRD takes spec.instance, spec.selections and spec.controllers[].load out of the report's schema until
// the end of the spec, as if the CRD were older than those fields.
func dropFromReportCRD(ctx context.Context) {
	GinkgoHelper()
	crd := &apiextensionsv1.CustomResourceDefinition{}
	Expect(admin.Get(ctx, client.ObjectKey{Name: "concurrencyreports.concurrency.sluice.dev"}, crd)).To(Succeed())
	install := func(ctx context.Context, instance string) {
		versions, err := json.Marshal(crd.Spec.Versions)
		Expect(err).NotTo(HaveOccurred())
		patch(ctx, crd.DeepCopy(), `{"spec": {"versions": `+string(versions)+`}}`)
		// The API server takes up a new schema a moment after it is stored.
		Eventually(func() (string, error) {
			probe := &v1alpha1.ConcurrencyReport{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe"},
				Spec:       v1alpha1.ConcurrencyReportSpec{Role: v1alpha1.RoleLeader, ReportedAt: metav1.Now(), Instance: "kept"},
			}
			err := admin.Create(ctx, probe, client.DryRunAll)
			return probe.Spec.Instance, err
		}).Should(Equal(instance))
	}
	shipped := crd.DeepCopy()
	fields := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties
	delete(fields, "instance")
	delete(fields, "selections")
	delete(fields["controllers"].Items.Schema.Properties, "load")
	install(ctx, "")
	DeferCleanup(func(ctx context.Context) {
		crd = shipped
		install(ctx, "kept")
	})
}

var _ = Describe("Under a CRD that lacks some of its fields", func() {
	It("the report is stored without them, and kept up to date", func(ctx context.Context) {
		dropFromReportCRD(ctx)
		h := newHost(ctx)
		var work gate
		h.run(&work).add(requests("a", 5)...)
		Eventually(work.held).Should(Equal(1))
		h.enforce(ctx, "maxConcurrentReconciles: 2")

		Eventually(ctx, func(g Gomega) {
			if failures := h.logs.With("Cannot write the report"); len(failures) > 0 {
				StopTrying(failures[0]).Now()
			}
			g.Expect(h.reports(ctx)).To(HaveExactElements(HaveField("Spec", And(
				HaveField("Instance", BeEmpty()), HaveField("Policies", HaveLen(1)), HaveField("Controllers", HaveExactElements(And(
					HaveField("Limits.MaxConcurrentReconciles", HaveValue(BeEquivalentTo(2))), HaveField("Load", BeZero()),
				))),
			))))
		}).Should(Succeed())
	})
})

var _ = Describe("Options.Logger", func() {
	It("gets Sluice's lines in place of the manager's logger", func(ctx context.Context) {
		var own journal.Journal
		h := newHost(ctx, asServiceAccount(ctx), func(s *setup) {
			s.sluice.Logger = funcr.New(func(_, line string) { own.Add(line) }, funcr.Options{})
		})
		h.runWithoutWatches(&gate{}, 0)
		Eventually(own.With).WithArguments("Cannot read policies").Should(HaveExactElements(ContainSubstring("concurrencypolicies")))
		Eventually(own.With).WithArguments("Cannot write the report").Should(HaveExactElements(ContainSubstring("concurrencyreports")))
		Expect(h.logs.With("Cannot")).To(BeEmpty())
	})
})
