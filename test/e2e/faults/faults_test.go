package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// fault breaks something, edits the policy and mends what no process can mend by itself.
type fault struct {
	name   string
	inject func(*world, context.Context)
	labels Labels
}

var faults = []fault{
	{"the API server is stopped and restarted", (*world).restartAPIServer, suite.Long},
	{"the policy watch is cut", (*world).cutWatch, nil},
	{"the policy watch's version is compacted away", (*world).compactWatch, nil},
	// These three end by a timeout, so they are waited for together.
	{"the policy watch stalls, and the operator and a host's leader are killed", (*world).stallAndKill, suite.Long},
	{"the CRD is deleted and installed again", (*world).reinstallCRD, nil},
	{"RBAC is revoked and restored", (*world).revokeRBAC, nil},
	{"a host's leader hands over", (*world).handOver, nil},
	{"reconciles, calls and a tenant function panic, hang and exit", (*world).misbehave, nil},
	{"1,000 policies exist and are edited 20 times a second", (*world).storm, suite.Long},
}

// round returns each fault once. The storm stays last, so one round need not delete its policies.
func round(random *rand.Rand) []fault {
	shuffled := slices.Clone(faults)
	random.Shuffle(len(shuffled)-1, func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	return shuffled
}

var crowd = client.MatchingLabels{"crowd": "true"}

func (w *world) suffer(ctx context.Context, f fault) {
	Eventually(ctx, func() error { return w.Client.DeleteAllOf(ctx, &v1alpha1.ConcurrencyPolicy{}, crowd) }).Should(Succeed())
	f.inject(w, ctx)
	w.settle(ctx)
}

// awaitBlind waits until a host says that it cannot read policies, and returns its limits then.
func awaitBlind(ctx context.Context, process *stack.Process) (held limits) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		page, err := scrape(ctx, process)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(page.value("sluice_policies_readable")).To(BeZero())
		held = page.limits()
	}).Should(Succeed())
	return held
}

// editUnseen edits the policy while the steady host cannot read it, and sees the last good limits hold.
func (w *world) editUnseen(ctx context.Context) {
	GinkgoHelper()
	lastGood := w.limits
	Expect(awaitBlind(ctx, w.steady)).To(Equal(lastGood))
	w.edit(ctx)
	w.expectReached(ctx, lastGood, steady)
	w.expectWithin(lastGood, steady)
}

func (w *world) restartAPIServer(ctx context.Context) {
	server := w.Env.ControlPlane.APIServer
	Expect(server.Stop()).To(Succeed())
	for _, process := range []*stack.Process{w.steady, w.unruly} {
		Expect(awaitBlind(ctx, process)).To(Equal(w.limits))
	}
	Expect(server.Start()).To(Succeed())
	Eventually(ctx, func() (string, error) { return w.Kubectl(ctx, "", "get", "--raw", "/readyz") }).Should(Equal("ok"))
	w.edit(ctx)
}

func (w *world) cutWatch(ctx context.Context) {
	w.proxy.refusing.Store(true)
	w.proxy.cut()
	w.editUnseen(ctx)
	w.proxy.refusing.Store(false)
}

func (w *world) compactWatch(ctx context.Context) {
	before := w.proxy.expired.Load()
	w.proxy.outdating.Store(true)
	w.proxy.cut()
	Eventually(ctx, w.proxy.expired.Load).Should(BeNumerically(">", before))
	w.edit(ctx)
	w.proxy.outdating.Store(false)
}

func (w *world) stallAndKill(ctx context.Context) {
	leader := w.leader(ctx)
	Eventually(ctx, w.proxy.stall).Should(BeNumerically(">", 0))
	w.operator.Kill()
	leader.Kill()
	w.edit(ctx)
	Eventually(ctx, func() (limits, error) {
		page, err := scrape(ctx, w.unruly)
		return page.limits(), err
	}).Should(Equal(w.limits), "an edit takes effect without the operator")
}

