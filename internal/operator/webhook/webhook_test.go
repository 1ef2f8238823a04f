package webhook

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	webhookserver "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/reporttest"
)

func TestWebhook(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Webhook")
}

var plane *controlplane.Plane

type warningList []string

func (w *warningList) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*w = append(*w, text)
}

// send applies a policy, given as the inside of its spec in YAML's flow style.
func send(ctx context.Context, name, spec string, options ...client.ApplyOption) (warningList, error) {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil,
		"{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s}, spec: {%s}}", name, spec), object)).To(Succeed())
	for range 10 {
		var warnings warningList
		config := rest.CopyConfig(plane.Config)
		config.WarningHandlerWithContext = &warnings
		c, err := client.New(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		err = c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), append(options, client.FieldOwner("test"))...)
		// On a loaded machine, discovery can run out of time.
		if !strings.Contains(strings.Join(warnings, ""), "could not be listed") {
			return warnings, err
		}
	}
	return nil, context.DeadlineExceeded
}

func try(ctx context.Context, spec string) (warningList, error) {
	GinkgoHelper()
	return send(ctx, "trial", spec, client.DryRunAll)
}

var _ = BeforeSuite(func(ctx context.Context) {
	log.SetLogger(GinkgoLogr)
	Expect(v1alpha1.AddToScheme(scheme.Scheme)).To(Succeed())
	// envtest points the shipped configuration at a URL on loopback.
	env := &envtest.Environment{
		CRDDirectoryPaths:     []string{controlplane.CRDs(), controlplane.Path("examples", "buckets", "config", "crd", "bases")},
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{controlplane.Path("config", "webhook", "configuration.yaml")}},
	}
	var err error
	plane, err = controlplane.Start(env)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	admin, err := client.New(plane.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())

	By("storing what the cluster holds before the webhook answers")
	for name, spec := range map[string]string{
		"old-typo":  "target: {group: apps, kind: deployments}, paused: false",
		"emergency": "target: {group: batch, kind: '*'}, priority: 9, maxInFlightAsync: 1, backoff: {maxDelay: 1m}",
		"one-shard": "target: {group: '*', kind: '*', operator: shard}, priority: 9, minInterval: 1s",
		"quota":     "target: {kind: Pod}, budget: {maxInFlightAsync: 1}",
		"lapsed":    `target: {kind: Pod}, priority: 9, paused: true, expiresAt: "2000-01-01T00:00:00Z"`,
	} {
		Expect(send(ctx, name, spec)).Error().NotTo(HaveOccurred())
	}
	bucket := reporttest.Controller("storage.example.com", "Bucket")
	bucket.Ceiling = 4
	Expect(admin.Create(ctx, &v1alpha1.ConcurrencyReport{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shard"},
		Spec:       reporttest.Spec("shard", nil, bucket, reporttest.Controller("", "Pots")),
	})).To(Succeed())

	local := &env.WebhookInstallOptions
	mgr, err := manager.New(plane.Config, manager.Options{
		Metrics:       metricsserver.Options{BindAddress: "0"},
		WebhookServer: webhookserver.NewServer(webhookserver.Options{Host: local.LocalServingHost, Port: local.LocalServingPort, CertDir: local.LocalServingCertDir}),
	})
	Expect(err).NotTo(HaveOccurred())
	inv, err := inventory.Setup(mgr)
	Expect(err).NotTo(HaveOccurred())
	Expect(Setup(mgr, inv)).To(Succeed())
	running, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(running) }()
	DeferCleanup(func() error {
		cancel()
		return <-stopped
	})

	configuration := &admissionv1.ValidatingWebhookConfiguration{}
	Expect(admin.Get(ctx, client.ObjectKey{Name: "sluice-webhook"}, configuration)).To(Succeed())
	configuration.Webhooks[0].TimeoutSeconds = ptr.To[int32](30)
	Expect(admin.Update(ctx, configuration)).To(Succeed())
	Eventually(inv.Synced).Should(BeTrue())
	Eventually(func() error {
		_, err := try(ctx, "target: {kind: pods}, paused: false")
		return err
	}).Should(MatchError(apierrors.IsInvalid, "IsInvalid"))
})

