// Package stock runs the same operator on controller-runtime's manager and on Sluice's, with no
// policy, and compares all that the operator and its owner can observe.
//
// Each spec also says what it expects of the stock run, so that two empty runs cannot pass.
package stock

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/journal"
	"github.com/sluice/sluice/internal/testrig/suite"
	"github.com/sluice/sluice/pkg/sluice"
	"github.com/sluice/sluice/pkg/sluicetest"
)

var (
	plane *controlplane.Plane
	admin client.Client
)

func TestStock(t *testing.T) {
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	SetDefaultConsistentlyDuration(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	suite.Run(t, "Stock")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	klog.SetLogger(logr.Discard())
	var err error
	plane, err = controlplane.Start(&envtest.Environment{CRDs: sluicetest.CRDs()})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	admin, err = client.New(plane.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
})

// sameOnBoth runs a scenario on each kind of manager, expects the same result, and returns it.
func sameOnBoth[Result any](ctx context.Context, scenario func(*operator) Result) Result {
	GinkgoHelper()
	stock := scenario(newOperator(ctx, false))
	Expect(scenario(newOperator(ctx, true))).To(BeComparableTo(stock))
	return stock
}

// operator is one run of a scenario. Change its config and options, and then call build.
type operator struct {
	manager.Manager

	// name is that of its namespace and of its controller.
	name     string
	governed bool
	config   *rest.Config
	options  manager.Options
	logs     journal.Journal

	cancel context.CancelFunc
	exited chan error
}

var operatorCount atomic.Int32

func newOperator(ctx context.Context, governed bool) *operator {
	GinkgoHelper()
	o := &operator{name: fmt.Sprint("operator-", operatorCount.Add(1)), governed: governed, config: rest.CopyConfig(plane.Config)}
	Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.name}})).To(Succeed())
	o.options = manager.Options{
		Logger:     funcr.New(func(name, line string) { o.logs.Add(name + " " + line) }, funcr.Options{Verbosity: 5}),
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{o.name: {}}},
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	}
	return o
}

func (o *operator) build() {
	GinkgoHelper()
	var err error
	if o.governed {
		o.Manager, err = sluice.NewManager(o.config, o.options)
	} else {
		o.Manager, err = manager.New(o.config, o.options)
	}
	Expect(err).NotTo(HaveOccurred())
}

func (o *operator) start() {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(context.Background())
	o.cancel = cancel
	o.exited = make(chan error, 1)
	go func() { o.exited <- o.Start(ctx) }()
	DeferCleanup(cancel)
	if o.governed {
		Eventually(sluice.Snapshot).WithArguments(o).Should(HaveField("Controllers", Not(BeEmpty())), "Sluice governs the controllers")
	}
}

// stop must come when no key waits. The stock priority queue can deadlock if it shuts down while it hands one out.
func (o *operator) stop() {
	GinkgoHelper()
	o.cancel()
	var err error
	Eventually(o.exited).Should(Receive(&err))
	Expect(err).NotTo(HaveOccurred(), "governed: %t", o.governed)
}

func (o *operator) electLeader() {
	o.options.LeaderElection = true
	o.options.LeaderElectionID = "lease"
	o.options.LeaderElectionNamespace = o.name
	o.options.LeaderElectionReleaseOnCancel = true
	// Long enough for a loaded machine to renew in time.
	o.options.LeaseDuration = ptr.To(2 * time.Minute)
	o.options.RenewDeadline = ptr.To(time.Minute)
	o.options.RetryPeriod = ptr.To(200 * time.Millisecond)
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// feed is a source whose keys the spec gives.
type feed struct{ queue atomic.Pointer[queue] }

func (f *feed) Start(_ context.Context, q queue) error {
	f.queue.Store(&q)
	return nil
}

func (f *feed) String() string { return "feed" }

func (f *feed) started() bool { return f.queue.Load() != nil }

// await returns the controller's queue.
func (f *feed) await() queue {
	GinkgoHelper()
	Eventually(f.started).Should(BeTrue(), "the controller starts")
	return *f.queue.Load()
}

func (f *feed) add(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		f.await().Add(keyNamed(name))
	}
}

func keyNamed(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}
