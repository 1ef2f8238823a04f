package inspect_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sluice/sluice/internal/cli/inspect/workers"
	"github.com/sluice/sluice/internal/testrig/kubelet"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// These call nothing but the API server. They are all that the table of well-known operators has a flag for.
var managerControllers = []string{
	"cronjob", "daemonset", "deployment", "endpoint", "endpointslice", "garbagecollector",
	"horizontalpodautoscaling", "job", "namespace", "replicaset", "statefulset",
}

const emptyDeployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {generateName: flood-}
spec:
  replicas: 0
  selector: {matchLabels: {app: flood}}
  template: {metadata: {labels: {app: flood}}, spec: {containers: [{name: app, image: example.com/app}]}}
`

var _ = It("finds the flooded controller of a real kube-controller-manager, behind its authentication", suite.Long, func(ctx SpecContext) {
	kubectl(ctx, "create namespace flood")
	Expect(cluster.Kubectl(ctx, strings.Repeat(emptyDeployment, 300), "create", "-n", "flood", "--validate=false", "-f", "-")).To(ContainSubstring("created"))

	address, err := stack.FreeAddress()
	Expect(err).NotTo(HaveOccurred())
	host, port, _ := strings.Cut(address, ":")
	program := filepath.Join(cluster.Env.BinaryAssetsDirectory, "kube-controller-manager")
	manager, err := gexec.Start(exec.Command(program, "--bind-address="+host, "--secure-port="+port, "--leader-elect=false", "--kube-api-qps=5",
		"--kubeconfig="+cluster.Kubeconfig, "--authentication-kubeconfig="+cluster.Kubeconfig, "--authorization-kubeconfig="+cluster.Kubeconfig,
		"--authentication-skip-lookup", "--controllers="+strings.Join(managerControllers, ",")), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred(), "hack/control-plane.sh gets kube-controller-manager from conda-forge; setup-envtest has none")
	DeferCleanup(func() { manager.Kill().Wait(time.Minute) })

	// As kubeadm runs it, only its probe gives its port away.
	pod := podNamed("kube-controller-manager")
	pod.Spec.HostNetwork = true
	pod.Spec.Containers[0].Args = []string{"--kube-api-qps=5"}
	pod.Spec.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt(10257)}}}
	Expect(node.RunPod(ctx, pod, kubelet.Ports{10257: address})).To(Succeed())

	const line = "pod/kube-controller-manager -n backups --duration 10s"
	Eventually(func() string { return fails(ctx, line) }).Should(And(ContainSubstring("403 Forbidden"), ContainSubstring(metricsRule)))
	var rows []row
	Eventually(func(g Gomega) {
		rows = inspect(ctx, g, line+" --service-account backups/reader")
		g.Expect(rows[0].Controller).To(Equal("deployment"))
		g.Expect(rows[0].BusyWorkers).To(HaveValue(BeNumerically("~", 5, 0.5)))
		g.Expect(rows[0].LimitedBy).To(HavePrefix("API client's QPS"))
	}).Should(Succeed())
	Expect(rows[0].Fix).To(MatchRegexp(`to (1\d|20);`), "two to four times the QPS of one client")
	Expect(rows[0].Workers).To(BeNil())
	Expect(rows[0].ErrorsPerSecond).To(BeNil())

	By("its row in the table of well-known operators")
	help, err := exec.Command(program, "--help").Output()
	Expect(err).NotTo(HaveOccurred())
	var process workers.Process
	for _, r := range rows {
		process.Controllers = append(process.Controllers, r.Controller)
	}
	slices.Sort(process.Controllers)
	found := 0
	for _, name := range process.Controllers {
		if setting := process.Find(name, 0); setting != nil {
			found++
			Expect(string(help)).To(ContainSubstring(fmt.Sprintf("%s int32", setting.Flag)))
		}
	}
	Expect(found).To(Equal(len(managerControllers)), "of %v", process.Controllers)
})
