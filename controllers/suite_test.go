package controllers

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var (
	plane *controlplane.Plane
	admin client.Client
	// known is the running operator's inventory, and wire its line to the API server.
	known *inventory.Inventory
	wire  = &tap{}
)

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Controllers")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	Expect(v1alpha1.AddToScheme(scheme.Scheme)).To(Succeed())
	var err error
	plane, err = controlplane.Start(&envtest.Environment{CRDDirectoryPaths: []string{controlplane.CRDs()}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	admin, err = client.New(plane.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())

	config := rest.CopyConfig(plane.Config)
	config.Wrap(wire.wrap)
	mgr, err := manager.New(config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	Expect(err).NotTo(HaveOccurred())
	known, err = inventory.Setup(mgr)
	Expect(err).NotTo(HaveOccurred())
	Expect(Setup(mgr, known, time.Hour)).To(Succeed())

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	DeferCleanup(func() error {
		cancel()
		return <-stopped
	})
})

var _ = AfterEach(func(ctx context.Context) {
	_, err := plane.Kubectl(ctx, "", "delete", "cpolicy,creport", "--all", "--wait=false")
	Expect(err).NotTo(HaveOccurred())
	Eventually(known.Reports).Should(BeEmpty())
})

// tap counts the operator's writes, and can fail its status writes or cut its watch on reports.
type tap struct {
	writes        atomic.Int32
	refusedWrites atomic.Int32
	refuseWrites  atomic.Bool

	mu           sync.Mutex
	reportsCut   bool
	closeWatches []context.CancelFunc
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (t *tap) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		switch {
		case request.Method != http.MethodGet && t.refuseWrites.Load():
			t.refusedWrites.Add(1)
			return nil, errors.New("writes are refused")
		case request.Method != http.MethodGet:
			t.writes.Add(1)
		case strings.HasSuffix(request.URL.Path, "/concurrencyreports"):
			ctx, cancel := context.WithCancel(request.Context())
			request = request.WithContext(ctx)
			t.mu.Lock()
			t.closeWatches = append(t.closeWatches, cancel)
			t.mu.Unlock()
			t.closeIfCut()
		}
		return next.RoundTrip(request)
	})
}

func (t *tap) cutReports(cut bool) {
	t.mu.Lock()
	t.reportsCut = cut
	t.mu.Unlock()
	t.closeIfCut()
}

func (t *tap) closeIfCut() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, cancel := range t.closeWatches {
		if t.reportsCut {
			cancel()
		}
	}
}

// writeReport creates or replaces a report, and waits until the operator has it.
func writeReport(ctx context.Context, name string, spec v1alpha1.ConcurrencyReportSpec) *v1alpha1.ConcurrencyReport {
	GinkgoHelper()
	report := &v1alpha1.ConcurrencyReport{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	Expect(client.IgnoreNotFound(admin.Get(ctx, client.ObjectKeyFromObject(report), report))).To(Succeed())
	report.Spec = spec
	if report.ResourceVersion == "" {
		Expect(admin.Create(ctx, report)).To(Succeed())
	} else {
		Expect(admin.Update(ctx, report)).To(Succeed())
	}
	awaitReport(report)
	return report
}

func awaitReport(report *v1alpha1.ConcurrencyReport) {
	GinkgoHelper()
	Eventually(known.Reports).Should(ContainElement(HaveField("ResourceVersion", report.ResourceVersion)))
}
