package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/pkg/sluice"
)

// BenchmarkDistinctPriorities queues keys that each have a priority of their own, and then works them off.
func BenchmarkDistinctPriorities(b *testing.B) {
	measure := func(build builder, settings string, keys []reconcile.Request) func(*testing.B) {
		return func(b *testing.B) {
			h, counter := newHost(b), newCountdown()
			var queued chan struct{}
			q := h.add(1, build, func(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
				<-queued
				return counter.Reconcile(ctx, key)
			})[0].(priorityqueue.PriorityQueue[reconcile.Request])
			h.apply(settings)
			for b.Loop() {
				queued = make(chan struct{})
				counter.left.Store(int64(len(keys)))
				for i, key := range keys {
					priority := i * 7919 % len(keys)
					q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, key)
				}
				close(queued)
				<-counter.zero
			}
			report(b, float64(b.Elapsed().Nanoseconds())/float64(b.N*len(keys)), "ns/key")
		}
	}
	for _, count := range []int{15_000, 150_000} {
		keys := keysIn(10, count)
		b.Run(fmt.Sprint(count, "/stock"), measure(stockDefault, "", keys))
		b.Run(fmt.Sprint(count, "/sluice"), measure(governed, sixteenWorkers, keys))
	}
}

// BenchmarkChildren times a reconcile that asks after a running call for each of its key's children.
func BenchmarkChildren(b *testing.B) {
	for _, count := range []int{300, 3000, 30_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			h, counter, children := newHost(b), newCountdown(), make([]corev1.Secret, count)
			for i := range children {
				children[i].Name = fmt.Sprint("child", i)
				children[i].UID = types.UID(fmt.Sprint(i))
			}
			queues := h.add(1, governed, func(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
				for i := range children {
					sluice.Async(ctx, &children[i], "create", func(context.Context) (int, error) {
						<-b.Context().Done()
						return 0, nil
					})
				}
				return counter.Reconcile(ctx, key)
			})
			parent := keysIn(1, 1)
			counter.run(queues, parent)
			for b.Loop() {
				counter.run(queues, parent)
			}
			report(b, float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/child")
		})
	}
}

// BenchmarkScrape times the slowest add while metrics are scraped without a break, with many tenants
// waiting. Its peer is the same with few.
func BenchmarkScrape(b *testing.B) {
	for _, tenants := range []int{10, 10_000, 100_000} {
		b.Run(fmt.Sprint(tenants), func(b *testing.B) {
			h, keys := newHost(b), keysIn(tenants, 100_000)
			q := h.add(1, governed, hangs)[0]
			h.apply(sixteenWorkers + ", tenancy: {by: Namespace}")
			for _, key := range keys {
				q.Add(key)
			}
			scraped := make(chan struct{})
			go func() {
				defer close(scraped)
				for range 20 {
					h.Expect(metrics.Registry.Gather()).Error().NotTo(HaveOccurred())
				}
			}()
			var slowest time.Duration
			for i := 0; ; i++ {
				select {
				case <-scraped:
					report(b, milliseconds(slowest), "slowest-add-ms")
					return
				case <-time.After(100 * time.Microsecond):
					began := time.Now()
					q.Add(keys[i%len(keys)])
					slowest = max(slowest, time.Since(began))
				}
			}
		})
	}
}
