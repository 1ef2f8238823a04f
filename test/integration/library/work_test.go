package library

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/testrig/journal"
	"github.com/sluice/sluice/pkg/sluice"
)

// feed is a source whose keys the spec gives.
type feed[K comparable] struct {
	queue atomic.Pointer[workqueue.TypedRateLimitingInterface[K]]
}

func (f *feed[K]) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[K]) error {
	f.queue.Store(&queue)
	return nil
}

func (f *feed[K]) add(keys ...K) {
	GinkgoHelper()
	Eventually(func() bool { return f.queue.Load() != nil }).Should(BeTrue(), "the controller starts")
	for _, key := range keys {
		(*f.queue.Load()).Add(key)
	}
}

// requests returns the keys of namespace-0, namespace-1 and so on.
func requests(namespace string, count int) []reconcile.Request {
	keys := make([]reconcile.Request, count)
	for i := range keys {
		keys[i].NamespacedName = types.NamespacedName{Namespace: namespace, Name: fmt.Sprintf("%s-%d", namespace, i)}
	}
	return keys
}

// gate holds each piece of work until the spec lets it go.
type gate struct {
	// starts has the name of each piece of work that has entered.
	starts journal.Journal

	mu            sync.Mutex
	waiting       []chan struct{}
	running, peak int
	opened        bool
}

func (g *gate) pass(ctx context.Context, name string) {
	released := make(chan struct{})
	g.mu.Lock()
	g.starts.Add(name)
	g.running++
	g.peak = max(g.peak, g.running)
	if g.opened {
		close(released)
	} else {
		g.waiting = append(g.waiting, released)
	}
	g.mu.Unlock()

	select {
	case <-released:
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	g.waiting = slices.DeleteFunc(g.waiting, func(other chan struct{}) bool { return other == released })
}

// Reconcile passes the gate once.
func (g *gate) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	g.pass(ctx, request.Name)
	return reconcile.Result{}, nil
}

// endless is a reconciler whose keys come back to the gate for ever.
func (g *gate) endless() reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		g.pass(ctx, request.Name)
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	}
}

// endlessCalls is a reconciler whose async calls come back to the gate for ever.
func (g *gate) endlessCalls() reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		call := sluice.Async(ctx, bucketNamed(request.Namespace, request.Name), "put", func(ctx context.Context) (bool, error) {
			g.pass(ctx, request.Name)
			return true, nil
		})
		if call.State != sluice.Succeeded {
			return reconcile.Result{}, nil
		}
		call.Forget()
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	}
}

func (g *gate) held() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.waiting)
}

func (g *gate) highest() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.peak
}

// release lets the work that is held go, and holds what follows.
func (g *gate) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, released := range g.waiting {
		close(released)
	}
	g.waiting = nil
}

// open holds nothing any more.
func (g *gate) open() {
	g.mu.Lock()
	g.opened = true
	g.mu.Unlock()
	g.release()
}

// expectLimit turns endless work over, and checks that it reaches the limit and never passes it.
func (g *gate) expectLimit(limit int) {
	GinkgoHelper()
	g.mu.Lock()
	g.peak = 0
	g.mu.Unlock()
	for range 2 {
		g.release()
		Eventually(g.held).Should(BeNumerically(">=", limit))
	}
	Consistently(g.highest).Should(Equal(limit))
}

var idle = reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })

// scrape returns the series that have this controller or operator label, each as
// name{other=labels}. A histogram gives its count.
func scrape(name string) map[string]float64 {
	GinkgoHelper()
	families, err := ctrlmetrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var others []string
			var owner string
			for _, label := range metric.GetLabel() {
				switch label.GetName() {
				case "controller":
					owner = label.GetValue()
				case "operator":
					owner = cmp.Or(owner, label.GetValue())
				case "name":
				default:
					others = append(others, label.GetName()+"="+label.GetValue())
				}
			}
			if owner == name {
				series[family.GetName()+"{"+strings.Join(others, ",")+"}"] +=
					metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount())
			}
		}
	}
	return series
}
