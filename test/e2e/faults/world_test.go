package faults

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

// Each host has a namespace of Buckets, and calls the cloud under the same name.
const (
	// steady is the example, reaches the API server through the proxy and is never restarted.
	steady = "steady"
	// elected is two replicas of the example that share a lease.
	elected = "elected"
	// unruly panics and hangs, and is never restarted either.
	unruly = "unruly"
)

var hosts = []string{steady, elected, unruly}

// world is all that runs.
type world struct {
	*stack.Stack

	random *rand.Rand
	cloud  *simcloud.Cloud
	proxy  *proxy
	load   *load

	operator, steady, unruly *stack.Process
	replicas                 [2]*stack.Process

	// limits are the policy's, and bounds the highest that any host may have had since the peaks were reset.
	limits, bounds limits
}

func (w *world) start(ctx context.Context) {
	env := &envtest.Environment{}
	server := env.ControlPlane.GetAPIServer()
	// A folder of the test's keeps the certificates over a restart.
	server.CertDir = GinkgoT().TempDir()
	// Otherwise a stop waits a minute for open watches.
	server.Configure().Set("shutdown-send-retry-after", "true")
	server.Configure().Set("delete-collection-workers", "16")

	var err error
	w.Stack, err = stack.StartIn(ctx, env)
	Expect(err).NotTo(HaveOccurred())
	w.cloud = simcloud.Start()
	DeferCleanup(w.cloud.Close)
	w.cloud.SetLatency(simcloud.Sync, 10*time.Millisecond)
	w.cloud.SetLatency(simcloud.Async, 50*time.Millisecond)
	w.proxy, err = newProxy(w.Config, server.CertDir)
	DeferCleanup(func() {
		Expect(w.Stop()).To(Succeed())
		if w.proxy != nil {
			w.proxy.Close()
		}
	})
	Expect(err).NotTo(HaveOccurred())

	for _, host := range hosts {
		Expect(w.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: host}})).To(Succeed())
	}
	w.edit(ctx)
	w.startProcesses(ctx)
	w.load = startLoad(w.Client, rand.New(rand.NewPCG(*seed, 1)))
	DeferCleanup(w.load.stop)
	w.settle(ctx)
}

func (w *world) startProcesses(ctx context.Context) {
	must := func(process *stack.Process, err error) *stack.Process {
		GinkgoHelper()
		Expect(err).NotTo(HaveOccurred())
		return process
	}
	// The live heap is known only as of the last collection, which must be recent for the soak.
	const collectOften = "GOGC=25"
	w.operator = must(w.StartOperator(ctx))
	w.steady = must(w.StartExample(ctx, stack.Example{
		Name: steady, CloudURL: w.cloud.URL(steady), Server: w.proxy.URL, Args: []string{"--watch-namespace=" + steady},
		Env: []string{collectOften},
	}))
	for i := range w.replicas {
		w.replicas[i] = must(w.StartExample(ctx, stack.Example{
			Name: elected + "-" + strconv.Itoa(i), CloudURL: w.cloud.URL(elected), Args: []string{"--watch-namespace=" + elected, "--leader-elect"},
		}))
	}
	w.unruly = must(w.Run(ctx, stack.Program{
		Name: unruly, Package: "./test/e2e/faults/unruly", Namespace: stack.ExampleNamespace, ServiceAccount: "buckets-controller-manager",
		Args: []string{"--cloud-url=" + w.cloud.URL(unruly)}, Env: []string{"SLUICE_NAMESPACE=" + stack.ExampleNamespace, collectOften},
	}))
}

// revive does a kubelet's job for the processes that end with their lease. The others must not end.
func (w *world) revive(ctx context.Context) {
	GinkgoHelper()
	for _, process := range []*stack.Process{w.steady, w.unruly} {
		Expect(process.Running()).To(BeTrue(), "%s has exited", process.Name)
	}
	for _, process := range []*stack.Process{w.operator, w.replicas[0], w.replicas[1]} {
		if !process.Running() {
			Expect(process.Start(ctx)).To(Succeed())
		}
	}
}

// leader returns the replica that holds the lease.
func (w *world) leader(ctx context.Context) (leader *stack.Process) {
	GinkgoHelper()
	Eventually(ctx, func() bool {
		w.revive(ctx)
		for _, leader = range w.replicas {
			if page, _ := scrape(ctx, leader); page.value("leader_election_master_status") == 1 {
				return true
			}
		}
		return false
	}).Should(BeTrue(), "a replica leads")
	return leader
}

// describe prints what helps to understand a failure.
func (w *world) describe(ctx context.Context) {
	if w.Stack == nil {
		return
	}
	GinkgoWriter.Printf("--- seed %d, limits %+v, bounds %+v\n", *seed, w.limits, w.bounds)
	for _, process := range w.Processes() {
		output := process.Log()
		GinkgoWriter.Printf("--- end of the log of %s\n%s", process.Name, output[max(len(output)-3000, 0):])
		page, _ := scrape(ctx, process)
		for line := range strings.Lines(string(page)) {
			if strings.HasPrefix(line, "sluice_") && !strings.HasPrefix(line, "sluice_wait_seconds") {
				GinkgoWriter.Print(line)
			}
		}
	}
}

// metricsPage is a process's metrics at one scrape.
type metricsPage string

func scrape(ctx context.Context, process *stack.Process) (metricsPage, error) {
	page, err := process.Metrics(ctx)
	return metricsPage(page), err
}

// value returns that of the first series of a metric that has all the label values, or else 0.
func (p metricsPage) value(name string, labelValues ...string) float64 {
	for line := range strings.Lines(string(p)) {
		rest, found := strings.CutPrefix(line, name)
		found = found && strings.ContainsAny(rest[:1], "{ ")
		for _, label := range labelValues {
			found = found && strings.Contains(rest, strconv.Quote(label))
		}
		if found {
			value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndex(rest, " "):]), 64)
			return value
		}
	}
	return 0
}
