package agent

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/policy"
)

// interrupting is a controller that does something while the agent applies limits.
type interrupting struct {
	refusing

	meanwhile func()
}

func (*interrupting) Queue() Queue                  { return nil }
func (*interrupting) Kind() schema.GroupVersionKind { return schema.GroupVersionKind{} }
func (c *interrupting) Prepare(Needs)               { c.meanwhile() }

// A client-go controller joins again at each call of Run, with more workers.
func TestAControllerThatJoinsAgainWhileLimitsAreAppliedGetsItsNewDefaults(t *testing.T) {
	g := NewWithT(t)
	a, err := New(Host{Config: &rest.Config{Host: "127.0.0.1"}, HTTPClient: &http.Client{}}, Options{Operator: "test", Namespace: "default"})
	g.Expect(err).NotTo(HaveOccurred())
	c := &interrupting{}
	defer a.Leave(c)
	joinWith := func(workers int32) {
		identity := policy.Controller{Name: "again"}
		identity.Defaults.MaxConcurrentReconciles = ptr.To(workers)
		a.Leave(c)
		a.Join(c, identity)
	}

	joinWith(2)
	c.meanwhile = func() { joinWith(5) }
	a.enforce(policySet{}, false)
	c.meanwhile = func() {}
	a.enforce(policySet{}, false)
	g.Expect(a.currentMembers()[0].plan.limits.MaxReconciles).To(Equal(5))
}
