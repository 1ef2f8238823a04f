package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"github.com/sluice/sluice/api/v1alpha1"
)

// VersionOf identifies a stored policy, even one that Decode refuses.
func VersionOf(object *unstructured.Unstructured) v1alpha1.PolicyVersion {
	return v1alpha1.PolicyVersion{Name: object.GetName(), UID: object.GetUID(), Generation: object.GetGeneration()}
}

// Decode reads and checks one stored policy, which may come from an older or a newer schema.
// Unknown settings are listed and ignored. An unknown field of the target is an error, because
// ignoring it would govern more controllers than the policy's author meant.
func Decode(object *unstructured.Unstructured) (*Policy, error) {
	text, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return nil, fmt.Errorf("spec cannot be read: %w", err)
	}
	var spec v1alpha1.ConcurrencyPolicySpec
	unknownFields, err := strictjson.UnmarshalStrict(text, &spec, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, fmt.Errorf("spec cannot be read: %w", err)
	}
	p := New(VersionOf(object), object.GetCreationTimestamp().Time, spec)
	for _, unknown := range unknownFields {
		var fieldErr strictjson.FieldError
		if !errors.As(unknown, &fieldErr) {
			return nil, fmt.Errorf("spec cannot be read: %w", unknown)
		}
		path := fieldErr.FieldPath()
		if strings.HasPrefix(path, "target.") {
			return nil, fmt.Errorf("this version of Sluice does not know the field %q: upgrade it, or remove the field", "spec."+path)
		}
		p.Unknown = append(p.Unknown, path)
	}
	for _, name := range p.Spec.Unset {
		if !known(name) {
			p.Unknown = append(p.Unknown, string(name))
		}
	}
	if errs := Validate(&p.Spec); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return p, nil
}
