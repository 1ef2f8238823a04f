package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
)

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (h *host) patch(object client.Object, mergePatch string) {
	h.Expect(h.direct.Patch(h.b.Context(), object, client.RawPatch(types.MergePatchType, []byte(mergePatch)))).To(Succeed())
}

// BenchmarkPolicyLatency times a write that raises the limit, until the key that this lets in is
// reconciled. Its peer is a write to a ConfigMap, until a stock controller reconciles that. They alternate.
func BenchmarkPolicyLatency(b *testing.B) {
	const samples = 500
	h, started := newHost(b), make(chan time.Time, 1)
	q := h.add(1, governed, func(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
		started <- time.Now()
		return hangs(ctx, key)
	})[0]
	h.apply("maxConcurrentReconciles: 1")
	for _, key := range keysIn(1, samples+1) {
		q.Add(key)
	}
	<-started

	plain := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "plain-"}}
	h.Expect(h.direct.Create(b.Context(), plain)).To(Succeed())
	name := plain.Name
	h.Expect(ctrl.NewControllerManagedBy(h.mgr).For(&corev1.ConfigMap{}).Complete(
		reconcile.Func(func(_ context.Context, key reconcile.Request) (reconcile.Result, error) {
			if key.Name == name {
				started <- time.Now()
			}
			return reconcile.Result{}, nil
		}))).To(Succeed())
	<-started

	timed := func(object client.Object, patch string) time.Duration {
		began := time.Now()
		h.patch(object, patch)
		return (<-started).Sub(began)
	}
	latencies := map[string][]time.Duration{}
	policy := &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: "bench"}}
	for i := range samples {
		latencies["plain"] = append(latencies["plain"], timed(plain, fmt.Sprintf(`{"data": {"n": "%d"}}`, i)))
		latencies["policy"] = append(latencies["policy"], timed(policy, fmt.Sprintf(`{"spec": {"maxConcurrentReconciles": %d}}`, i+2)))
	}
	for kind, times := range latencies {
		slices.Sort(times)
		report(b, milliseconds(times[samples/2]), kind+"-p50-ms")
		report(b, milliseconds(times[samples*99/100]), kind+"-p99-ms")
	}
}

// BenchmarkChangeWithBacklog has 100,000 keys wait out a backoff, and times the slowest add while
// changes re-time and regroup them all. Its peer is the slowest add in as long a time with no change.
func BenchmarkChangeWithBacklog(b *testing.B) {
	h, counter := newHost(b), newCountdown()
	queues := h.add(1, governed, func(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
		if key.Name == "probe" {
			return reconcile.Result{}, nil
		}
		_, _ = counter.Reconcile(ctx, key)
		return reconcile.Result{}, errors.New("failed")
	})
	settings := func(hours int) string {
		return fmt.Sprintf("%s, backoff: {baseDelay: %dh, maxDelay: 24h, jitterPercent: %d}", sixteenWorkers, hours, 10*hours)
	}
	h.apply(settings(1))
	counter.run(queues, keysIn(1000, 100_000))

	slowestAddDuring := func(work func()) (slowest time.Duration) {
		var prober sync.WaitGroup
		ctx, stop := context.WithCancel(b.Context())
		prober.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(100 * time.Microsecond) {
				began := time.Now()
				queues[0].Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: "probe"}})
				slowest = max(slowest, time.Since(began))
			}
		})
		work()
		stop()
		prober.Wait()
		return slowest
	}
	began := time.Now()
	report(b, milliseconds(slowestAddDuring(func() {
		for round := range 3 {
			h.apply(settings(2 + round))
			h.apply(settings(1) + ", minInterval: 1s, tenancy: {by: Namespace}, budget: {scope: Tenant, maxInFlightAsync: 1}")
		}
	})), "changing-ms")
	took := time.Since(began)
	report(b, milliseconds(slowestAddDuring(func() { time.Sleep(took) })), "at-rest-ms")
}

// BenchmarkLiveRaise drains 1,000 keys that take 20 ms to 2 s each, log-uniformly. A stock controller
// started with 8 workers runs beside a governed one whose limit goes from 1 to 8 once the keys are queued.
func BenchmarkLiveRaise(b *testing.B) {
	h, keys, random := newHost(b), keysIn(1, 1000), rand.New(rand.NewPCG(1, 1))
	takes := map[reconcile.Request]time.Duration{}
	for _, key := range keys {
		takes[key] = time.Duration(20 * math.Pow(100, random.Float64()) * float64(time.Millisecond))
	}
	drain := func(build builder) func() time.Duration {
		counter := newCountdown()
		queues := h.add(1, build, func(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
			time.Sleep(takes[key])
			return counter.Reconcile(ctx, key)
		})
		return func() time.Duration {
			began := time.Now()
			counter.run(queues, keys)
			return time.Since(began)
		}
	}
	drainStock, drainGoverned := drain(stock(controller.Options{MaxConcurrentReconciles: 8})), drain(governed)
	h.apply("maxConcurrentReconciles: 1")

	var stockTook, governedTook time.Duration
	var both sync.WaitGroup
	both.Go(func() { stockTook = drainStock() })
	both.Go(func() { governedTook = drainGoverned() })
	time.Sleep(100 * time.Millisecond)
	h.apply("maxConcurrentReconciles: 8")
	both.Wait()
	report(b, stockTook.Seconds(), "stock-s")
	report(b, governedTook.Seconds(), "sluice-s")
}