var _ = DescribeTable("A target that is nearly right is refused", func(ctx context.Context, target, message string) {
	_, err := try(ctx, "target: {"+target+"}, paused: false")
	Expect(err).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
	Expect(err).To(MatchError(ContainSubstring(message)))
},
	Entry("a plural", "group: storage.example.com, kind: buckets",
		`spec.target.kind: Invalid value: "buckets": group "storage.example.com" has no such kind; did you mean "Bucket"?`),
	Entry("lower case", "group: storage.example.com, kind: bucket", `did you mean "Bucket"?`),
	Entry("two letters swapped", "group: storage.example.com, kind: Bukcet", `did you mean "Bucket"?`),
	Entry("a letter dropped", "group: apps, kind: Deploymnt", `did you mean "Deployment"?`),
	Entry("a short name", "kind: cm", `the core group has no such kind; did you mean "ConfigMap"?`),
	Entry("a plural under a wildcard", "group: '*.example.com', kind: buckets", `did you mean "Bucket"?`),
	Entry("no group", "kind: Deployment", `spec.target.group: Required value: the core group has no kind "Deployment"; did you mean group "apps"?`),
	Entry("no group and a plural", "kind: deployments", `did you mean group "apps"? The kind is spelled "Deployment" there.`),
)

var _ = DescribeTable("A policy is let in", func(ctx context.Context, spec string, want ...string) {
	var matchers []any
	for _, text := range want {
		matchers = append(matchers, ContainSubstring(text))
	}
	// A warning is left out if its request runs out of time.
	Eventually(try).WithArguments(ctx, spec).Should(HaveExactElements(matchers...))
},
	Entry("in silence for a served kind", "target: {group: apps, kind: Deployment, version: v1}, paused: true"),
	Entry("in silence for a wildcard", "target: {group: '*', kind: '*'}, maxConcurrentReconciles: 1"),
	Entry("in silence for an unserved kind that a controller reports", "target: {kind: Pots}, paused: false"),
	Entry("in silence beside an expired rival", "target: {kind: Pod}, paused: false"),
	Entry("in silence beside a rival that no controller shares", "target: {group: apps, kind: Deployment}, minInterval: 2s"),
	Entry("in silence over a weaker rival", "target: {group: batch, kind: Job}, priority: 10, maxInFlightAsync: 5"),

	Entry("with a warning for a kind not installed", "target: {group: apps, kind: Rollout}, paused: false",
		`group "apps" has no kind "Rollout" in this cluster, so the policy matches nothing until it is installed`),
	Entry("with a warning for a short name like a served one", "target: {kind: Pot}, paused: false", `the core group has no kind "Pot"`),
	Entry("with a warning for a group not installed", "target: {group: app, kind: Deployment}, paused: false", `did you mean group "apps"?`),
	Entry("with a warning for a misspelt group of any kind", "target: {group: storage.exmaple.com, kind: '*'}, paused: false",
		`did you mean group "storage.example.com"?`),
	Entry("with a warning for a slip under a wildcard", "target: {group: '*', kind: Bukcet}, paused: false", `did you mean kind "Bucket"?`),
	Entry("with a warning for a version", "target: {group: apps, kind: Deployment, version: v2}, paused: false",
		`"v2" is not served for this target; write "v1"`),
	Entry("with a warning for every kind of the core group", "target: {kind: '*'}, paused: false", "the core group alone"),
	Entry("with a warning for a wildcard pause", "target: {group: '*', kind: '*'}, paused: true", "set spec.expiresAt"),
	Entry("with a warning for a time in the past", `target: {kind: Pod}, paused: false, expiresAt: "2001-01-01T00:00:00Z"`,
		"2001-01-01T00:00:00Z has passed"),
	Entry("with a warning for a ceiling", "target: {group: storage.example.com, kind: Bucket}, maxConcurrentReconciles: 5",
		`5 is over the ceiling in the code of controller "bucket" of operator "shard", which will run at most 4`),
	Entry("with a warning for a ceiling under autoConcurrency", "target: {group: storage.example.com, kind: Bucket}, autoConcurrency: {max: 5}",
		`spec.autoConcurrency: 5 is over the ceiling`),
	Entry("with a warning for a wildcard over one worker", `target: {group: "*", kind: "*", operator: shard}, maxConcurrentReconciles: 4`,
		`controller "pots" of operator "shard" has one worker in its code`),
	Entry("with a warning for a rival that covers it", "target: {group: batch, kind: Job}, maxInFlightAsync: 5, backoff: {jitterPercent: 5}",
		`policy "emergency" overrides maxInFlightAsync everywhere, because it has a higher priority; raise spec.priority`),
	Entry("with a warning for a rival in one controller", "target: {group: storage.example.com, kind: Bucket}, minInterval: 2s",
		`policy "one-shard" overrides minInterval where both match`),
	Entry("in silence for some objects", "target: {group: storage.example.com, kind: Bucket, operatorNamespace: default, objects: {namespaces: [default]}}, "+
		"maxConcurrentReconciles: 1"),
	Entry("with a warning for a misspelled namespace", "target: {kind: Pod, objects: {namespaces: [default, defaults]}}, paused: true",
		`spec.target.objects.namespaces: "defaults" does not exist, so the policy selects nothing there now`),
	Entry("with a warning for a misspelled tenant", "target: {kind: Secret}, budget: {scope: Tenant, maxInFlightAsync: 1, "+
		"exceptions: [{tenant: default, maxInFlightAsync: 2}, {tenant: Default, maxInFlightAsync: 2}]}",
		`spec.budget.exceptions: "Default" is no namespace`),
	Entry("in silence for a tenant that is no namespace", "target: {kind: Secret}, tenancy: {by: Operator}, "+
		"budget: {scope: Tenant, maxInFlightAsync: 1, exceptions: [{tenant: production, maxInFlightAsync: 2}]}"),
	Entry("in silence for a cap of objects beside a stronger limit", "target: {group: batch, kind: Job, objects: {names: [a]}}, maxInFlightAsync: 5"),
	Entry("with a warning for a cap of objects that would raise a limit", "target: {group: storage.example.com, kind: Bucket, objects: {names: [a]}}, "+
		"maxConcurrentReconciles: 5", "it never raises a limit"),
	Entry("with a warning for namespaces of a kind that has none", "target: {kind: Node, objects: {namespaces: [shop]}}, paused: true", "have no namespace"),
	Entry("with a warning for the objects' namespace as the operator's", "target: {group: storage.example.com, kind: Bucket, operatorNamespace: shop}, paused: true",
		`no matching operator runs in "shop"; write "default", or to select the objects in "shop", use spec.target.objects.namespaces`),
	Entry("with a warning for an older budget", "target: {kind: Pod}, budget: {maxInFlightAsync: 9}", `"quota" overrides budget everywhere, because it is older`),
)

