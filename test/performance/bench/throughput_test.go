package bench

import (
	"testing"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	sixteenWorkers = "maxConcurrentReconciles: 16"
	// everySetting puts each of the pacing settings on the path of every key, and none in its way.
	everySetting = sixteenWorkers + `, maxInFlightAsync: 100, debounce: {quietPeriod: 1ns}, minInterval: 1ns, adaptive: {},
		rateLimit: {count: 1000000, per: 1ms}, apiRateLimit: {count: 1000}, backoff: {baseDelay: 1s, maxDelay: 1m,
		jitterPercent: 10, quietRetries: 5, quietConflicts: true, interruptedBy: SpecChange}`
)

var stockDefault = stock(controller.Options{MaxConcurrentReconciles: 16})

// measure reports the time that a key takes from its add to the end of its reconcile.
func (h *host) measure(queues []queue, counter *countdown, keys []reconcile.Request) {
	counter.run(queues, keys[:10000])
	for h.b.Loop() {
		counter.run(queues, keys)
	}
	report(h.b, float64(h.b.Elapsed().Nanoseconds())/float64(h.b.N*len(keys)), "ns/key")
}

func throughput(controllers int, build builder, settings string, keys []reconcile.Request) func(*testing.B) {
	return func(b *testing.B) {
		h, counter := newHost(b), newCountdown()
		queues := h.add(controllers, build, counter.Reconcile)
		h.apply(settings)
		h.measure(queues, counter, keys)
	}
}

// BenchmarkNoOp puts 100,000 no-op reconciles through one controller of 16 workers.
func BenchmarkNoOp(b *testing.B) {
	keys := keysIn(10, 100_000)
	b.Run("stock", throughput(1, stockDefault, "", keys))
	b.Run("client-go", throughput(1, stock(controller.Options{MaxConcurrentReconciles: 16, UsePriorityQueue: ptr.To(false)}), "", keys))
	b.Run("bare-gate", throughput(1, behindBareGate, "", keys))
	b.Run("sluice", throughput(1, governed, sixteenWorkers, keys))
	b.Run("sluice-every-setting", throughput(1, governedWithCache, everySetting, keys))
}

// BenchmarkMillion is BenchmarkNoOp with ten times the keys.
func BenchmarkMillion(b *testing.B) {
	keys := keysIn(10, 1_000_000)
	b.Run("stock", throughput(1, stockDefault, "", keys))
	b.Run("sluice", throughput(1, governed, sixteenWorkers, keys))
}

// BenchmarkTenants gives each namespace a budget of its own.
func BenchmarkTenants(b *testing.B) {
	const settings = sixteenWorkers + ", tenancy: {by: Namespace}, budget: {scope: Tenant, maxConcurrentReconciles: 4}"
	b.Run("10", throughput(1, governed, settings, keysIn(10, 100_000)))
	b.Run("10000", throughput(1, governed, settings, keysIn(10_000, 100_000)))
}

// BenchmarkSharedBudget spreads the keys over 500 controllers. The stock ones have no common limit.
func BenchmarkSharedBudget(b *testing.B) {
	keys := keysIn(10, 100_000)
	b.Run("stock", throughput(500, stock(controller.Options{}), "", keys))
	b.Run("sluice-with-room", throughput(500, governed, "budget: {maxConcurrentReconciles: 500}", keys))
	b.Run("sluice-taking-turns", throughput(500, governed, "budget: {maxConcurrentReconciles: 16}", keys))
}
