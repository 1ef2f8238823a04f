package cluster

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// OverrideLabel marks a policy that the plugin keeps. Its value is the policy's slot.
	OverrideLabel = "concurrency.sluice.dev/override"
	// OverridePriority lets an override beat ordinary policies.
	OverridePriority = 1000
)

// Slot is one of the overrides that a target can have. They are separate policies so that each
// has its own expiry: a pause of five minutes must not take the limits with it.
type Slot string

// The slots that every target has. Each scope of budget has one more.
const (
	LimitsSlot Slot = "limits"
	PauseSlot  Slot = "pause"
)

// BudgetSlot returns the slot for a budget of the scope.
func BudgetSlot(scope v1alpha1.BudgetScope) Slot {
	return Slot(strings.ToLower(string(scope)) + "-budget")
}

// Override is a policy that the plugin may change.
type Override struct {
	*policy.Policy

	Slot Slot
}

// byHand are the field managers whose edits leave an override the plugin's own.
var byHand = []string{fieldManager, "kubectl-edit", "kubectl-patch", "kubectl-label", "kubectl-annotate"}

// adopted reports whether something else manages the policy, as after an override is put in Git.
func adopted(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && !slices.Contains(byHand, entry.Manager)
	})
}

// Overrides returns the valid policies that the plugin may change.
func (s *State) Overrides() []Override {
	var overrides []Override
	for _, p := range s.Policies {
		object := s.Stored[p.Name]
		if label := object.GetLabels()[OverrideLabel]; label != "" && !adopted(object) {
			overrides = append(overrides, Override{p, Slot(label)})
		}
	}
	return overrides
}

// Current returns the override's spec, less what has expired: a later change must not revive that.
func (o Override) Current(now time.Time) v1alpha1.ConcurrencyPolicySpec {
	if o.Expired(now) {
		return v1alpha1.ConcurrencyPolicySpec{Target: o.Spec.Target, Priority: OverridePriority}
	}
	return o.Spec
}
