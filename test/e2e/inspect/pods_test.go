package inspect_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/testrig/kubelet"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/internal/testrig/suite"
)

const metricsRule = `{nonResourceURLs: ["/metrics"], verbs: ["get"]}`

func podNamed(name string, ports ...corev1.ContainerPort) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: stack.StockNamespace, Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "example.com/operator", Ports: ports}}},
	}
}

var _ = Describe("Through a port-forward, inspect", func() {
	It("finds the leader among the replicas, and names a standby", func(ctx SpecContext) {
		leader := startStock(ctx, "--controllers=backup=slow", "--leader-elect")
		awaitWork(leader)
		standby := startStock(ctx, "--controllers=backup=slow", "--leader-elect")
		deploy(ctx, "elected", corev1.Container{Args: []string{"--metrics-bind-address", ":9102"}}, 9102, standby, leader)

		// This pod has the same labels, and belongs to another Deployment.
		stranger := podNamed("stranger")
		stranger.Labels = map[string]string{"app": "elected", "pod-template-hash": "abc"}
		stranger.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "elected-too-abc", UID: "1", Controller: ptr.To(true)}}
		Expect(node.RunPod(ctx, stranger, kubelet.Ports{8080: troubled.MetricsAddress})).To(Succeed())

		Eventually(func(g Gomega) {
			printed := start(ctx, "deploy/elected -n backups --duration 1s").ends(g, 0)
			g.Expect(printed).To(MatchRegexp(`^CONTROLLER .* LIMITED BY\nbackup .*\n\n`))
			g.Expect(printed).To(ContainSubstring("backup, in backups/elected-b"))
			g.Expect(printed).NotTo(ContainSubstring("Warning"))
			g.Expect(fails(ctx, "pod/elected-a -n backups")).To(ContainSubstring("pod/elected-a: it is a standby"))
		}).Should(Succeed())
	})

	It("reads kubebuilder's protected endpoint with a service account's token, and names the missing rule", func(ctx SpecContext) {
		protected := startStock(ctx, "--controllers=backup=slow", "--metrics-secure")
		awaitWork(protected)
		deploy(ctx, "protected", corev1.Container{Args: []string{"--metrics-bind-address=:8443"}}, 8443, protected)

		const line = "deploy/protected -n backups --duration 1s"
		Eventually(func() string { return fails(ctx, line) }).Should(And(
			ContainSubstring("401 Unauthorized"), ContainSubstring("--service-account NAMESPACE/NAME"), ContainSubstring(metricsRule)))
		Expect(fails(ctx, line+" --service-account backups/operator")).To(And(
			ContainSubstring("403 Forbidden"), ContainSubstring("bind the service account backups/operator"), ContainSubstring(metricsRule)))
		Expect(fails(ctx, line+" --service-account backups/nobody")).To(ContainSubstring(`serviceaccounts "nobody" not found`))
		Expect(inspect(ctx, Default, line+" --service-account backups/reader")).To(ConsistOf(HaveField("Controller", "backup")))

		By("--url")
		url := "--duration 1s --url https://" + protected.MetricsAddress
		token := filepath.Join(GinkgoT().TempDir(), "token")
		Expect(os.WriteFile(token, []byte(kubectl(ctx, "create token reader -n backups")+"\r\n"), 0o600)).To(Succeed())
		Expect(fails(ctx, url)).To(ContainSubstring("--certificate-authority"))
		url += " --insecure-skip-tls-verify"
		Expect(fails(ctx, url)).To(And(ContainSubstring("--token-file"), ContainSubstring(metricsRule)))
		Expect(inspect(ctx, Default, url+" --token-file "+token)).To(ConsistOf(HaveField("Controller", "backup")))
	})

	It("gives a pod none of the user's credentials", func(ctx SpecContext) {
		requests := make(chan *http.Request, 10)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			requests <- request
			w.WriteHeader(http.StatusUnauthorized)
		}))
		server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
		server.StartTLS()
		DeferCleanup(server.Close)
		Expect(node.RunPod(ctx, podNamed("curious"), kubelet.Ports{8443: server.Listener.Addr().String()})).To(Succeed())

		// The user has a client certificate and a token, and impersonates someone.
		own := strings.TrimSpace(kubectl(ctx, "create token operator -n backups"))
		Expect(fails(ctx, "pod/curious -n backups --service-account backups/reader --token "+own)).To(ContainSubstring("401"))
		Expect(requests).To(HaveLen(2))
		unasked := <-requests
		asked := <-requests
		Expect(unasked.Header).NotTo(HaveKey("Authorization"))
		Expect(asked.Header.Get("Authorization")).To(And(HavePrefix("Bearer "), Not(ContainSubstring(own))))
		for _, request := range []*http.Request{unasked, asked} {
			Expect(request.TLS.PeerCertificates).To(BeEmpty())
			Expect(request.Header).NotTo(HaveKey(HavePrefix("Impersonate")))
		}
	})

	It("tries the ports that a pod declares, and says what it found at each", func(ctx SpecContext) {
		awaitWork(troubled)
		ports := []corev1.ContainerPort{{Name: "health", ContainerPort: 8081}, {ContainerPort: 8082}}
		Expect(node.RunPod(ctx, podNamed("unnamed", ports...), kubelet.Ports{8081: troubled.ProbeAddress, 8082: troubled.MetricsAddress})).To(Succeed())
		Expect(inspect(ctx, Default, "pod/unnamed -n backups --duration 1s")).To(HaveLen(4))

		Expect(node.RunPod(ctx, podNamed("silent", ports[0]), kubelet.Ports{8081: troubled.ProbeAddress})).To(Succeed())
		Expect(fails(ctx, "pod/silent -n backups")).To(ContainSubstring(
			"found no metrics (port 8080: nothing answers; port 8443: nothing answers; port 8081: it answered 404 Not Found"))

		deploy(ctx, "off", corev1.Container{Args: []string{"--metrics-bind-address=0"}}, 1, troubled)
		Expect(fails(ctx, "deploy/off -n backups")).To(ContainSubstring("--metrics-bind-address=0 turns its metrics off"))
	})

	It("names what the user lacks, or has got wrong", func(ctx SpecContext) {
		deploy(ctx, "guarded", corev1.Container{}, 8080, troubled)
		deploy(ctx, "empty", corev1.Container{}, 8080)
		kubectl(ctx, "create role watcher -n backups --verb get,list --resource pods")
		kubectl(ctx, "create rolebinding watcher -n backups --role watcher --user bo")

		Eventually(func() string { return fails(ctx, "pod/guarded-a -n backups --as bo") }).Should(ContainSubstring(
			`a Role in the namespace backups with the rule {apiGroups: [""], resources: ["pods/portforward"], verbs: ["create"]}`))
		Expect(fails(ctx, "deploy/guarded -n backups --as bo")).To(ContainSubstring(`{apiGroups: ["apps"], resources: ["deployments"], verbs: ["get"]}`))
		Expect(fails(ctx, "deploy/guarded")).To(ContainSubstring(`"guarded" not found in the namespace default; give the operator's namespace with -n`))
		Expect(fails(ctx, "deploy/empty -n backups")).To(ContainSubstring("deployment/empty has no running pod"))
	})

	It("completes names", func(ctx SpecContext) {
		deploy(ctx, "completed", corev1.Container{}, 8080, troubled)
		complete := func(line string) string {
			return startPlugin(ctx, "kubectl_complete-sluice", strings.Fields("inspect -n backups "+line)...).ends(Default, 0)
		}
		Expect(complete("dep")).To(ContainSubstring("deploy/completed\n"))
		Expect(complete("pods/comp")).To(HavePrefix("pods/completed-a\n:4\n"))
		Expect(complete("--service-account backups/r")).To(HavePrefix("backups/reader\n:4\n"))
	})

	It("gives an operator that has Sluice a set command that works", suite.Long, func(ctx SpecContext) {
		// The command runs as the user who inspects.
		kubectl(ctx, "create clusterrolebinding editor --clusterrole sluice-editor --user ada")
		DeferCleanup(func(ctx SpecContext) { kubectl(ctx, "delete clusterrolebinding editor") })
		cloud := simcloud.Start()
		DeferCleanup(cloud.Close)
		cloud.SetLatency(simcloud.Sync, 400*time.Millisecond)
		example, err := cluster.StartExample(ctx, stack.Example{Name: "buckets", CloudURL: cloud.URL("buckets")})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(example.Kill)
		pod := podNamed("buckets")
		pod.Namespace = stack.ExampleNamespace
		Expect(node.RunPod(ctx, pod, kubelet.Ports{8080: example.MetricsAddress})).To(Succeed())
		bucket := "---\n{apiVersion: storage.example.com/v1, kind: Bucket, metadata: {generateName: b-}}\n"
		Expect(cluster.Kubectl(ctx, strings.Repeat(bucket, 100), "create", "--validate=false", "-f", "-")).To(ContainSubstring("created"))

		var advised row
		Eventually(func(g Gomega) {
			advised = inspect(ctx, g, "pod/buckets -n buckets-system --duration 10s")[0]
			g.Expect(advised.Command).To(HavePrefix("kubectl sluice set '*' --operator buckets --controller bucket -n buckets-system --max-concurrent-reconciles="))
		}).Should(Succeed())
		words := strings.Fields(strings.ReplaceAll(advised.Command, "'", ""))
		Expect(startPlugin(ctx, "kubectl-sluice", words[2:]...).ends(Default, 0)).To(ContainSubstring("Enforced by 1 process"))
		Expect(example.Metrics(ctx)).To(ContainSubstring(fmt.Sprintf(`controller_runtime_max_concurrent_reconciles{controller="bucket"} %d`, advised.WorkersNeeded)))

		Expect(advised.Undo).To(HavePrefix("kubectl sluice unset "))
		words = strings.Fields(strings.ReplaceAll(advised.Undo, "'", ""))
		Expect(startPlugin(ctx, "kubectl-sluice", words[2:]...).ends(Default, 0)).To(ContainSubstring("Enforced by 1 process"))
		Expect(example.Metrics(ctx)).To(ContainSubstring(`controller_runtime_max_concurrent_reconciles{controller="bucket"} 1` + "\n"))
	})
})
