// Package schema_test sends policies and reports to a real API server, with the real kubectl.
// No webhook runs, so whatever is refused here is refused by the CRDs alone.
package schema_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

const (
	policyKind   = "ConcurrencyPolicy"
	reportKind   = "ConcurrencyReport"
	policyHeader = "apiVersion: concurrency.sluice.dev/v1alpha1\nkind: ConcurrencyPolicy\nmetadata: {name: test}\n"
)

var plane *controlplane.Plane

func TestSchema(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Schema")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	var err error
	plane, err = controlplane.Start(&envtest.Environment{CRDDirectoryPaths: []string{controlplane.CRDs()}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
})

// dryRun returns what kubectl apply says of a manifest, and stores nothing.
func dryRun(ctx context.Context, manifest string) (string, error) {
	return plane.Kubectl(ctx, manifest, "apply", "--dry-run=server", "-f", "-")
}

func parse(manifest string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(manifest), &object.Object)).To(Succeed())
	return object
}
