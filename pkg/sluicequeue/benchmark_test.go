package sluicequeue_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/pkg/sluicequeue"
)

// prometheusProvider has metrics of the types that a host's provider has.
type prometheusProvider struct{}

func gauge() prometheus.Gauge     { return prometheus.NewGauge(prometheus.GaugeOpts{Name: "g"}) }
func counter() prometheus.Counter { return prometheus.NewCounter(prometheus.CounterOpts{Name: "c"}) }
func histogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Name: "h", Buckets: prometheus.ExponentialBuckets(10e-9, 10, 10)})
}

func (prometheusProvider) NewDepthMetric(string) workqueue.GaugeMetric            { return gauge() }
func (prometheusProvider) NewAddsMetric(string) workqueue.CounterMetric           { return counter() }
func (prometheusProvider) NewRetriesMetric(string) workqueue.CounterMetric        { return counter() }
func (prometheusProvider) NewLatencyMetric(string) workqueue.HistogramMetric      { return histogram() }
func (prometheusProvider) NewWorkDurationMetric(string) workqueue.HistogramMetric { return histogram() }
func (prometheusProvider) NewUnfinishedWorkSecondsMetric(string) workqueue.SettableGaugeMetric {
	return gauge()
}

func (prometheusProvider) NewLongestRunningProcessorSecondsMetric(string) workqueue.SettableGaugeMetric {
	return gauge()
}

// noOps passes keys through a queue with two workers, as in sample-controller.
type noOps struct {
	queue workqueue.TypedRateLimitingInterface[string]
	left  sync.WaitGroup
}

func (n *noOps) process(context.Context) bool {
	key, shutdown := n.queue.Get()
	if shutdown {
		return false
	}
	n.queue.Forget(key)
	n.queue.Done(key)
	n.left.Done()
	return true
}

// nanosecondsEach returns the time of a key.
func (n *noOps) nanosecondsEach(keys []string) float64 {
	began := time.Now()
	n.left.Add(len(keys))
	for _, key := range keys {
		n.queue.Add(key)
	}
	n.left.Wait()
	return float64(time.Since(began)) / float64(len(keys))
}

// BenchmarkNoOpKey alternates between the two queues, and reports the medians.
func BenchmarkNoOpKey(b *testing.B) {
	stop, err := sluicequeue.Start(logr.NewContext(b.Context(), logr.Discard()), (&cluster{}).config(), sluicequeue.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer stop()
	keys := shopKeys(1000)
	for name, config := range map[string]workqueue.TypedRateLimitingQueueConfig[string]{
		"with metrics":    {Name: "foos", MetricsProvider: prometheusProvider{}},
		"without metrics": {},
	} {
		b.Run(name, func(b *testing.B) {
			limiter := workqueue.DefaultTypedControllerRateLimiter[string]
			ours := &noOps{queue: sluicequeue.New(limiter(), config, sluicequeue.WithKind(fooKind))}
			stock := &noOps{queue: workqueue.NewTypedRateLimitingQueueWithConfig(limiter(), config)}
			for _, n := range []*noOps{ours, stock} {
				defer n.queue.ShutDown()
				sluicequeue.Run(b.Context(), n.queue, 2, n.process)
			}
			var ofOurs, ofStock []float64
			for b.Loop() {
				ofOurs = append(ofOurs, ours.nanosecondsEach(keys))
				ofStock = append(ofStock, stock.nanosecondsEach(keys))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(ofOurs), "ns/key")
			b.ReportMetric(median(ofStock), "client-go-ns/key")
			b.ReportMetric(median(ofOurs)/median(ofStock), "x-client-go")
		})
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
