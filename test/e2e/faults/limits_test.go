package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

const (
	policyName = "buckets"
	// The limits that edit gives are from leastLimit to mostLimit, so they differ from the code's.
	leastLimit, mostLimit = 2, 4
	noCap                 = math.MaxInt32
)

// limits are a host's caps on reconciles, which make Sync calls, and on async calls.
type limits map[simcloud.Work]int

var codeLimits = limits{simcloud.Sync: 1, simcloud.Async: noCap}

func bucketPolicy(name string, l limits) *v1alpha1.ConcurrencyPolicy {
	return &v1alpha1.ConcurrencyPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ConcurrencyPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.ConcurrencyPolicySpec{
			Target: v1alpha1.Target{Group: "storage.example.com", Kind: "Bucket"},
			Limits: v1alpha1.Limits{
				MaxConcurrentReconciles: ptr.To(int32(l[simcloud.Sync])), MaxInFlightAsync: ptr.To(int32(l[simcloud.Async])),
				Backoff: &v1alpha1.Backoff{MaxDelay: ptr.To[v1alpha1.Duration]("1s")},
			},
		},
	}
}

// expect notes the limits that the hosts are about to be given.
func (w *world) expect(next limits) {
	w.limits = next
	w.bounds = limits{
		simcloud.Sync:  max(w.bounds[simcloud.Sync], next[simcloud.Sync]),
		simcloud.Async: max(w.bounds[simcloud.Async], next[simcloud.Async]),
	}
}

// edit gives the policy other limits than it has.
func (w *world) edit(ctx context.Context) {
	GinkgoHelper()
	w.write(ctx, w.otherLimits())
}

func (w *world) otherLimits() limits {
	next := limits{}
	for _, work := range []simcloud.Work{simcloud.Sync, simcloud.Async} {
		for next[work] == 0 || next[work] == w.limits[work] {
			next[work] = leastLimit + w.random.IntN(mostLimit-leastLimit+1)
		}
	}
	return next
}

func (w *world) write(ctx context.Context, next limits) {
	GinkgoHelper()
	w.expect(next)
	Eventually(ctx, w.apply).WithArguments(bucketPolicy(policyName, next)).Should(Succeed())
}

func (w *world) apply(ctx context.Context, policy *v1alpha1.ConcurrencyPolicy) error {
	body, err := json.Marshal(policy)
	if err != nil {
		return err
	}
	return w.Client.Patch(ctx, policy, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("test"))
}

// settle waits until every host has the expected limits, checks that none was passed on the way,
// and has the cloud see each host reach the new ones.
func (w *world) settle(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		w.revive(ctx)
		for _, process := range []*stack.Process{w.steady, w.unruly, w.replicas[0], w.replicas[1]} {
			page, err := scrape(ctx, process)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(page.limits()).To(Equal(w.limits), process.Name)
			// Work that began under a higher limit may not have reached the cloud yet.
			g.Expect(page.value("sluice_running", "reconcile")).To(BeNumerically("<=", w.limits[simcloud.Sync]), process.Name)
			g.Expect(page.value("sluice_running", "async")).To(BeNumerically("<=", w.limits[simcloud.Async]), process.Name)
		}
	}).Should(Succeed())
	w.expectWithinBounds()
	w.cloud.ResetPeaks()
	w.bounds = w.limits
	w.expectReached(ctx, w.limits, hosts...)
	w.expectWithinBounds()
}

func (p metricsPage) limits() limits {
	return limits{
		simcloud.Sync:  int(p.value("sluice_limit", "max_concurrent_reconciles")),
		simcloud.Async: cmp.Or(int(p.value("sluice_limit", "max_in_flight_async")), noCap),
	}
}

// expectReached has the cloud hold calls until each host has as many in flight as it may. Without
// a cap, that is more than edit ever allows.
func (w *world) expectReached(ctx context.Context, l limits, hosts ...string) {
	GinkgoHelper()
	for _, work := range []simcloud.Work{simcloud.Async, simcloud.Sync} {
		w.cloud.Hold(work)
		Eventually(ctx, func(g Gomega) {
			w.revive(ctx)
			for _, host := range hosts {
				g.Expect(w.cloud.Stats(work).ByCaller[host].InFlight).To(BeNumerically(">=", min(l[work], mostLimit+1)), describe(host, work))
			}
		}).Should(Succeed())
		w.cloud.Release(work)
	}
}

func (w *world) expectWithinBounds() {
	GinkgoHelper()
	for _, host := range hosts {
		w.expectWithin(w.bounds, host)
	}
}

func (w *world) expectWithin(l limits, host string) {
	GinkgoHelper()
	for work, limit := range l {
		Expect(w.cloud.Stats(work).ByCaller[host].Peak).To(BeNumerically("<=", limit), describe(host, work))
	}
}

func describe(host string, work simcloud.Work) string {
	return fmt.Sprintf("%s of the host %s", map[simcloud.Work]string{simcloud.Sync: "reconciles", simcloud.Async: "async calls"}[work], host)
}

// expectEnforced waits for the operator to say so of the policy's last generation.
func (w *world) expectEnforced(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		w.revive(ctx)
		policy := &v1alpha1.ConcurrencyPolicy{}
		g.Expect(w.Client.Get(ctx, client.ObjectKey{Name: policyName}, policy)).To(Succeed())
		g.Expect(meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionEnforced)).
			To(And(HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", policy.Generation)))
	}).Should(Succeed())
}
