package bench

import (
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/pkg/sluice"
)

// ways are the three ways to build a controller For a kind. The cluster has no object of that kind.
var ways = []struct {
	name       string
	newManager newManagerFunc
	build      func(workers int) builder
}{
	{"stock", ctrl.NewManager, stockFor},
	{"builder", ctrl.NewManager, func(workers int) builder {
		return func(h *host, name string, keys source.Source, r reconcile.Reconciler) error {
			return sluice.NewControllerManagedBy(h.mgr).Named(name).For(&corev1.Secret{}).
				WithOptions(controller.Options{MaxConcurrentReconciles: workers}).WatchesRawSource(keys).Complete(r)
		}
	}},
	{"manager", func(config *rest.Config, options ctrl.Options) (ctrl.Manager, error) {
		return sluice.NewManager(config, options)
	}, stockFor},
}

func stockFor(workers int) builder {
	return func(h *host, name string, keys source.Source, r reconcile.Reconciler) error {
		return ctrl.NewControllerManagedBy(h.mgr).Named(name).For(&corev1.Secret{}).
			WithOptions(controller.Options{MaxConcurrentReconciles: workers}).WatchesRawSource(keys).Complete(r)
	}
}

// BenchmarkNewManagerNoOp puts 100,000 no-op reconciles through one controller of 16 workers, with no policy.
func BenchmarkNewManagerNoOp(b *testing.B) {
	keys := keysIn(10, 100_000)
	for _, way := range ways {
		b.Run(way.name, func(b *testing.B) {
			counter := newCountdown()
			queues := newHostFrom(b, way.newManager).add(1, way.build(16), counter.Reconcile)
			counter.run(queues, keys[:10000])
			for b.Loop() {
				counter.run(queues, keys)
			}
			report(b, float64(b.Elapsed().Nanoseconds())/float64(b.N*len(keys)), "ns/key")
		})
	}
}

// BenchmarkNewManagerIdle measures controllers of one worker each, with no policy.
func BenchmarkNewManagerIdle(b *testing.B) {
	for _, count := range []int{500, 5000} {
		for _, way := range ways {
			b.Run(fmt.Sprint(count, "/", way.name), func(b *testing.B) {
				h, counter := newHostFrom(b, way.newManager), newCountdown()
				memory, goroutines := memoryInUse(), runtime.NumGoroutine()
				// One key each shows that all have started.
				counter.run(h.add(count, way.build(1), counter.Reconcile), keysIn(1, count))
				report(b, (memoryInUse()-memory)/(1<<20), "MiB")
				report(b, float64(runtime.NumGoroutine()-goroutines), "goroutines")
			})
		}
	}
}
