package webhook

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// narrowingFields are those that make a policy apply to more if they are left out.
var narrowingFields = []string{
	"spec.target.windows", "spec.target.objects",
	"spec.target.objects.namespaces", "spec.target.objects.names", "spec.target.objects.selector", "spec.target.objects.deleting",
}

// blankFields finds those that a file names and gives no value, as an empty value of a template does.
// The API server drops them before any check, so only the annotation of kubectl apply still has them.
func blankFields(object, old *unstructured.Unstructured) (blank field.ErrorList) {
	text := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if text == old.GetAnnotations()[corev1.LastAppliedConfigAnnotation] {
		return nil
	}
	var applied unstructured.Unstructured
	if err := json.Unmarshal([]byte(text), &applied.Object); err != nil {
		return nil
	}
	for _, path := range narrowingFields {
		if value, found, _ := unstructured.NestedFieldNoCopy(applied.Object, strings.Split(path, ".")...); found && value == nil {
			blank = append(blank, field.Required(field.NewPath(path), "it is empty, so the policy would apply without it; give it a value, or remove the line"))
		}
	}
	return blank
}