func (w *world) reinstallCRD(ctx context.Context) {
	w.expect(codeLimits)
	Expect(w.Kubectl(ctx, "", "delete", "crd", "concurrencypolicies.concurrency.sluice.dev")).Error().NotTo(HaveOccurred())
	w.settle(ctx)
	Expect(w.Install(ctx)).To(Succeed())
	w.edit(ctx)
}

func (w *world) revokeRBAC(ctx context.Context) {
	// A replica that started without the rule would rightly run on the code's values.
	w.leader(ctx)
	role := &rbacv1.ClusterRole{}
	Expect(w.Client.Get(ctx, client.ObjectKey{Name: "buckets-manager-role"}, role)).To(Succeed())
	granted := slices.Clone(role.Rules)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "concurrencypolicies") })
	Expect(w.Client.Update(ctx, role)).To(Succeed())

	// The API server lets an open watch run on.
	refusals := func() int { return strings.Count(w.steady.Log(), "list and watch on concurrencypolicies") }
	before := refusals()
	Eventually(ctx, func() int {
		w.proxy.cut()
		return refusals()
	}).Should(BeNumerically(">", before))
	w.editUnseen(ctx)
	role.Rules = granted
	Expect(w.Client.Update(ctx, role)).To(Succeed())
}

func (w *world) handOver(ctx context.Context) {
	Expect(w.leader(ctx).Stop()).To(Succeed())
	w.edit(ctx)
}

// crowdPolicy loses to the real one. Its limit would show at the cloud if it won.
func crowdPolicy(number, limit int) *v1alpha1.ConcurrencyPolicy {
	policy := bucketPolicy(fmt.Sprint("crowd-", number), limits{simcloud.Sync: limit, simcloud.Async: limit})
	policy.Labels = crowd
	policy.Spec.Priority = -1
	return policy
}

func (w *world) storm(ctx context.Context) {
	const policies, matching, edits = 1000, 50, 100
	var group errgroup.Group
	group.SetLimit(8)
	for i := range policies - 1 {
		policy := crowdPolicy(i, 100)
		if i >= matching {
			policy.Spec.Priority = 1
			policy.Spec.Target.Controller = policy.Name
		}
		group.Go(func() error { return w.apply(ctx, policy) })
	}
	Expect(group.Wait()).To(Succeed())

	// No edit waits for an earlier one's answer, so a slow API server does not calm the storm.
	var editors errgroup.Group
	began, tick := time.Now(), time.Tick(time.Second/20)
	for i := range edits {
		policy := crowdPolicy(i%matching, 101+i)
		if i%4 == 0 {
			w.expect(w.otherLimits())
			policy = bucketPolicy(policyName, w.limits)
		}
		<-tick
		editors.Go(func() error { return w.apply(ctx, policy) })
	}
	Expect(editors.Wait()).To(Succeed())
	GinkgoWriter.Printf("%.1f edits a second were stored\n", edits/time.Since(began).Seconds())
	// Only the last edit has these, so a host that shows them has seen every other.
	w.write(ctx, limits{simcloud.Sync: mostLimit + 1, simcloud.Async: mostLimit + 1})
}

// misbehave makes sure of what the load brings about at random all the time.
func (w *world) misbehave(ctx context.Context) {
	w.edit(ctx)
	var buckets []*storagev1.Bucket
	for size := range int32(unrulySizes) {
		bucket := newBucket(unruly, fmt.Sprint("sure-", w.random.Uint32()), size+1)
		Expect(w.Client.Create(ctx, bucket)).To(Succeed())
		buckets = append(buckets, bucket)
	}
	for _, bucket := range buckets {
		Eventually(ctx, func(g Gomega) {
			g.Expect(w.Client.Get(ctx, client.ObjectKeyFromObject(bucket), bucket)).To(Succeed())
			w.expectProvisioned(g, bucket)
		}).Should(Succeed())
		sign := "Misbehaving for " + bucket.Name
		if bucket.Spec.QuotaGiB == unrulySizes {
			sign = "sluice.WithTenant panicked"
		}
		Expect(strings.Contains(w.unruly.Log(), sign)).To(BeTrue(), sign)
		Expect(w.Client.Delete(ctx, bucket)).To(Succeed())
	}
}
