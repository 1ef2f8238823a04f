package library

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/pkg/sluice"
)

// asServiceAccount gives the host the token of a new service account without any role.
func asServiceAccount(ctx context.Context) func(*setup) {
	return func(s *setup) {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: s.name}}
		Expect(admin.Create(ctx, account)).To(Succeed())
		token := &authenticationv1.TokenRequest{}
		Expect(admin.SubResource("token").Create(ctx, account, token)).To(Succeed())
		s.config = rest.AnonymousClientConfig(s.config)
		s.config.BearerToken = token.Status.Token
	}
}

// grantDocumentedRules gives the host's service account the rules of the package's documentation:
// those for policies in the cluster, and those for reports in its own namespace alone.
func (h *host) grantDocumentedRules(ctx context.Context) {
	GinkgoHelper()
	doc, err := os.ReadFile(controlplane.Path("pkg", "sluice", "doc.go"))
	Expect(err).NotTo(HaveOccurred())
	markers := regexp.MustCompile(`\+kubebuilder:rbac:groups=([^,]+),resources=(\w+),verbs=([\w;]+)`).FindAllStringSubmatch(string(doc), -1)
	Expect(markers).NotTo(BeEmpty())
	for _, marker := range markers {
		resource := marker[2]
		role := &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{GenerateName: h.name + "-"},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{marker[1]}, Resources: []string{resource}, Verbs: strings.Split(marker[3], ";")}},
		}
		Expect(admin.Create(ctx, role)).To(Succeed())
		subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: h.name, Name: h.name}}
		ref := rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}
		var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: h.name}, Subjects: subjects, RoleRef: ref}
		if resource == "concurrencypolicies" {
			binding = &rbacv1.ClusterRoleBinding{Subjects: subjects, RoleRef: ref}
		}
		binding.SetName(role.Name)
		Expect(admin.Create(ctx, binding)).To(Succeed())
	}
}

// runWithoutWatches starts a controller of two workers that reads nothing from the API server.
func (h *host) runWithoutWatches(work *gate, cacheSyncTimeout time.Duration) {
	GinkgoHelper()
	var keys feed[reconcile.Request]
	Expect(sluice.NewControllerManagedBy(h).Governs(&storagev1.Bucket{}).Named(h.name).WatchesRawSource(&keys).
		WithOptions(controller.Options{MaxConcurrentReconciles: 2, CacheSyncTimeout: cacheSyncTimeout}).Complete(work.endless())).To(Succeed())
	h.start()
	keys.add(requests("a", 20)...)
}

func policyCRD(ctx context.Context) *apiextensionsv1.CustomResourceDefinition {
	GinkgoHelper()
	crd := &apiextensionsv1.CustomResourceDefinition{}
	Expect(admin.Get(ctx, client.ObjectKey{Name: "concurrencypolicies.concurrency.sluice.dev"}, crd)).To(Succeed())
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: crd.Name}, Spec: crd.Spec}
}

var _ = Describe("A host that cannot read policies", func() {
	const cacheSyncTimeout = 2 * time.Second
	var work *gate
	var lists *atomic.Int32
	BeforeEach(func() {
		work = &gate{}
		lists = &atomic.Int32{}
	})

	expectToCarryOn := func(h *host, state v1alpha1.WatchState, fix string) {
		GinkgoHelper()
		h.runWithoutWatches(work, cacheSyncTimeout)
		work.expectLimit(2)
		Consistently(h.exited, cacheSyncTimeout).ShouldNot(BeClosed())
		Eventually(lists.Load).Should(BeNumerically(">", 3))
		Expect(h.logs.With("Cannot read policies")).To(HaveExactElements(ContainSubstring(fix)))
		Expect(h.snapshot().PolicyWatch).To(And(HaveField("State", state), HaveField("Message", ContainSubstring(fix))))
		Expect(scrape(h.name)).To(HaveKeyWithValue("sluice_policies_readable{}", 0.0))
	}
	expectToAdopt := func(ctx context.Context, h *host) {
		GinkgoHelper()
		Eventually(store).WithArguments(ctx, h.manifest(h.name, "maxConcurrentReconciles: 6")).Should(Succeed())
		h.awaitPolicy(ctx, h.name)
		work.expectLimit(6)
		Eventually(scrape).WithArguments(h.name).Should(HaveKeyWithValue("sluice_policies_readable{}", 1.0))
	}

	It("works on its own values without the CRD, says why once, and then adopts a policy", func(ctx context.Context) {
		crd := policyCRD(ctx)
		install := func(ctx context.Context) error { return client.IgnoreAlreadyExists(admin.Create(ctx, crd.DeepCopy())) }
		DeferCleanup(install)
		Expect(admin.Delete(ctx, crd)).To(Succeed())
		Eventually(func() error { return admin.Get(ctx, client.ObjectKeyFromObject(crd), crd.DeepCopy()) }).
			Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Eventually(func() error { return admin.List(ctx, &v1alpha1.ConcurrencyPolicyList{}) }).ShouldNot(Succeed())

		h := newHost(ctx, countPolicyLists(lists))
		expectToCarryOn(h, v1alpha1.WatchCRDMissing, "Install the CRD")
		Expect(install(ctx)).To(Succeed())
		expectToAdopt(ctx, h)
	})

	It("works on its own values without any role, says why once, and needs only the documented rules", func(ctx context.Context) {
		h := newHost(ctx, asServiceAccount(ctx), countPolicyLists(lists), func(s *setup) { s.sluice.PolicyWait = time.Second })
		expectToCarryOn(h, v1alpha1.WatchForbidden, "list and watch on concurrencypolicies")
		Eventually(h.logs.With).WithArguments("Cannot write the report").Should(HaveExactElements(ContainSubstring("create, patch, delete, list and watch")))

		h.grantDocumentedRules(ctx)
		expectToAdopt(ctx, h)
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec.Policies", HaveLen(1))))
		h.stop()
		Eventually(ctx, h.reports).Should(BeEmpty())
	})
})

