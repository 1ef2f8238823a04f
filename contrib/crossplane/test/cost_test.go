package provider_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// cost is what a resource has taken by the end of the reconcile that starts its create. What comes
// after that is the same whether it has waited or not.
type cost struct{ reconciles, writes int }

// costMeter counts the requests of a provider's reconciles.
type costMeter struct {
	mu    sync.Mutex
	costs map[string]cost
	// last is each resource's latest reconcile that counts, and creating tells that it is the final one.
	last     map[string]types.UID
	creating map[string]bool
}

func measureCosts(p *provider) *costMeter {
	m := &costMeter{costs: map[string]cost{}, last: map[string]types.UID{}, creating: map[string]bool{}}
	p.uncached = true
	p.fullCost = true
	p.intercept = interceptor.Funcs{
		Get: func(ctx context.Context, kube client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			m.count(ctx, key.Name, 0, false)
			return kube.Get(ctx, key, obj, opts...)
		},
		Update: func(ctx context.Context, kube client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			m.count(ctx, obj.GetName(), 1, hasCreateAnnotation(obj.(apis.Object)))
			return kube.Update(ctx, obj, opts...)
		},
		SubResourceUpdate: func(ctx context.Context, kube client.Client, _ string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
			m.count(ctx, obj.GetName(), 1, false)
			return kube.Status().Update(ctx, obj, opts...)
		},
	}
	return m
}

func (m *costMeter) count(ctx context.Context, name string, writes int, creating bool) {
	if inCallback(ctx) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.costs[name]
	if id := controller.ReconcileIDFromContext(ctx); id != m.last[name] {
		if m.creating[name] {
			return
		}
		m.last[name] = id
		c.reconciles++
	}
	c.writes += writes
	m.costs[name] = c
	m.creating[name] = m.creating[name] || creating
}

// tally returns how many resources had each cost.
func (m *costMeter) tally() map[cost]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	resources := map[cost]int{}
	for _, c := range m.costs {
		resources[c]++
	}
	return resources
}

var _ = It("A running create costs no reconcile until the resource is edited", func() {
	var reconciles atomic.Int32
	p := &provider{uncached: true}
	p.intercept.Get = func(ctx context.Context, kube client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
		if key.Name == "running" {
			reconciles.Add(1)
		}
		return kube.Get(ctx, key, obj, opts...)
	}
	things := p.start().reconcile(sdkKind)
	p.limit("maxConcurrentReconciles: 1")
	p.holdCalls()
	// Events arrive and are served in order, so the second create comes after any for the first.
	for _, name := range []string{"running", "later"} {
		things.create(name)
		Eventually(things.condition(name, xp.TypeReady)).Should(HaveField("Reason", BeEquivalentTo("Creating")))
	}
	Expect(reconciles.Load()).To(BeEquivalentTo(1))

	things.annotate("running", "edited", "yes")
	Eventually(reconciles.Load).Should(BeEquivalentTo(2))
})

var _ = DescribeTableSubtree("Waiting for a slot", func(count int) {
	const slots = 5
	names := numbered("thing", count)
	// backlog leaves all but the first few resources waiting.
	backlog := func(p *provider, policy string) (*things, *gate) {
		things := p.start().reconcile(sdkKind)
		p.limit(policy)
		gate := p.holdCalls()
		things.create(names...)
		Eventually(things.that(waits)).Should(HaveLen(count - slots))
		return things, gate
	}

	It("costs a resource one reconcile and one write", func() {
		stock := &provider{stock: true}
		stockCosts := measureCosts(stock)
		stock.start().holdCalls()
		stock.reconcile(sdkKind).create("control")
		usual := cost{reconciles: 1, writes: 4}
		Eventually(stockCosts.tally).Should(Equal(map[cost]int{usual: 1}))

		p := &provider{}
		costs := measureCosts(p)
		things, gate := backlog(p, fmt.Sprint("maxInFlightAsync: ", slots))
		gate.open()
		things.await(cloud.Create, names...)
		Expect(costs.tally()).To(Equal(map[cost]int{usual: slots, {usual.reconciles + 1, usual.writes + 1}: count - slots}))
	})

	It("takes nothing more from the reconcile rate", func() {
		// One token is to spare, and no other comes while the spec runs.
		policy := func(slots int) string {
			return fmt.Sprintf("{maxInFlightAsync: %d, budget: {rateLimit: {count: 1, per: 1h, burst: %d}}}", slots, count+1)
		}
		p := &provider{uncached: true}
		things, _ := backlog(p, policy(slots))
		p.limit(policy(count))
		Eventually(p.cloud.InFlight).Should(Equal(count))

		things.create("spare", "one-too-many")
		Eventually(p.keysWaiting(v1alpha1.WaitBudget)).Should(Equal(1))
		Eventually(things.that(waits)).Should(HaveLen(1))
	})
},
	Entry("among 30", 30),
	Entry("among 300", 300, suite.Long),
)
