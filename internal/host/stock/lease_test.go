package stock

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

func TestAManagersLeaseIsFoundInsideWhatWrapsIt(t *testing.T) {
	g := NewWithT(t)
	type wrapper struct{ manager.Manager }
	for elect, want := range map[bool]string{true: "shop/buckets", false: ""} {
		// The manager is never started, so it makes no request.
		mgr, err := manager.New(&rest.Config{Host: "127.0.0.1:1"}, manager.Options{
			LeaderElection: elect, LeaderElectionNamespace: "shop", LeaderElectionID: "buckets",
		})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(Lease(mgr)).To(Equal(want))
		g.Expect(Lease(&wrapper{mgr})).To(Equal(want))
	}
}
