package enforcement

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

func TestControllersThatAreAlikeShareAnExpectationThatIsRightForEach(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	policies := []*policy.Policy{
		newPolicy("all", `target: {group: "*", kind: "*"}, minInterval: 1s`),
		newPolicy("pods", "target: {kind: Pod}, maxConcurrentReconciles: 8"),
		newPolicy("own", "target: {kind: Pod, operator: b}, minInterval: 2s, budget: {maxInFlightAsync: 1}"),
		newPolicy("shop", "target: {kind: Node, objects: {names: [a]}}, paused: false, maxConcurrentReconciles: 3"),
	}
	shared := newExpectations(policies, now)
	var controllers int
	for _, kind := range []string{"Pod", "Node", "Secret", "Service", policy.Wildcard, ""} {
		for i := range int32(16) {
			controller := &policy.Controller{
				Kind: schema.GroupVersionKind{Kind: kind}, Operator: []string{"a", "b"}[i&1], Ceiling: i & 2,
				Defaults: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To(1 + i&4), Paused: ptr.To(i&8 > 0)},
			}
			g.Expect(shared.of(controller)).To(Equal(expect(policies, controller, now)), "%+v", controller)
			controllers++
		}
	}
	g.Expect(len(shared.known)).To(BeNumerically("<", controllers/4))
}
