package edit

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// overrideIn returns the target's override in a slot, or an empty one that is not stored yet.
func overrideIn(s *plugin.Selection, slot cluster.Slot) cluster.Override {
	for _, o := range s.Overrides() {
		if o.Slot == slot && s.Is(o.Spec.Target) {
			return o
		}
	}
	p := &policy.Policy{Spec: v1alpha1.ConcurrencyPolicySpec{Target: s.Target, Priority: cluster.OverridePriority}}
	// Every stored policy is older, whatever this machine's clock says.
	for _, other := range s.Policies {
		if !other.Created.Before(p.Created) {
			p.Created = other.Created.Add(time.Second)
		}
	}
	for attempt := 0; p.Name == "" || s.Stored[p.Name] != nil; attempt++ {
		p.Name = overrideName(s.Target, slot, attempt)
	}
	return cluster.Override{Policy: p, Slot: slot}
}

// overrideName is the same for everyone, so two people who set a limit at once make one policy.
func overrideName(target v1alpha1.Target, slot cluster.Slot, attempt int) string {
	kind := strings.ToLower(strings.ReplaceAll(target.Kind, policy.Wildcard, "all"))
	fields := []string{target.Group, target.Kind, target.Version, target.Operator, target.Controller}
	// Only then, so that every version of the plugin gives any other target the same name.
	if target.OperatorNamespace != "" || target.Objects != nil || target.Windows != nil {
		fields = append(fields, cluster.TargetArguments(target))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d", fields, attempt))
	return fmt.Sprintf("override-%s-%s-%x", kind, slot, sum[:2])
}

// overlay returns base with top's limits and unset list laid over its own. Like any stronger
// policy, top decides each setting apart.
func overlay(base v1alpha1.ConcurrencyPolicySpec, top v1alpha1.Limits, unset []v1alpha1.Setting) v1alpha1.ConcurrencyPolicySpec {
	r := policy.Resolve([]*policy.Policy{
		{Spec: v1alpha1.ConcurrencyPolicySpec{Target: cluster.Everything, Limits: base.Limits, Unset: base.Unset}},
		{Spec: v1alpha1.ConcurrencyPolicySpec{Target: cluster.Everything, Limits: top, Unset: unset, Priority: 1}},
	}, &policy.Controller{}, time.Time{})
	base.Limits = r.Limits
	base.Unset = nil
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
