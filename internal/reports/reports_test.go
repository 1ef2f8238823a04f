package reports_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/sluice/sluice/internal/reports"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

// unboundedCRD takes any spec, as the CRD of another version might.
const unboundedCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: concurrencyreports.concurrency.sluice.dev}
spec:
  group: concurrency.sluice.dev
  scope: Namespaced
  names: {kind: ConcurrencyReport, plural: concurrencyreports}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

type counter struct {
	http.RoundTripper
	requests int
}

func (c *counter) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests++
	return c.RoundTripper.RoundTrip(request)
}

func TestReportsAreListedInPagesAndDecodedOneByOne(t *testing.T) {
	g := NewWithT(t)
	plane, err := controlplane.Start(&envtest.Environment{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(plane.Stop()).To(Succeed()) })
	g.Expect(plane.Apply(t.Context(), unboundedCRD)).Error().NotTo(HaveOccurred())
	g.Expect(plane.Kubectl(t.Context(), "", "wait", "crd", "--all", "--for=condition=Established", "--timeout=2m")).Error().NotTo(HaveOccurred())

	bad := []string{"controllers: [{load: {running: 3000000000}}]", "reportedAt: yesterday", "policies: none"}
	var manifests []string
	for i := range 60 {
		spec := "role: Leader"
		if i < len(bad) {
			spec = bad[i]
		}
		manifests = append(manifests, fmt.Sprintf("apiVersion: concurrency.sluice.dev/v1alpha1\nkind: ConcurrencyReport\n"+
			"metadata: {name: r%02d, namespace: default}\nspec: {operator: o, %s}\n", i, spec))
	}
	g.Expect(plane.Kubectl(t.Context(), strings.Join(manifests, "---\n"), "create", "--filename=-")).Error().NotTo(HaveOccurred())

	transport, err := rest.TransportFor(plane.Config)
	g.Expect(err).NotTo(HaveOccurred())
	counted := &counter{RoundTripper: transport}
	source, err := reports.NewListWatch(plane.Config, &http.Client{Transport: counted}, "")
	g.Expect(err).NotTo(HaveOccurred())
	all, err := reports.List(t.Context(), source)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(counted.requests).To(BeNumerically(">=", 2))
	g.Expect(all).To(HaveLen(len(manifests)))
	for i, report := range all {
		g.Expect(report.Name).To(Equal(fmt.Sprintf("r%02d", i)))
		if i < len(bad) {
			g.Expect(report).To(And(HaveField("Err", HaveOccurred()), HaveField("Spec", BeZero())))
		} else {
			g.Expect(report).To(And(HaveField("Err", BeNil()), HaveField("Spec.Operator", "o")))
		}
	}
}
