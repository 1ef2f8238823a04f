package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

const (
	manySelections = 1000
	busyNamespaces = 10
)

// limitNamespaces stores wildcard policies that each limit one namespace to one reconcile.
func (h *host) limitNamespaces(count int) {
	var writes errgroup.Group
	writes.SetLimit(16)
	for i := range count {
		limit := &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("limit-namespace-", i)}}
		limit.Spec.Target = v1alpha1.Target{Group: "*", Kind: "*", Objects: &v1alpha1.ObjectSelector{Namespaces: []string{fmt.Sprint("ns", i)}}}
		limit.Spec.MaxConcurrentReconciles = ptr.To[int32](1)
		writes.Go(func() error { return h.direct.Create(h.b.Context(), limit) })
	}
	h.Expect(writes.Wait()).To(Succeed())
}

// withWorkerForEach is governed, for a controller that has a worker for each busy namespace.
func withWorkerForEach(h *host, name string, keys source.Source, r reconcile.Reconciler) error {
	return sluice.NewControllerManagedBy(h.mgr, sluice.WithDefaults(v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](busyNamespaces)})).
		Named(name).Governs(&corev1.Secret{}).WatchesRawSource(keys).Complete(r)
}

// startBusy starts controllers, and returns once each has a reconcile that hangs, and two keys more,
// in every busy namespace.
func (h *host) startBusy(controllers int) {
	keys := keysIn(busyNamespaces, 3*busyNamespaces)
	counter := newCountdown()
	counter.left.Store(int64(controllers * busyNamespaces))
	queues := h.add(controllers, withWorkerForEach, func(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
		_, _ = counter.Reconcile(ctx, key)
		return hangs(ctx, key)
	})
	for _, q := range queues {
		for _, key := range keys {
			q.Add(key)
		}
	}
	<-counter.zero
}

// BenchmarkSelectionsReport measures the report of 200 controllers, each of which has a backlog in ten namespaces.
func BenchmarkSelectionsReport(b *testing.B) {
	for _, policies := range []int{0, manySelections} {
		b.Run(fmt.Sprint(policies, "-policies"), func(b *testing.B) {
			h := newHost(b)
			h.limitNamespaces(policies)
			h.startBusy(200)
			memoryInUse()
			encoded, err := json.Marshal(sluice.Snapshot(h.mgr))
			h.Expect(err).NotTo(HaveOccurred())
			report(b, float64(len(encoded))/1000, "kB")
		})
	}
}

// BenchmarkSelectionsPause times a new wildcard pause of one namespace, from its write until a key of
// that namespace is held in a controller that started after 200 busy ones. It gives the median.
func BenchmarkSelectionsPause(b *testing.B) {
	for _, policies := range []int{0, manySelections} {
		b.Run(fmt.Sprint(policies, "-policies"), func(b *testing.B) {
			h := newHost(b)
			h.limitNamespaces(policies)
			probed := make(chan struct{}, 1)
			h.startBusy(200)
			// Its workers are free, whatever limits the busy namespaces.
			last := h.add(1, withWorkerForEach, func(context.Context, reconcile.Request) (reconcile.Result, error) {
				probed <- struct{}{}
				return reconcile.Result{}, nil
			})[0]
			var times []time.Duration
			for range 9 {
				times = append(times, h.timePause(last, probed))
			}
			slices.Sort(times)
			report(b, milliseconds(times[len(times)/2]), "ms")
		})
	}
}

// timePause reconciles one key over and over, and returns how long after a pause was written it last ran.
func (h *host) timePause(q queue, probed chan struct{}) time.Duration {
	key := reconcile.Request{}
	key.Namespace = "frozen"
	pause := &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: "freeze"}}
	pause.Spec.Target = v1alpha1.Target{Group: "*", Kind: "*", Objects: &v1alpha1.ObjectSelector{Namespaces: []string{key.Namespace}}}
	pause.Spec.Paused = ptr.To(true)
	// Let the report of the last change be written.
	time.Sleep(500 * time.Millisecond)

	began := time.Now()
	go func() { h.Expect(h.direct.Create(h.b.Context(), pause.DeepCopy())).To(Succeed()) }()
	for lastRan := began; ; time.Sleep(200 * time.Microsecond) {
		q.Add(key)
		select {
		case <-probed:
			lastRan = time.Now()
		case <-time.After(500 * time.Millisecond):
			h.Expect(h.direct.Delete(h.b.Context(), pause)).To(Succeed())
			<-probed
			return lastRan.Sub(began)
		}
	}
}

// BenchmarkSelectionsStart measures how long controllers take to start and work under 1,000
// policies, and what they then add to the memory.
func BenchmarkSelectionsStart(b *testing.B) {
	for _, controllers := range []int{200, 1000} {
		b.Run(fmt.Sprint(controllers, "-controllers"), func(b *testing.B) {
			h := newHost(b)
			h.limitNamespaces(manySelections)
			before := memoryInUse()
			began := time.Now()
			h.startBusy(controllers)
			report(b, milliseconds(time.Since(began)), "ms")
			b.ReportMetric((memoryInUse()-before)/(1<<20), "MiB")
		})
	}
}
