package bench

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func hangs(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	<-ctx.Done()
	return reconcile.Result{}, nil
}

// BenchmarkQueuedKey measures a key that waits, less its strings.
func BenchmarkQueuedKey(b *testing.B) {
	measure := func(build builder, settings string, count int) func(*testing.B) {
		return func(b *testing.B) {
			h, keys := newHost(b), keysIn(10, count)
			q := h.add(1, build, hangs)[0]
			h.apply(settings)
			before := memoryInUse()
			for _, key := range keys {
				q.Add(key)
			}
			h.Eventually(q.Len, time.Minute).Should(Equal(count - 16))
			report(b, (memoryInUse()-before)/float64(count), "B/key")
			runtime.KeepAlive(keys)
		}
	}
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count, "/stock"), measure(stockDefault, "", count))
		b.Run(fmt.Sprint(count, "/sluice"), measure(governed, sixteenWorkers, count))
	}
}

// BenchmarkIdleControllers measures 500 of them: stock with one worker each, Sluice under a limit of 100.
func BenchmarkIdleControllers(b *testing.B) {
	measure := func(build builder, settings string) func(*testing.B) {
		return func(b *testing.B) {
			h := newHost(b)
			memory, goroutines := memoryInUse(), runtime.NumGoroutine()
			h.add(500, build, hangs)
			h.apply(settings)
			report(b, (memoryInUse()-memory)/(1<<20), "MiB")
			report(b, float64(runtime.NumGoroutine()-goroutines), "goroutines")
		}
	}
	b.Run("stock", measure(stock(controller.Options{}), ""))
	b.Run("sluice", measure(governed, "maxConcurrentReconciles: 100"))
}

// BenchmarkShortLivedTenants measures what 100,000 tenants cost while they wait, and once they are gone.
func BenchmarkShortLivedTenants(b *testing.B) {
	const settings = sixteenWorkers + ", tenancy: {by: Namespace}, budget: {scope: Tenant, rateLimit: {count: 10}}"
	h, counter, keys := newHost(b), newCountdown(), keysIn(100_000, 100_000)
	queues := h.add(1, governed, counter.Reconcile)
	h.apply(settings)
	counter.run(queues, keysIn(10, 100))
	base := memoryInUse()

	h.apply(settings + ", paused: true")
	counter.left.Store(int64(len(keys)))
	for _, key := range keys {
		queues[0].Add(key)
	}
	report(b, (memoryInUse()-base)/(1<<20), "MiB-at-peak")
	h.apply(settings)
	<-counter.zero
	time.Sleep(time.Second)
	report(b, (memoryInUse()-base)/(1<<20), "MiB-left")
	runtime.KeepAlive(keys)
}
