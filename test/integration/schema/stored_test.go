package schema_test

import (
	"encoding/json"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// The fixtures stand for what users have stored. Never edit a released one: a new field gets a new file.
func fixtures() []*unstructured.Unstructured {
	GinkgoHelper()
	files, err := filepath.Glob("testdata/v1alpha1/*.yaml")
	Expect(err).NotTo(HaveOccurred())
	var objects []*unstructured.Unstructured
	for _, file := range files {
		text, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		objects = append(objects, parse(string(text)))
	}
	return objects
}

// store writes an object, status included, and returns what the API server then serves.
func store(ctx SpecContext, object *unstructured.Unstructured) string {
	GinkgoHelper()
	manifest, err := object.MarshalJSON()
	Expect(err).NotTo(HaveOccurred())
	kubectl := func(ctx SpecContext, args ...string) string {
		GinkgoHelper()
		output, err := plane.Kubectl(ctx, string(manifest), args...)
		Expect(err).NotTo(HaveOccurred())
		return output
	}
	kubectl(ctx, "apply", "--server-side", "-f", "-")
	DeferCleanup(func(ctx SpecContext) { kubectl(ctx, "delete", "-f", "-") })
	if object.Object["status"] != nil {
		kubectl(ctx, "apply", "--server-side", "--subresource=status", "-f", "-")
	}
	return kubectl(ctx, "get", object.GetKind(), object.GetName(), "--output=json")
}

// throughGoTypes returns an object as a client that uses api/v1alpha1 would write it back.
func throughGoTypes(kind, served string) string {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	typed, err := scheme.New(v1alpha1.GroupVersion.WithKind(kind))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal([]byte(served), typed)).To(Succeed())
	written, err := json.Marshal(typed.DeepCopyObject())
	Expect(err).NotTo(HaveOccurred())
	return string(written)
}

var _ = Describe("Stored objects", func() {
	DescribeTable("use every field of the CRDs",
		func(kind, top string) {
			Expect(unusedFields(kind, top, fixtures())).To(BeEmpty(), "add a fixture with these to testdata/v1alpha1")
		},
		EntryDescription("%s %s"),
		Entry(nil, policyKind, "spec"),
		Entry(nil, policyKind, "status"),
		Entry(nil, reportKind, "spec"),
		Entry(nil, reportKind, "status"),
	)

	It("are accepted and read back whole", func(ctx SpecContext) {
		Expect(fixtures()).NotTo(BeEmpty())
		for _, fixture := range fixtures() {
			By(fixture.GetKind() + " " + fixture.GetName())
			served := store(ctx, fixture)
			for _, readBack := range []string{served, throughGoTypes(fixture.GetKind(), served)} {
				object := parse(readBack)
				unstructured.RemoveNestedField(object.Object, "metadata")
				object.SetName(fixture.GetName())
				object.SetNamespace(fixture.GetNamespace())
				Expect(object.Object).To(BeComparableTo(fixture.Object))
			}
			if fixture.GetKind() == policyKind {
				Expect(policy.Decode(parse(served))).To(HaveField("Unknown", BeEmpty()))
			}
		}
	})
})
