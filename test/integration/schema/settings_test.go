package schema_test

import (
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// try returns what the API server says of an object, and stores nothing.
func try(ctx SpecContext, object *unstructured.Unstructured) error {
	GinkgoHelper()
	c, err := client.New(plane.Env.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	return c.Create(ctx, object.DeepCopy(), client.DryRunAll)
}

// policyWith returns a policy that sets one setting, to the value that a fixture has.
func policyWith(setting v1alpha1.Setting) *unstructured.Unstructured {
	GinkgoHelper()
	path := strings.Split("spec."+string(setting), ".")
	object := parse(policyHeader + "spec: {target: {kind: Pod}}")
	if setting == v1alpha1.SettingBaseDelay {
		object = policyWith(v1alpha1.SettingMaxDelay)
	}
	for _, fixture := range fixtures() {
		if value, found, _ := unstructured.NestedFieldCopy(fixture.Object, path...); found {
			Expect(unstructured.SetNestedField(object.Object, value, path...)).To(Succeed())
			return object
		}
	}
	Fail("add a fixture that sets " + string(setting))
	return nil
}

// expectWithObjects checks that the schema and the library give the same answer to a policy with objects.
func expectWithObjects(ctx SpecContext, object *unstructured.Unstructured, allowed bool) {
	GinkgoHelper()
	answer := MatchError(ContainSubstring("a policy with objects may set only paused,"))
	if allowed {
		answer = Succeed()
	}
	_, err := policy.Decode(object)
	Expect(err).To(answer)
	Expect(try(ctx, object)).To(answer)
}

// hack/settings writes these lists into the CEL rules and the enum of unset.
var _ = Describe("The schema's lists of settings", func() {
	for _, setting := range policy.Settings {
		It("have "+string(setting.Name), func(ctx SpecContext) {
			unset := []any{string(setting.Name)}
			object := policyWith(setting.Name)
			Expect(try(ctx, object)).To(Succeed(), "a policy may set it alone")

			narrow := object.DeepCopy()
			Expect(unstructured.SetNestedStringSlice(narrow.Object, []string{"shop"}, "spec", "target", "objects", "namespaces")).To(Succeed())
			expectWithObjects(ctx, narrow, setting.ForObjects)

			Expect(unstructured.SetNestedSlice(object.Object, unset, "spec", "unset")).To(Succeed())
			Expect(try(ctx, object)).To(MatchError(ContainSubstring("a setting is both set and unset")))

			object.Object["spec"] = map[string]any{"target": map[string]any{"kind": "Pod"}, "unset": unset}
			Expect(try(ctx, object)).To(Succeed(), "a policy may unset it")

			Expect(unstructured.SetNestedStringSlice(object.Object, []string{"shop"}, "spec", "target", "objects", "namespaces")).To(Succeed())
			expectWithObjects(ctx, object, setting.ForObjects)
		})
	}
})

var rangeRule = regexp.MustCompile(`^self >= \d+ && self <= \d+$`)

// unboundedIntegers lists the integers under a schema that lack a least or a greatest value.
func unboundedIntegers(path string, schema *apiextensionsv1.JSONSchemaProps) []string {
	var unbounded []string
	if schema.Items != nil {
		return unboundedIntegers(path+"[]", schema.Items.Schema)
	}
	for name, property := range schema.Properties {
		unbounded = append(unbounded, unboundedIntegers(path+"."+name, &property)...)
	}
	byRule := slices.ContainsFunc(schema.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return rangeRule.MatchString(rule.Rule) })
	if schema.Type == "integer" && !byRule && (schema.Minimum == nil || schema.Maximum == nil) {
		unbounded = append(unbounded, path)
	}
	return unbounded
}

var _ = Describe("Integers", func() {
	It("are all bounded, but for the int64 in Kubernetes' own type of condition", func() {
		Expect(unboundedIntegers("", schemaOf(policyKind))).To(ConsistOf(".status.conditions[].observedGeneration"))
		Expect(unboundedIntegers("", schemaOf(reportKind))).To(BeEmpty())
	})

	DescribeTable("are refused just where Go's types could not hold them",
		func(ctx SpecContext, manifest, most, tooMany string) {
			Expect(dryRun(ctx, strings.Replace(manifest, "NUMBER", most, 1))).To(ContainSubstring("created"))
			_, err := dryRun(ctx, strings.Replace(manifest, "NUMBER", tooMany, 1))
			Expect(err).To(MatchError(ContainSubstring("than or equal to " + most)))
		},
		Entry("a high priority", manifestOf("paused: true, priority: NUMBER"), "2147483647", "9999999999"),
		Entry("a low priority", manifestOf("paused: true, priority: NUMBER"), "-2147483648", "-2147483649"),
		Entry("a report's load", "apiVersion: concurrency.sluice.dev/v1alpha1\nkind: ConcurrencyReport\nmetadata: {name: test, namespace: default}\n"+
			"spec: {operator: o, role: Leader, reportedAt: '2026-01-01T00:00:00Z', policyWatch: {state: Watching}, "+
			"controllers: [{name: c, version: v1, kind: Pod, load: {running: NUMBER}}]}", "2147483647", "3000000000"),
	)
})
