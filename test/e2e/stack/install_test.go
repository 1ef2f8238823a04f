package stack_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/stack"
)

var _ = Describe("The manifests", func() {
	render := func(ctx context.Context, overlay string) string {
		return kubectl(ctx, "kustomize", controlplane.Path("config", overlay))
	}

	It("render the same twice, with no key or certificate in them", func(ctx context.Context) {
		for _, overlay := range []string{"default", "certmanager"} {
			Expect(render(ctx, overlay)).To(SatisfyAll(
				Equal(render(ctx, overlay)), ContainSubstring("kind: Deployment"),
				Not(ContainSubstring("caBundle")), Not(ContainSubstring("kind: Secret")),
			))
		}
	})

	It("give the operator no right to its Secret or its webhook under cert-manager", func(ctx context.Context) {
		Expect(render(ctx, "default")).To(ContainSubstring("- secrets"))
		Expect(render(ctx, "certmanager")).To(SatisfyAll(
			ContainSubstring("--webhook-cert-path="), ContainSubstring("cert-manager.io/inject-ca-from"),
			Not(ContainSubstring("- secrets")), Not(ContainSubstring("- validatingwebhookconfigurations")),
		))
	})

	It("leave the caBundle alone when applied again", func(ctx context.Context) {
		before, after := webhookConfiguration(ctx), &admissionv1.ValidatingWebhookConfiguration{}
		Expect(before.Webhooks[0].ClientConfig.CABundle).NotTo(BeEmpty())
		Expect(cluster.Install(ctx)).To(Succeed())
		Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(before), after)).To(Succeed())
		Expect(after.Generation).To(Equal(before.Generation))
	})

	It("are removed by make undeploy without the CRDs or the roles that policies need", func(ctx context.Context) {
		dryRun := func(target string) string {
			kubectl := cluster.KubectlCommand(ctx)
			command := exec.CommandContext(ctx, "make", "-C", controlplane.Path(), target, "KUBECTL="+kubectl.Path+" --dry-run=server")
			command.Env = kubectl.Env
			output, err := command.CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), "%s", output)
			return string(output)
		}
		needed := []OmegaMatcher{ContainSubstring("customresourcedefinition"), ContainSubstring("sluice-policy-reader")}
		Expect(dryRun("undeploy")).To(And(ContainSubstring("deployment"), ContainSubstring("validatingwebhook"), Not(Or(needed...))))
		Expect(dryRun("install")).To(And(needed...))
		Expect(dryRun("uninstall")).To(And(needed...))
	})

	It("describe a pod that the restricted Pod Security profile admits", func(ctx context.Context) {
		deployment := &appsv1.Deployment{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: "sluice-manager"}, deployment)).To(Succeed())
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: stack.Namespace, Name: "manager"}, Spec: deployment.Spec.Template.Spec}
		Expect(cluster.Client.Create(ctx, pod.DeepCopy(), client.DryRunAll)).To(Succeed())
		pod.Spec.SecurityContext = nil
		Expect(cluster.Client.Create(ctx, &pod, client.DryRunAll)).To(MatchError(ContainSubstring("violates PodSecurity")))
	})
})

func webhookConfiguration(ctx context.Context) *admissionv1.ValidatingWebhookConfiguration {
	GinkgoHelper()
	configuration := &admissionv1.ValidatingWebhookConfiguration{}
	Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: "sluice-webhook"}, configuration)).To(Succeed())
	return configuration
}

var _ = Describe("The roles", Ordered, func() {
	const manager = "system:serviceaccount:sluice-system:sluice-manager"

	BeforeAll(func(ctx context.Context) {
		kubectl(ctx, "create", "clusterrolebinding", "viewer", "--clusterrole=sluice-viewer", "--user=viewer")
		kubectl(ctx, "create", "clusterrolebinding", "editor", "--clusterrole=sluice-editor", "--user=editor")
		kubectl(ctx, "create", "clusterrolebinding", "governed", "--clusterrole=sluice-policy-reader", "--user=governed")
		kubectl(ctx, "create", "rolebinding", "governed", "--namespace=default", "--clusterrole=sluice-report-writer", "--user=governed")
	})

	DescribeTable("allow what each needs and no more", func(ctx context.Context, user string, allowed, refused []string) {
		canI := func(request string) string {
			output, _ := cluster.Kubectl(ctx, "", append([]string{"auth", "can-i", "--as", user}, strings.Fields(request)...)...)
			return output
		}
		for _, request := range allowed {
			Eventually(ctx, canI).WithArguments(request).Should(HaveSuffix("yes\n"), request)
		}
		for _, request := range refused {
			Expect(canI(request)).To(HaveSuffix("no\n"), request)
		}
	},
		Entry("a governed operator", "governed",
			[]string{"watch cpolicy -A", "patch creport -n default"},
			[]string{"patch cpolicy -A", "create cpolicy -A", "patch creport -n kube-system", "patch creport -n default --subresource=status"}),
		Entry("a viewer", "viewer", []string{"list cpolicy -A", "list creport -A"}, []string{"patch cpolicy -A"}),
		Entry("an editor", "editor", []string{"patch cpolicy -A"}, []string{"patch cpolicy -A --subresource=status", "delete creport -n default"}),
		Entry("the operator", manager,
			[]string{"get secrets/sluice-webhook -n sluice-system"},
			[]string{
				"patch cpolicy -A", "list secrets -n sluice-system", "create secrets -n sluice-system",
				"update validatingwebhookconfigurations/another -A",
			}),
	)
})

var _ = Describe("The operator's program", func() {
	It("serves metrics only to those who have the role", func(ctx context.Context) {
		// The metrics certificate is self-signed and kept nowhere.
		scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		DeferCleanup(scraper.CloseIdleConnections)
		scrape := func(g Gomega, token string) string {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+operator.MetricsAddress+"/metrics", nil)
			g.Expect(err).NotTo(HaveOccurred())
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := scraper.Do(request)
			g.Expect(err).NotTo(HaveOccurred())
			body, err := io.ReadAll(response.Body)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(response.Body.Close()).To(Succeed())
			return response.Status + "\n" + string(body)
		}
		tokenOf := func(account string) string {
			kubectl(ctx, "create", "serviceaccount", account, "--namespace=default")
			return strings.TrimSpace(kubectl(ctx, "create", "token", account, "--namespace=default"))
		}
		kubectl(ctx, "create", "clusterrolebinding", "scraper", "--clusterrole=sluice-metrics-reader", "--serviceaccount=default:scraper")
		Eventually(scrape).WithArguments("").Should(HavePrefix("401"))
		Eventually(scrape).WithArguments(tokenOf("stranger")).Should(HavePrefix("403"))
		Eventually(scrape).WithArguments(tokenOf("scraper")).Should(ContainSubstring("controller_runtime_webhook_requests_total"))
	})

	DescribeTable("refuses a bad flag, and gives the fix", func(ctx context.Context, arg, fix string) {
		program, err := cluster.Build(ctx, "./cmd/manager")
		Expect(err).NotTo(HaveOccurred())
		// It could not start with this kubeconfig even if it took the flag.
		output, err := exec.CommandContext(ctx, program, "--kubeconfig="+GinkgoT().TempDir()+"/absent", arg).CombinedOutput()
		Expect(err).To(MatchError("exit status 2"))
		Expect(string(output)).To(ContainSubstring(fix))
	},
		Entry(nil, "--report-expiry=0s", "give at least 1s"),
		Entry(nil, "--webhook-bind-address=9443", "such as :9443"),
		Entry(nil, "--namespace=", "give the namespace"),
		Entry(nil, "leader-elect", "--name=value"),
	)
})
