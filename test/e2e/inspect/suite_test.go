// Package inspect_test runs kubectl sluice inspect on real operators whose true state is known: through
// a real API server, with a real Prometheus, and on a real kube-controller-manager. The kubelet is simulated.
package inspect_test

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/kubelet"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// The plugin itself is always built on the versions in go.mod, as go install builds it.
var newest = flag.String("newest", "", "Build the stock operator with this go.mod, from hack/newest.sh.")

// access is all that the manual says a user needs, and the service account that may read metrics.
const access = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: inspector}
rules:
- {apiGroups: [apps], resources: [deployments], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [pods/portforward, serviceaccounts/token], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: metrics-reader}
rules: [{nonResourceURLs: ["/metrics"], verbs: ["get"]}]
`

var (
	cluster *stack.Stack
	node    *kubelet.Kubelet
	// troubled runs a controller in each state but throttled, from the start of the suite.
	troubled *stack.Process
)

func TestInspect(t *testing.T) {
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	suite.Run(t, "kubectl sluice inspect")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	cluster, err = stack.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	node, err = kubelet.Start(ctx, cluster.Client)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(node.Close)

	Expect(cluster.InstallStock(ctx)).To(Succeed())
	Expect(cluster.Apply(ctx, access)).To(ContainSubstring("created"))
	kubectl(ctx, "create clusterrolebinding inspector --clusterrole inspector --user ada")
	kubectl(ctx, "create serviceaccount reader -n backups")
	kubectl(ctx, "create clusterrolebinding reader --clusterrole metrics-reader --serviceaccount backups:reader")

	buildStockOperator(ctx)
	troubled = startStock(ctx, "--controllers=slow=slow,failing=failing,hung=hung,idle=idle")
})

func buildStockOperator(ctx context.Context) {
	if *newest != "" {
		usual := os.Getenv("GOFLAGS")
		Expect(os.Setenv("GOFLAGS", usual+" -tags=newest -mod=mod -modfile="+*newest)).To(Succeed())
		defer func() { Expect(os.Setenv("GOFLAGS", usual)).To(Succeed()) }()
	}
	program, err := cluster.Build(ctx, stack.StockPackage)
	Expect(err).NotTo(HaveOccurred())

	built, err := buildinfo.ReadFile(program)
	Expect(err).NotTo(HaveOccurred())
	modules, err := os.ReadFile(cmp.Or(*newest, controlplane.Path("go.mod")))
	Expect(err).NotTo(HaveOccurred())
	var runtime *debug.Module
	Expect(built.Deps).To(ContainElement(HaveField("Path", "sigs.k8s.io/controller-runtime"), &runtime))
	Expect(string(modules)).To(ContainSubstring(runtime.Path + " " + runtime.Version))
	GinkgoWriter.Println("The stock operator has controller-runtime", runtime.Version)
}

func kubectl(ctx context.Context, line string) string {
	GinkgoHelper()
	output, err := cluster.Kubectl(ctx, "", strings.Fields(line)...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// startStock returns once the process is ready. Its controllers start a moment later.
func startStock(ctx context.Context, args ...string) *stack.Process {
	GinkgoHelper()
	process, err := cluster.StartStock(ctx, args...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(process.Kill)
	return process
}

func awaitWork(process *stack.Process) {
	GinkgoHelper()
	Eventually(process.Log).Should(ContainSubstring("\nended "))
}

func urlOf(process *stack.Process) string {
	return "http://" + process.MetricsAddress + "/metrics"
}

// deploy makes the processes the pods of a Deployment, each with its metrics on the port.
func deploy(ctx context.Context, name string, container corev1.Container, port int, processes ...*stack.Process) {
	GinkgoHelper()
	var replicas []kubelet.Ports
	for _, process := range processes {
		replicas = append(replicas, kubelet.Ports{port: process.MetricsAddress})
	}
	container.Name = "manager"
	container.Image = "example.com/operator"
	Expect(node.Deploy(ctx, client.ObjectKey{Namespace: stack.StockNamespace, Name: name}, container, replicas...)).To(Succeed())
}

// run is one run of the plugin.
type run struct {
	out, errOut *gbytes.Buffer
	exit        chan int
}

func startPlugin(ctx context.Context, program string, args ...string) *run {
	r := &run{gbytes.NewBuffer(), gbytes.NewBuffer(), make(chan int, 1)}
	argv := append([]string{program, "--kubeconfig", cluster.Kubeconfig, "--cache-dir", GinkgoT().TempDir()}, args...)
	go func() {
		r.exit <- cli.Run(ctx, argv, genericiooptions.IOStreams{Out: r.out, ErrOut: r.errOut}, clock.RealClock{})
	}()
	return r
}

// start runs inspect as a user who has only the access above.
func start(ctx context.Context, line string) *run {
	return startPlugin(ctx, "kubectl-sluice", strings.Fields("inspect --as ada "+line)...)
}

// ends returns all that the run printed.
func (r *run) ends(g Gomega, code int) string {
	GinkgoHelper()
	got := <-r.exit
	printed := string(r.out.Contents()) + string(r.errOut.Contents())
	GinkgoWriter.Println(printed)
	g.Expect(got).To(Equal(code), printed)
	return printed
}

func fails(ctx context.Context, line string) string {
	GinkgoHelper()
	return start(ctx, line).ends(Default, 1)
}

// row is a controller, as -o json gives it.
type row struct {
	Operator, Process, Controller                                     string
	Workers, BusyWorkers, DonePerSecond, ErrorsPerSecond, MeanSeconds *float64
	Waiting                                                           float64
	SpanSeconds                                                       float64
	LimitedBy, Diagnosis, Fix, Command, Undo                          string
	WorkersNeeded                                                     int
	Setting                                                           struct{ Flag string }
}

func inspect(ctx context.Context, g Gomega, line string) []row {
	GinkgoHelper()
	r := start(ctx, line+" -o json")
	r.ends(g, 0)
	var result struct{ Controllers []row }
	g.Expect(json.Unmarshal(r.out.Contents(), &result)).To(Succeed())
	return result.Controllers
}

func named(g Gomega, rows []row, controller string) row {
	GinkgoHelper()
	var found row
	g.Expect(rows).To(ContainElement(HaveField("Controller", controller), &found))
	return found
}

// expectTrueRates compares a row with what the operator itself logged in the span that ended at a time.
func expectTrueRates(g Gomega, r row, process *stack.Process, end time.Time) {
	GinkgoHelper()
	var done, failed, seconds float64
	for line := range strings.Lines(process.Log()) {
		var (
			name     string
			at, took int64
			isError  bool
		)
		if _, err := fmt.Sscanf(line, "ended %s %d %d %t", &name, &at, &took, &isError); err != nil || name != r.Controller {
			continue
		}
		if age := end.Sub(time.UnixMicro(at)).Seconds(); age < 0 || age > r.SpanSeconds {
			continue
		}
		seconds += float64(took) / 1e6
		if isError {
			failed++
		} else {
			done++
		}
	}
	g.Expect(done + failed).To(BeNumerically(">=", 10))
	near := func(truth float64) OmegaMatcher { return HaveValue(BeNumerically("~", truth, truth/10)) }
	g.Expect(r.DonePerSecond).To(near(done / r.SpanSeconds))
	g.Expect(r.ErrorsPerSecond).To(near(failed / r.SpanSeconds))
	g.Expect(r.MeanSeconds).To(near(seconds / (done + failed)))
}
