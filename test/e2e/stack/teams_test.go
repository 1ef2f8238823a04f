package stack_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

var _ = Describe("A team's switch", Ordered, ContinueOnFailure, func() {
	const (
		shop, blog = "shop", "blog"
		ownPolicy  = "shop-switch"
	)
	asTeam := func(ctx context.Context, name, patch string, flags ...string) error { //nolint:unparam // A nested function passes flags.
		_, err := cluster.Kubectl(ctx, "", append([]string{"patch", "cpolicy", name, "--as=shop-team", "--type=merge", "--patch", patch}, flags...)...)
		return err
	}
	// create returns a function that says whether the new bucket has been reconciled.
	create := func(ctx context.Context, namespace, name string, labels map[string]string) func(Gomega) bool {
		bucket := &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}}
		Expect(cluster.Client.Create(ctx, bucket)).To(Succeed())
		return func(g Gomega) bool {
			g.Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(bucket), bucket)).To(Succeed())
			return len(bucket.Finalizers) > 0
		}
	}
	awaitOnePausedBy := func(ctx context.Context, name string) {
		GinkgoHelper()
		Eventually(ctx, func() string {
			return kubectl(ctx, "get", "creport", "--all-namespaces",
				`--output=jsonpath={.items[*].spec.controllers[*].load.waiting[?(@.reason=="Paused")]}`)
		}).Should(And(ContainSubstring(`"count":1`), ContainSubstring(name)))
	}
	applyUntilTheEnd := func(ctx context.Context, flag string, path ...string) {
		kubectl(ctx, "apply", flag, controlplane.Path(path...))
		DeferCleanup(func(ctx context.Context) { kubectl(ctx, "delete", flag, controlplane.Path(path...)) })
	}

	BeforeAll(func(ctx context.Context) {
		cloud := simcloud.Start()
		DeferCleanup(cloud.Close)
		startExample(ctx, stack.Example{Name: "teams", CloudURL: cloud.URL("teams")})
		for _, namespace := range []string{shop, blog} {
			kubectl(ctx, "create", "namespace", namespace)
			DeferCleanup(func(ctx context.Context) {
				kubectl(ctx, "delete", "buckets", "--all", "--namespace", namespace, "--timeout=2m")
			})
			Eventually(create(ctx, namespace, "first", nil)).Should(BeTrue())
		}
		applyUntilTheEnd(ctx, "--kustomize", "config", "teams")
		applyUntilTheEnd(ctx, "--filename", "config", "samples", "team_switch.yaml")
		kubectl(ctx, "create", "clusterrole", ownPolicy, "--verb=get,list,watch,patch", "--resource=concurrencypolicies", "--resource-name="+ownPolicy)
		kubectl(ctx, "create", "clusterrolebinding", ownPolicy, "--clusterrole="+ownPolicy, "--user=shop-team")
		Eventually(func() error { return asTeam(ctx, ownPolicy, `{"spec": {"priority": 1}}`, "--dry-run=server") }).
			Should(MatchError(ContainSubstring("sluice-team-switches")))
	})

	It("pauses and resumes the team's namespace, and no other", func(ctx context.Context) {
		Expect(asTeam(ctx, ownPolicy, `{"spec": {"paused": true, "expiresAt": "2999-01-01T00:00:00Z"}}`)).To(Succeed())
		awaitReason(ctx, ownPolicy, v1alpha1.ReasonEnforced)
		held := create(ctx, shop, "held", nil)
		Eventually(create(ctx, blog, "free", nil)).Should(BeTrue())
		awaitOnePausedBy(ctx, ownPolicy)
		Expect(held(Default)).To(BeFalse())

		Expect(asTeam(ctx, ownPolicy, `{"spec": {"paused": false, "expiresAt": null}}`)).To(Succeed())
		Eventually(held).Should(BeTrue())
	})

	DescribeTable("cannot be made to do more", func(ctx context.Context, patch, message string) {
		Expect(asTeam(ctx, ownPolicy, patch)).To(MatchError(ContainSubstring(message)))
		By("letting an administrator make the same change")
		kubectl(ctx, "patch", "cpolicy", ownPolicy, "--type=merge", "--patch", patch, "--dry-run=server")
	},
		EntryDescription("%[1]s"),
		Entry(nil, `{"spec": {"target": {"objects": null}}}`, "only spec.paused and spec.expiresAt"),
		Entry(nil, `{"spec": {"target": {"objects": {"namespaces": ["shop", "blog"]}}}}`, "only spec.paused and spec.expiresAt"),
		Entry(nil, `{"spec": {"priority": 5000}}`, "only spec.paused and spec.expiresAt"),
		Entry(nil, `{"spec": {"priority": null, "paused": true}}`, "only spec.paused and spec.expiresAt"),
		Entry(nil, `{"spec": {"maxConcurrentReconciles": 1}}`, "only spec.paused and spec.expiresAt"),
		Entry(nil, `{"metadata": {"labels": {"a": "b"}}}`, "may not change the labels"),
		Entry(nil, `{"metadata": {"finalizers": ["example.com/keep"]}}`, "add a finalizer"),
	)

	It("does not beat an administrator's pause of the whole kind", func(ctx context.Context) {
		applyPolicy(ctx, "freeze", "target: {group: storage.example.com, kind: Bucket}, paused: true")
		awaitReason(ctx, ownPolicy, v1alpha1.ReasonOverridden)
		Expect(asTeam(ctx, "freeze", `{"spec": {"paused": false}}`)).To(MatchError(ContainSubstring("forbidden")))
		held := create(ctx, shop, "frozen", nil)
		awaitOnePausedBy(ctx, "Paused")
		Expect(held(Default)).To(BeFalse())
		kubectl(ctx, "delete", "cpolicy", "freeze")
		Eventually(held).Should(BeTrue())
	})

	It("cannot be turned off where its priority would beat such a pause", func(ctx context.Context) {
		kubectl(ctx, "patch", "cpolicy", ownPolicy, "--type=merge", "--patch", `{"spec": {"priority": null, "paused": true}}`)
		Expect(asTeam(ctx, ownPolicy, `{"spec": {"paused": false}}`)).To(MatchError(ContainSubstring("a negative spec.priority")))
		kubectl(ctx, "patch", "cpolicy", ownPolicy, "--type=merge", "--patch", `{"spec": {"priority": -100, "paused": false}}`)
	})

	It("can be a label instead", func(ctx context.Context) {
		applyUntilTheEnd(ctx, "--filename", "config", "samples", "label_switch.yaml")
		kubectl(ctx, "wait", "cpolicy/paused-by-label", "--for=condition=Enforced", "--timeout=2m")
		held := create(ctx, shop, "labelled", map[string]string{"example.com/paused": "true"})
		awaitOnePausedBy(ctx, "paused-by-label")
		Expect(held(Default)).To(BeFalse())
		kubectl(ctx, "label", "bucket/labelled", "--namespace", shop, "example.com/paused-")
		Eventually(held).Should(BeTrue())

		By("a deletion, after which there would be no label to remove")
		create(ctx, shop, "deleted", map[string]string{"example.com/paused": "true"})
		awaitOnePausedBy(ctx, "paused-by-label")
		kubectl(ctx, "delete", "bucket/deleted", "--namespace", shop)
		Eventually(func() string { return kubectl(ctx, "get", "creport", "--all-namespaces", "--output=yaml") }).ShouldNot(ContainSubstring("reason: Paused"))
	})
})
