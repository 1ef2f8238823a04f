package cli

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// overrideLabel marks a policy that the plugin keeps. Its value is the policy's slot.
	overrideLabel    = "concurrency.sluice.dev/override"
	overridePriority = 1000
)

// slot is one of the overrides that a target can have. They are separate policies so that each
// has its own expiry: a pause of five minutes must not take the limits with it.
type slot string

const (
	limitsSlot slot = "limits"
	pauseSlot  slot = "pause"
)

func budgetSlot(scope v1alpha1.BudgetScope) slot {
	return slot(strings.ToLower(string(scope)) + "-budget")
}

// override is a policy that the plugin may change.
type override struct {
	*policy.Policy

	slot slot
}

// byHand are the field managers whose edits leave an override the plugin's own.
var byHand = []string{fieldManager, "kubectl-edit", "kubectl-patch", "kubectl-label", "kubectl-annotate"}

// adopted reports whether something else manages the policy, as after an override is put in Git.
func adopted(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && !slices.Contains(byHand, entry.Manager)
	})
}

func (s *state) overrides() []override {
	var overrides []override
	for _, p := range s.policies {
		object := s.stored[p.Name]
		if label := object.GetLabels()[overrideLabel]; label != "" && !adopted(object) {
			overrides = append(overrides, override{p, slot(label)})
		}
	}
	return overrides
}

// overrideIn returns the target's override in a slot, or an empty one that is not stored yet.
func (s *selection) overrideIn(slot slot) override {
	for _, o := range s.overrides() {
		if o.slot == slot && s.is(o.Spec.Target) {
			return o
		}
	}
	p := &policy.Policy{Spec: v1alpha1.ConcurrencyPolicySpec{Target: s.target, Priority: overridePriority}}
	// Every stored policy is older, whatever this machine's clock says.
	for _, other := range s.policies {
		if !other.Created.Before(p.Created) {
			p.Created = other.Created.Add(time.Second)
		}
	}
	for attempt := 0; p.Name == "" || s.stored[p.Name] != nil; attempt++ {
		p.Name = overrideName(s.target, slot, attempt)
	}
	return override{p, slot}
}

// overrideName is the same for everyone, so two people who set a limit at once make one policy.
func overrideName(target v1alpha1.Target, slot slot, attempt int) string {
	kind := strings.ToLower(strings.ReplaceAll(target.Kind, policy.Wildcard, "all"))
	fields := []string{target.Group, target.Kind, target.Version, target.Operator, target.Controller}
	// Only then, so that every version of the plugin gives any other target the same name.
	if target.OperatorNamespace != "" || target.Objects != nil {
		fields = append(fields, targetArguments(target))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d", fields, attempt))
	return fmt.Sprintf("override-%s-%s-%x", kind, slot, sum[:2])
}

// current returns the override's spec, less what has expired: a later change must not revive that.
func (o override) current(now time.Time) v1alpha1.ConcurrencyPolicySpec {
	if o.Expired(now) {
		return v1alpha1.ConcurrencyPolicySpec{Target: o.Spec.Target, Priority: overridePriority}
	}
	return o.Spec
}

// overlay returns base with top's limits and unset list laid over its own. Like any stronger
// policy, top decides each setting apart.
func overlay(base v1alpha1.ConcurrencyPolicySpec, top v1alpha1.Limits, unset []v1alpha1.Setting) v1alpha1.ConcurrencyPolicySpec {
	r := policy.Resolve([]*policy.Policy{
		{Spec: v1alpha1.ConcurrencyPolicySpec{Target: everything, Limits: base.Limits, Unset: base.Unset}},
		{Spec: v1alpha1.ConcurrencyPolicySpec{Target: everything, Limits: top, Unset: unset, Priority: 1}},
	}, &policy.Controller{}, time.Time{})
	base.Limits, base.Unset = r.Limits, nil
	for _, decision := range r.Decisions {
		if decision.Unset {
			base.Unset = append(base.Unset, decision.Setting)
		}
	}
	return base
}

// settingsOf lists what a spec sets or unsets, with a block as its fields.
func settingsOf(spec v1alpha1.ConcurrencyPolicySpec) []v1alpha1.Setting {
	spec = overlay(spec, v1alpha1.Limits{}, nil)
	settings := spec.Unset
	for _, value := range policy.Values(&spec.Limits) {
		settings = append(settings, value.Setting)
	}
	if spec.Budget != nil {
		settings = append(settings, v1alpha1.SettingBudget)
	}
	return settings
}
