package library

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/pkg/sluice"
	"github.com/sluice/sluice/pkg/sluicetest"
)

// addControllers gives the host controllers of eight workers each, and returns their feeds.
func (h *host) addControllers(count int, r reconcile.Reconciler) []*feed[reconcile.Request] {
	GinkgoHelper()
	feeds := make([]*feed[reconcile.Request], count)
	for i := range feeds {
		feeds[i] = &feed[reconcile.Request]{}
		Expect(sluice.NewControllerManagedBy(h, sluice.WithDefaults(v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](8)})).
			Named(fmt.Sprintf("%s-%02d", h.name, i)).Governs(&storagev1.Bucket{}).WatchesRawSource(feeds[i]).Complete(r)).To(Succeed())
	}
	return feeds
}

// limitTeam puts in force a wildcard policy for the namespace team-N.
func (h *host) limitTeam(ctx context.Context, team int, limits v1alpha1.Limits) {
	GinkgoHelper()
	name := fmt.Sprintf("%s-team-%d", h.name, team)
	objects := &v1alpha1.ObjectSelector{Namespaces: []string{fmt.Sprint("team-", team)}}
	target := v1alpha1.Target{Group: "*", Kind: "*", Operator: h.name, Objects: objects}
	Expect(sluicetest.Apply(ctx, h, name, v1alpha1.ConcurrencyPolicySpec{Target: target, Limits: limits})).To(Succeed())
}

// reasons returns what the status of each of the host's policies would say, by its stored report.
func (h *host) reasons(ctx context.Context) (reasons []string, err error) {
	var list v1alpha1.ConcurrencyPolicyList
	if err := admin.List(ctx, &list); err != nil {
		return nil, err
	}
	var policies []*policy.Policy
	for i := range list.Items {
		if list.Items[i].Spec.Target.Operator == h.name {
			policies = append(policies, policy.FromObject(&list.Items[i]))
		}
	}
	stored, err := h.reports(ctx)
	if len(stored) == 0 {
		return nil, err
	}
	for _, verdict := range enforcement.Evaluate(policies, []*v1alpha1.ConcurrencyReport{&stored[0]}, time.Now()) {
		reasons = append(reasons, verdict.Reason)
	}
	return reasons, nil
}

func (h *host) reportSize() int {
	GinkgoHelper()
	encoded, err := json.Marshal(h.snapshot())
	Expect(err).NotTo(HaveOccurred())
	return len(encoded)
}

var _ = Describe("With many controllers and many policies that select objects", func() {
	const controllers, teams = 20, 20
	one := v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](1)}

	It("the report hardly grows, each limit holds in each controller, and status is true", func(ctx context.Context) {
		h := newHost(ctx)
		var work gate
		feeds := h.addControllers(controllers, &work)
		h.start()
		Eventually(h.snapshot).Should(HaveField("PolicyWatch.State", v1alpha1.WatchWatching))
		alone := h.reportSize()
		for team := range teams {
			h.limitTeam(ctx, team, one)
		}
		Expect(h.reportSize()).To(BeNumerically("<", alone+20*teams))
		Eventually(ctx, h.reasons).Should(And(HaveLen(teams), HaveEach(v1alpha1.ReasonEnforced)))

		feeds[0].add(requests("team-3", 5)...)
		feeds[1].add(requests("team-3", 5)...)
		name := h.name + "-team-3"
		h.awaitHeldBy(name, v1alpha1.WaitBudget, 4)
		Eventually(work.held).Should(Equal(2))
		h.limitTeam(ctx, 3, v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](3)})
		Eventually(work.held).Should(Equal(6))
		Consistently(work.held).Should(Equal(6))

		Expect(sluicetest.Delete(ctx, h, name)).To(Succeed())
		Expect(h.snapshot().Selections).To(HaveLen(teams - 1))
		Eventually(work.held).Should(Equal(10))
		Expect(h.logs.With("Applying policies")).To(HaveLen(teams+2), "each change is logged once, and not for each controller")
	})

	It("status is true under a CRD that lacks spec.selections", func(ctx context.Context) {
		dropFromReportCRD(ctx)
		h := newHost(ctx)
		h.addControllers(controllers, idle)
		h.start()
		for team := range teams {
			h.limitTeam(ctx, team, one)
		}
		Eventually(ctx, h.reasons).Should(And(HaveLen(teams), HaveEach(v1alpha1.ReasonEnforced)))
		Expect(h.reports(ctx)).To(HaveExactElements(HaveField("Spec.Selections", BeEmpty())))
	})
})
