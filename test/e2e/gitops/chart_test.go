package gitops_test

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

// objects splits manifests into documents, by kind and name.
func objects(manifests string) map[string]string {
	GinkgoHelper()
	documents := map[string]string{}
	for document := range strings.SplitSeq("\n"+manifests, "\n---\n") {
		var object metav1.PartialObjectMetadata
		Expect(yaml.Unmarshal([]byte(document), &object)).To(Succeed())
		if object.Kind != "" {
			key := object.Kind + "/" + object.Name
			Expect(documents).NotTo(HaveKey(key))
			documents[key] = document
		}
	}
	return documents
}

func decode[T any](document string) (object T) {
	GinkgoHelper()
	Expect(document).NotTo(BeEmpty())
	Expect(yaml.Unmarshal([]byte(document), &object)).To(Succeed())
	return object
}

var _ = Describe("The chart", Ordered, ContinueOnFailure, func() {
	const (
		policiesCRD = "CustomResourceDefinition/concurrencypolicies.concurrency.sluice.dev"
		reportsCRD  = "CustomResourceDefinition/concurrencyreports.concurrency.sluice.dev"
	)
	chart := controlplane.Path("charts", "sluice")
	render := func(ctx context.Context, namespace string, flags ...string) string {
		GinkgoHelper()
		return output(helm(ctx, append([]string{"template", "sluice", chart, "--namespace", namespace}, flags...)...))
	}
	kubectl := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		return output(plane.KubectlCommand(ctx, args...))
	}

	DescribeTable("equals the kustomize output, and both are the same twice", func(ctx context.Context, overlay string, flags []string) {
		built := kubectl(ctx, "kustomize", controlplane.Path("config", overlay))
		rendered := render(ctx, "sluice-system", flags...)
		Expect(kubectl(ctx, "kustomize", controlplane.Path("config", overlay))).To(Equal(built))
		Expect(render(ctx, "sluice-system", flags...)).To(Equal(rendered))

		want, got := objects(built), objects(rendered)
		delete(want, "Namespace/sluice-system") // Helm needs it before it can install anything.
		Expect(slices.Sorted(maps.Keys(got))).To(Equal(slices.Sorted(maps.Keys(want))), "run make generate")
		for key, document := range want {
			Expect(got[key]).To(MatchYAML(document), "%s differs: run make generate, or edit the chart's deployment.yaml", key)
		}
	},
		Entry("by default", "default", nil),
		Entry("with cert-manager", "certmanager", []string{"--set", "certManager.enabled=true"}),
	)

	It("marks the CRDs against pruning, or leaves them out", func(ctx context.Context) {
		rendered := objects(render(ctx, "sluice-system"))
		for _, key := range []string{policiesCRD, reportsCRD} {
			var crd metav1.PartialObjectMetadata
			Expect(yaml.Unmarshal([]byte(rendered[key]), &crd)).To(Succeed())
			Expect(crd.Annotations).To(And(
				HaveKeyWithValue("helm.sh/resource-policy", "keep"),
				HaveKeyWithValue("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
				HaveKeyWithValue("kustomize.toolkit.fluxcd.io/prune", "disabled")))
		}
		Expect(objects(render(ctx, "sluice-system", "--set", "crds.enabled=false"))).To(And(HaveLen(len(rendered)-2), Not(HaveKey(policiesCRD))))
	})

	It("puts each value in the Deployment, and everything in the release's namespace", func(ctx context.Context) {
		rendered := render(ctx, "2024", "--set", "image.repository=example.com/sluice,image.tag=v1,image.pullPolicy=Never,replicas=3",
			"--set", "imagePullSecrets[0].name=pull,extraArgs[0]=--a: b,resources.limits.memory=1Gi,podAnnotations.a=b,certManager.enabled=true",
			"--set", "priorityClassName=high,nodeSelector.pool=a,tolerations[0].key=a",
			"--set-json", `affinity={"nodeAffinity": {}}`)
		Expect(rendered).NotTo(ContainSubstring("sluice-system"))

		var deployment appsv1.Deployment
		Expect(yaml.UnmarshalStrict([]byte(objects(rendered)["Deployment/sluice-manager"]), &deployment)).To(Succeed())
		Expect(deployment).To(And(HaveField("Namespace", "2024"), HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))),
			HaveField("Spec.Template.Annotations", HaveKey("a"))))
		pod := deployment.Spec.Template.Spec
		Expect(pod).To(And(HaveField("ImagePullSecrets", HaveLen(1)), HaveField("PriorityClassName", "high"),
			HaveField("NodeSelector", HaveKey("pool")), HaveField("Tolerations", HaveLen(1)), HaveField("Affinity", Not(BeNil()))))
		Expect(pod.Containers[0]).To(And(HaveField("Image", "example.com/sluice:v1"), HaveField("ImagePullPolicy", BeEquivalentTo("Never")),
			HaveField("Args", ContainElement("--a: b"))))
		Expect(pod.Containers[0].Resources.Limits.Memory().String()).To(Equal("1Gi"))
	})

	It("moves each server to the port that it is given, in the node's network if asked", func(ctx context.Context) {
		rendered := objects(render(ctx, "default", "--set", "hostNetwork=true,webhook.port=10260,metrics.port=10261,health.port=10262"))
		stored, err := plane.Kubectl(ctx, rendered["Deployment/sluice-manager"], "create", "--dry-run=server", "-o", "yaml", "-f", "-")
		Expect(err).NotTo(HaveOccurred())
		deployment := decode[appsv1.Deployment](stored)
		Expect(deployment.Spec.Strategy.RollingUpdate.MaxSurge.IntValue()).To(BeZero())
		pod := deployment.Spec.Template.Spec
		Expect(pod).To(And(HaveField("HostNetwork", true), HaveField("DNSPolicy", corev1.DNSClusterFirstWithHostNet)))

		container := pod.Containers[0]
		Expect(container.Args).To(ContainElements(
			"--webhook-bind-address=:10260", "--metrics-bind-address=:10261", "--health-probe-bind-address=:10262"))
		target := func(service string) string {
			return decode[corev1.Service](rendered["Service/"+service]).Spec.Ports[0].TargetPort.StrVal
		}
		port := func(name string, number int32) OmegaMatcher {
			return And(HaveField("Name", name), HaveField("ContainerPort", number))
		}
		Expect(container.Ports).To(ConsistOf(port(target("sluice-webhook"), 10260), port(target("sluice-metrics"), 10261),
			port(container.ReadinessProbe.HTTPGet.Port.StrVal, 10262)))
	})

	It("renders the same without the values that an earlier chart lacked, as under --reuse-values", func(ctx context.Context) {
		const absent = "--set=hostNetwork=null,webhook=null,metrics=null,health=null,serviceMonitor=null,prometheusRule=null,teamSwitches=null"
		Expect(render(ctx, "sluice-system", absent)).To(Equal(render(ctx, "sluice-system")))
	})

	It("has a ServiceMonitor that selects the metrics Service alone", func(ctx context.Context) {
		rendered := objects(render(ctx, "sluice-system", "--set", "serviceMonitor.enabled=true,serviceMonitor.labels.release=main"))
		monitor := decode[struct {
			Metadata metav1.ObjectMeta
			Spec     struct {
				Selector  metav1.LabelSelector
				Endpoints []struct{ Port string }
			}
		}](rendered["ServiceMonitor/sluice"])
		Expect(monitor.Metadata.Labels).To(HaveKeyWithValue("release", "main"))

		var selected []corev1.Service
		for _, name := range []string{"sluice-metrics", "sluice-webhook"} {
			service := decode[corev1.Service](rendered["Service/"+name])
			if labels.SelectorFromSet(monitor.Spec.Selector.MatchLabels).Matches(labels.Set(service.Labels)) {
				selected = append(selected, service)
			}
		}
		Expect(selected).To(ConsistOf(And(
			HaveField("Name", "sluice-metrics"), HaveField("Spec.Ports", ConsistOf(HaveField("Name", monitor.Spec.Endpoints[0].Port))))))
	})

	It("has a PrometheusRule with the alerts that test/e2e/monitoring checks", func(ctx context.Context) {
		rendered := objects(render(ctx, "sluice-system", "--set", "prometheusRule.enabled=true"))
		rule := decode[struct{ Spec json.RawMessage }](rendered["PrometheusRule/sluice"])
		Expect(os.ReadFile(controlplane.Path("config", "monitoring", "alerts.yaml"))).To(MatchYAML(string(rule.Spec)))
	})

	It("has the admission policy of config/teams if asked, from Kubernetes 1.30 on", func(ctx context.Context) {
		const enable = "--set=teamSwitches.enabled=true"
		rendered := objects(render(ctx, "sluice-system", enable, "--kube-version=1.30.0-gke.1"))
		built := objects(kubectl(ctx, "kustomize", controlplane.Path("config", "teams")))
		Expect(built).To(HaveLen(2))
		for key, document := range built {
			Expect(rendered[key]).To(MatchYAML(document), "%s differs: run make generate", key)
		}
		message, _ := helm(ctx, "template", "sluice", chart, enable, "--kube-version=1.29.9").CombinedOutput()
		Expect(string(message)).To(ContainSubstring("needs Kubernetes 1.30"))
	})

	It("passes helm lint, and takes a cloud's build of the oldest supported Kubernetes", func(ctx context.Context) {
		output(helm(ctx, "lint", "--strict", chart))
		Expect(render(ctx, "sluice-system", "--kube-version", "1.29.0-gke.1")).To(ContainSubstring("kind: Deployment"))
	})

	DescribeTable("refuses", func(ctx context.Context, flag, fix string) {
		message, err := helm(ctx, "template", "sluice", chart, flag).CombinedOutput()
		Expect(err).To(HaveOccurred())
		Expect(string(message)).To(ContainSubstring(fix))
	},
		Entry("a misspelled value", "--set=replicaCount=3", "replicaCount"),
		Entry("a port that only root may use", "--set=webhook.port=443", "/webhook/port"),
		Entry("one port for two servers", "--set=webhook.port=8443", "give each a port of its own"),
		Entry("the kubelet's port in the node's network", "--set=hostNetwork=true,webhook.port=10250", "choose another"),
		Entry("an older Kubernetes", "--kube-version=1.28.9", ">=1.29.0-0"),
	)

	It("leaves the policies when it is uninstalled", func(ctx context.Context) {
		// The policy is written first: afterwards the API server would call the webhook's ClusterIP.
		Eventually(func() error {
			_, err := plane.Kubectl(ctx, "", "apply", "-f", controlplane.Path("config", "samples", "concurrency.yaml"))
			return err
		}, "1m").Should(Succeed())
		policies := kubectl(ctx, "get", "cpolicy", "-o", "name")

		output(helm(ctx, "install", "sluice", chart, "--namespace", "limits", "--create-namespace", "--take-ownership"))
		Expect(kubectl(ctx, "get", policiesCRD, "-o", "yaml")).To(ContainSubstring("meta.helm.sh/release-name: sluice"))
		Expect(kubectl(ctx, "get", "deployments", "-n", "limits", "-o", "name")).To(ContainSubstring("sluice-manager"))

		output(helm(ctx, "uninstall", "sluice", "--namespace", "limits"))
		Expect(kubectl(ctx, "get", "deployments,validatingwebhookconfigurations", "-n", "limits", "-o", "name")).To(BeEmpty())
		Expect(kubectl(ctx, "get", policiesCRD, reportsCRD, "-o", "yaml")).NotTo(ContainSubstring("deletionTimestamp"))
		Expect(kubectl(ctx, "get", "cpolicy", "-o", "name")).To(And(Equal(policies), Not(BeEmpty())))
	})
})
