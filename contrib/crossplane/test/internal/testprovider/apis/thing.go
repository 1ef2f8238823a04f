// Package apis holds the managed resources of the test provider. They share one shape, and differ
// in the Upjet client that reconciles them.
package apis

import (
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
)

// Thing is a managed resource of the kind that K names.
type Thing[K kind] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec is the desired state of a Thing.
type Spec struct {
	xp.ManagedResourceSpec `json:",inline"`

	Size int64 `json:"size"`
}

// Status is the observed state of a Thing.
type Status struct {
	xp.ManagedResourceStatus `json:",inline"`

	ID   string `json:"id,omitempty"`
	Size int64  `json:"size,omitempty"`
}

// List is a list of Things.
type List[K kind] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Thing[K] `json:"items"`
}

// GetSpec implements Object.
func (t *Thing[K]) GetSpec() *Spec { return &t.Spec }

// GetStatus implements Object.
func (t *Thing[K]) GetStatus() *Status { return &t.Status }

// DeepCopyObject implements runtime.Object.
func (t *Thing[K]) DeepCopyObject() runtime.Object {
	out := *t
	t.DeepCopyInto(&out.ObjectMeta)
	t.Spec.DeepCopyInto(&out.Spec.ManagedResourceSpec)
	t.Status.DeepCopyInto(&out.Status.ManagedResourceStatus)
	return &out
}

// GetCondition implements resource.Managed.
func (t *Thing[K]) GetCondition(of xp.ConditionType) xp.Condition {
	return t.Status.GetCondition(of)
}

// SetConditions implements resource.Managed.
func (t *Thing[K]) SetConditions(c ...xp.Condition) { t.Status.SetConditions(c...) }

// GetManagementPolicies implements resource.Managed.
func (t *Thing[K]) GetManagementPolicies() xp.ManagementPolicies { return t.Spec.ManagementPolicies }

// SetManagementPolicies implements resource.Managed.
func (t *Thing[K]) SetManagementPolicies(p xp.ManagementPolicies) { t.Spec.ManagementPolicies = p }

// GetProviderConfigReference implements resource.ModernManaged.
func (t *Thing[K]) GetProviderConfigReference() *xp.ProviderConfigReference {
	return t.Spec.ProviderConfigReference
}

// SetProviderConfigReference implements resource.ModernManaged.
func (t *Thing[K]) SetProviderConfigReference(ref *xp.ProviderConfigReference) {
	t.Spec.ProviderConfigReference = ref
}

// GetWriteConnectionSecretToReference implements resource.ModernManaged.
func (t *Thing[K]) GetWriteConnectionSecretToReference() *xp.LocalSecretReference {
	return t.Spec.WriteConnectionSecretToReference
}

// SetWriteConnectionSecretToReference implements resource.ModernManaged.
func (t *Thing[K]) SetWriteConnectionSecretToReference(ref *xp.LocalSecretReference) {
	t.Spec.WriteConnectionSecretToReference = ref
}

// GetTerraformResourceType implements Upjet's Terraformed.
func (*Thing[K]) GetTerraformResourceType() string { return TerraformType(kindOf[K]()) }

// TerraformType returns the Terraform resource type behind a kind.
func TerraformType(kind string) string { return "sim_" + strings.ToLower(kind) }

// GetTerraformSchemaVersion implements Upjet's Terraformed.
func (*Thing[K]) GetTerraformSchemaVersion() int { return 0 }

// GetConnectionDetailsMapping implements Upjet's Terraformed.
func (*Thing[K]) GetConnectionDetailsMapping() map[string]string { return nil }

// GetID implements Upjet's Terraformed.
func (t *Thing[K]) GetID() string { return t.Status.ID }

// GetObservation implements Upjet's Terraformed.
func (t *Thing[K]) GetObservation() (map[string]any, error) {
	if t.Status.ID == "" {
		return map[string]any{}, nil
	}
	return map[string]any{"id": t.Status.ID, "name": t.Name, "size": float64(t.Status.Size)}, nil
}

// SetObservation implements Upjet's Terraformed.
func (t *Thing[K]) SetObservation(state map[string]any) error {
	t.Status.ID, _ = state["id"].(string)
	t.Status.Size = sizeIn(state)
	return nil
}

// GetParameters implements Upjet's Terraformed. The cloud is told the resource's name, so that it
// can count the calls for each.
func (t *Thing[K]) GetParameters() (map[string]any, error) {
	return map[string]any{"name": t.Name, "size": float64(t.Spec.Size)}, nil
}

// SetParameters implements Upjet's Terraformed.
func (t *Thing[K]) SetParameters(parameters map[string]any) error {
	t.Spec.Size = sizeIn(parameters)
	return nil
}

// GetInitParameters implements Upjet's Terraformed.
func (*Thing[K]) GetInitParameters() (map[string]any, error) { return map[string]any{}, nil }

// GetMergedParameters implements Upjet's Terraformed.
func (t *Thing[K]) GetMergedParameters(bool) (map[string]any, error) { return t.GetParameters() }

// LateInitialize implements Upjet's Terraformed.
func (*Thing[K]) LateInitialize([]byte) (bool, error) { return false, nil }

// sizeIn copes with the number type of each of Upjet's clients.
func sizeIn(attributes map[string]any) int64 {
	if size, ok := attributes["size"].(float64); ok {
		return int64(size)
	}
	size, _ := attributes["size"].(int64)
	return size
}

// DeepCopyObject implements runtime.Object.
func (l *List[K]) DeepCopyObject() runtime.Object {
	out := &List[K]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*Thing[K]))
	}
	return out
}

// GetItems implements resource.ManagedList.
func (l *List[K]) GetItems() []resource.Managed {
	items := make([]resource.Managed, len(l.Items))
	for i := range l.Items {
		items[i] = &l.Items[i]
	}
	return items
}
