package schema_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// schemaOf returns the installed schema of a kind.
func schemaOf(kind string) *apiextensionsv1.JSONSchemaProps {
	GinkgoHelper()
	for _, crd := range plane.Env.CRDs {
		if crd.Spec.Names.Kind == kind {
			return crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		}
	}
	Fail("no CRD has the kind " + kind)
	return nil
}

// unusedFields lists the fields under one top-level field of a kind that none of the objects has.
func unusedFields(kind, top string, objects []*unstructured.Unstructured) []string {
	schema := schemaOf(kind).Properties[top]
	var values []any
	for _, object := range objects {
		if object.GetKind() == kind {
			values = append(values, object.Object[top])
		}
	}
	unused := unusedUnder(top, &schema, values)
	slices.Sort(unused)
	return unused
}

func unusedUnder(path string, schema *apiextensionsv1.JSONSchemaProps, values []any) []string {
	if schema.Items != nil {
		var items []any
		for _, value := range values {
			items = append(items, value.([]any)...)
		}
		return unusedUnder(path+"[]", schema.Items.Schema, items)
	}
	var unused []string
	for name, property := range schema.Properties {
		var children []any
		for _, value := range values {
			if fields, _ := value.(map[string]any); fields[name] != nil {
				children = append(children, fields[name])
			}
		}
		if len(children) == 0 {
			unused = append(unused, path+"."+name)
		} else {
			unused = append(unused, unusedUnder(path+"."+name, &property, children)...)
		}
	}
	return unused
}
