package policy_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

func TestACeilingBoundsAutoConcurrency(t *testing.T) {
	for _, c := range []struct {
		asked, inForce string
		capped         bool
	}{
		{"{max: 64}", "1 to 8", true},
		{"{min: 4, max: 64}", "4 to 8", true},
		{"{min: 16, max: 64}", "8 to 8", true},
		{"{min: 2, max: 8}", "2 to 8", false},
	} {
		g, controller := NewWithT(t), buckets()
		// The code's own value is over the ceiling too, which is no concern of this policy.
		controller.Ceiling = 8
		controller.Defaults.MaxConcurrentReconciles = ptr.To[int32](10)
		p := parse("auto", onBuckets+"autoConcurrency: "+c.asked)
		stored := p.Spec.DeepCopy()

		resolution := resolve(controller, p)
		g.Expect(spelled(resolution.Limits)).To(ConsistOf("maxConcurrentReconciles: 8", "autoConcurrency: "+c.inForce))
		g.Expect(resolution.Caps(v1alpha1.SettingAutoConcurrency)).To(Equal(c.capped), c.asked)
		g.Expect(resolution.Caps(v1alpha1.SettingMaxConcurrentReconciles)).To(BeFalse())
		g.Expect(&p.Spec).To(Equal(stored))
	}
}