var _ = Describe("An edit", func() {
	It("of a policy with an old typo is let in, unless it makes a new one", func(ctx context.Context) {
		Expect(send(ctx, "old-typo", "target: {group: apps, kind: deployments}, paused: true", client.DryRunAll)).
			To(ConsistOf(ContainSubstring(`did you mean "Deployment"?`)))
		_, err := send(ctx, "old-typo", "target: {group: apps, kind: daemonsets}, paused: false", client.DryRunAll)
		Expect(err).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
	})

	It("is not overridden by its own stored generation", func(ctx context.Context) {
		Expect(send(ctx, "emergency", "target: {group: batch, kind: '*'}, maxInFlightAsync: 2", client.DryRunAll)).To(BeEmpty())
	})

	It("that leaves the spec alone draws no warning", func(ctx context.Context) {
		Expect(plane.Kubectl(ctx, "", "label", "cpolicy", "lapsed", "team=a")).To(Equal("concurrencypolicy.concurrency.sluice.dev/lapsed labeled\n"))
	})
})

var _ = It("A kind is known as soon as the cluster serves it", func(ctx context.Context) {
	const spec = "target: {group: storage.example.com, kind: Socket}, paused: false"
	Expect(try(ctx, spec)).To(HaveLen(1))
	Expect(plane.Apply(ctx, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sockets.storage.example.com}
spec:
  group: storage.example.com
  scope: Cluster
  names: {kind: Socket, plural: sockets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)).Error().NotTo(HaveOccurred())
	Eventually(plane.Kubectl).WithArguments(ctx, "", "api-resources", "--api-group=storage.example.com").Should(ContainSubstring("Socket"))
	Expect(try(ctx, spec)).To(BeEmpty())
})
