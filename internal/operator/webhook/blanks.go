package webhook

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// blankFields finds the fields of the target that a file names and gives no value, as an empty value
// of a template does. The policy would apply to more than was meant. The API server drops them before
// any check, so only the annotation of kubectl apply still has them.
func blankFields(object, old *unstructured.Unstructured) field.ErrorList {
	text := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if text == old.GetAnnotations()[corev1.LastAppliedConfigAnnotation] {
		return nil
	}
	var applied struct {
		Spec struct{ Target map[string]any }
	}
	if err := json.Unmarshal([]byte(text), &applied); err != nil {
		return nil
	}
	// The core group has no name.
	delete(applied.Spec.Target, "group")
	return blanksIn(applied.Spec.Target, field.NewPath("spec", "target"))
}

func blanksIn(fields map[string]any, path *field.Path) (blank field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[name].(type) {
		case nil:
			blank = append(blank, field.Required(path.Child(name), "it is empty, so the policy would apply without it; give it a value, or remove the line"))
		case map[string]any:
			blank = append(blank, blanksIn(value, path.Child(name))...)
		}
	}
	return blank
}
