package agent

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/policy"
)

// planUnder returns the plan for a controller that one policy with these limits matches.
func planUnder(limits v1alpha1.Limits) *plan {
	everything := v1alpha1.Target{Group: policy.Wildcard, Kind: policy.Wildcard}
	only := &policy.Policy{Spec: v1alpha1.ConcurrencyPolicySpec{Target: everything, Limits: limits}}
	return planFor(&policy.Controller{Ceiling: 1000}, []*policy.Policy{only})
}

// A setting that stops at the plan would be reported as enforced, and do nothing.
func TestEverySettingReachesTheQueueOrTheController(t *testing.T) {
	without := planUnder(v1alpha1.Limits{})
	unchanged := And(HaveField("Limits", without.limits), HaveField("Needs", without.needs))
	for _, setting := range policy.Settings {
		g := NewWithT(t)
		var limits v1alpha1.Limits
		g.Expect(setting.Parse(&limits, setting.Example)).To(Succeed())
		with := planUnder(limits)
		g.Expect(given{with.limits, with.needs}).NotTo(unchanged, "pass %s on in plan.go", setting.Name)
	}
	NewWithT(t).Expect(given{without.limits, without.needs}).To(unchanged)
}

// given is what a plan hands to a controller's queue and to the controller itself.
type given struct {
	Limits limiter.Limits
	Needs  Needs
}