var _ = Describe("Under another version's schema", Ordered, func() {
	var h *host
	var work *gate

	// A schema that takes anything stands for both an older, looser one and a newer, wider one.
	BeforeAll(func(ctx context.Context) {
		shipped := policyCRD(ctx)
		replace := func(ctx context.Context, spec *apiextensionsv1.CustomResourceDefinitionSpec) {
			versions, err := json.Marshal(spec.Versions)
			Expect(err).NotTo(HaveOccurred())
			patch(ctx, shipped.DeepCopy(), `{"spec": {"versions": `+string(versions)+`}}`)
		}
		loose := shipped.Spec.DeepCopy()
		loose.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)}
		replace(ctx, loose)
		DeferCleanup(func(ctx context.Context) {
			Expect(admin.DeleteAllOf(ctx, &v1alpha1.ConcurrencyPolicy{})).To(Succeed())
			replace(ctx, &shipped.Spec)
		})
	})
	BeforeEach(func(ctx context.Context) {
		h = newHost(ctx)
		work = &gate{}
	})

	It("a stored 3d is reported, its last good version stays, and the policy beside it still updates", func(ctx context.Context) {
		Eventually(store).WithArguments(ctx, h.manifest(h.name+"-bad", "minInterval: 3d")).Should(Succeed())
		h.write(ctx, "maxConcurrentReconciles: 3")
		h.run(work.endless()).add(requests("a", 20)...)
		work.expectLimit(3)
		h.enforce(ctx, "maxConcurrentReconciles: 5")
		work.expectLimit(5)

		h.write(ctx, "maxConcurrentReconciles: 9, backoff: {maxDelay: 3d}")
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec", And(
			HaveField("SkippedPolicies", HaveExactElements(
				And(HaveField("Name", h.name), HaveField("Generation", int64(3)), HaveField("Message", ContainSubstring("backoff.maxDelay"))),
				And(HaveField("Name", h.name+"-bad"), HaveField("Message", ContainSubstring("3d"))),
			)),
			HaveField("Policies", HaveExactElements(HaveField("Generation", int64(2)))),
		))))
		work.expectLimit(5)
		Expect(scrape(h.name)).To(HaveKeyWithValue("sluice_policies_skipped{}", 2.0))

		h.enforce(ctx, "maxConcurrentReconciles: 9")
		work.expectLimit(9)
		Expect(h.snapshot().SkippedPolicies).To(HaveLen(1))
	})

	It("unknown settings are reported beside those that apply, and an unknown field of the target skips the policy", func(ctx context.Context) {
		h.write(ctx, "maxConcurrentReconciles: 3, warpFactor: 9, backoff: {curve: Linear}")
		narrower := strings.Replace(h.manifest(h.name+"-narrow", "priority: 1, paused: true"), "kind: Bucket", "kind: Bucket, zone: a", 1)
		Expect(store(ctx, narrower)).To(Succeed())
		h.run(work.endless()).add(requests("a", 20)...)
		work.expectLimit(3)
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec", And(
			HaveField("Policies", HaveExactElements(HaveField("UnknownSettings", ConsistOf("warpFactor", "backoff.curve")))),
			HaveField("SkippedPolicies", ContainElement(And(
				HaveField("Name", h.name+"-narrow"), HaveField("Message", ContainSubstring("spec.target.zone")),
			))),
		))))
	})
})
