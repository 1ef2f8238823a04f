// Package bench measures Sluice beside stock controller-runtime, in real managers on a real API
// server with metrics on. make bench runs it; docs/performance.md has the figures.
package bench

import (
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/pkg/sluice"
	"github.com/sluice/sluice/pkg/sluicetest"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// plane is started by the first benchmark, so that go test without -bench costs nothing.
var plane *controlplane.Plane

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	code := m.Run()
	if plane != nil {
		if err := plane.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// host is a manager. Its controllers get their keys straight from the benchmark.
type host struct {
	*WithT

	b      *testing.B
	mgr    ctrl.Manager
	direct client.Client
}

// controllerCount keeps names apart, since series outlive their controllers.
var controllerCount atomic.Int32

type newManagerFunc = func(*rest.Config, ctrl.Options) (ctrl.Manager, error)

func newHost(b *testing.B) *host { return newHostFrom(b, ctrl.NewManager) }

func newHostFrom(b *testing.B, newManager newManagerFunc) *host {
	h := &host{WithT: NewWithT(b), b: b}
	var err error
	if plane == nil {
		h.Expect(v1alpha1.AddToScheme(scheme.Scheme)).To(Succeed())
		plane, err = controlplane.Start(&envtest.Environment{CRDs: sluicetest.CRDs()})
		h.Expect(err).NotTo(HaveOccurred())
	}
	h.direct, err = client.New(plane.Config, client.Options{})
	h.Expect(err).NotTo(HaveOccurred())
	h.mgr, err = newManager(sluice.LimitAPICalls(plane.Config), ctrl.Options{
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		Controller:              config.Controller{SkipNameValidation: ptr.To(true)},
		GracefulShutdownTimeout: ptr.To(5 * time.Second),
	})
	h.Expect(err).NotTo(HaveOccurred())

	stopped := make(chan error)
	go func() { stopped <- h.mgr.Start(b.Context()) }()
	b.Cleanup(func() {
		// The error is not checked: the stock queue of controller-runtime v0.23 can deadlock as it stops.
		<-stopped
		h.Expect(h.direct.DeleteAllOf(context.Background(), &v1alpha1.ConcurrencyPolicy{})).To(Succeed())
	})
	<-h.mgr.Elected()
	return h
}

// builder adds one controller, whose only keys come through its source.
type builder func(h *host, name string, keys source.Source, r reconcile.Reconciler) error

func stock(options controller.Options) builder {
	return func(h *host, name string, keys source.Source, r reconcile.Reconciler) error {
		return ctrl.NewControllerManagedBy(h.mgr).Named(name).WithOptions(options).WatchesRawSource(keys).Complete(r)
	}
}

func governed(h *host, name string, keys source.Source, r reconcile.Reconciler) error {
	return sluice.NewControllerManagedBy(h.mgr).Named(name).Governs(&corev1.Secret{}).WatchesRawSource(keys).Complete(r)
}

// governedWithCache can look objects up, as SpecChange needs.
func governedWithCache(h *host, name string, keys source.Source, r reconcile.Reconciler) error {
	return sluice.NewControllerManagedBy(h.mgr).Named(name).Governs(&corev1.Secret{}).
		Watches(&corev1.Secret{}, handler.Funcs{}).WatchesRawSource(keys).Complete(r)
}

// add starts controllers and returns their queues.
func (h *host) add(count int, build builder, r reconcile.Func) []queue {
	queues := make([]queue, count)
	var started sync.WaitGroup
	for i := range queues {
		started.Add(1)
		h.Expect(build(h, fmt.Sprint("c", controllerCount.Add(1)), source.Func(func(_ context.Context, q queue) error {
			queues[i] = q
			started.Done()
			return nil
		}), r)).To(Succeed())
	}
	started.Wait()
	return queues
}

func (h *host) specOf(settings string) (spec v1alpha1.ConcurrencyPolicySpec) {
	h.Expect(yaml.UnmarshalStrict([]byte("{target: {kind: Secret}, "+settings+"}"), &spec)).To(Succeed())
	return spec
}

// apply returns once the settings are in force. With none it does nothing.
func (h *host) apply(settings string) {
	if settings != "" {
		h.Expect(sluicetest.Apply(h.b.Context(), h.mgr, "bench", h.specOf(settings))).To(Succeed())
	}
}

func keysIn(namespaces, count int) []reconcile.Request {
	keys := make([]reconcile.Request, count)
	for i := range keys {
		keys[i].NamespacedName = types.NamespacedName{Namespace: "ns" + strconv.Itoa(i%namespaces), Name: "object" + strconv.Itoa(i)}
	}
	return keys
}

// countdown is a reconciler that does nothing but count.
type countdown struct {
	left atomic.Int64
	zero chan struct{}
}

func newCountdown() *countdown { return &countdown{zero: make(chan struct{}, 1)} }

func (c *countdown) Reconcile(context.Context, reconcile.Request) (reconcile.Result, error) {
	if c.left.Add(-1) == 0 {
		c.zero <- struct{}{}
	}
	return reconcile.Result{}, nil
}

// run deals the keys out to the queues, and waits until each has been reconciled.
func (c *countdown) run(queues []queue, keys []reconcile.Request) {
	c.left.Store(int64(len(keys)))
	for i, key := range keys {
		queues[i%len(queues)].Add(key)
	}
	<-c.zero
}

// memoryInUse is the live heap and the stacks, once what is under way has settled.
func memoryInUse() float64 {
	// Thousands of controllers from an earlier benchmark can take many seconds to stop.
	for before := math.MaxInt; runtime.NumGoroutine() < before; {
		before = runtime.NumGoroutine()
		time.Sleep(time.Second)
	}
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// report replaces ns/op, which would count the set-up, with a figure of the benchmark's own.
func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit)
}
