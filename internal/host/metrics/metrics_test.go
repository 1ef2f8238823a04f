package metrics

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/ptr"
	_ "sigs.k8s.io/controller-runtime/pkg/controller" // It registers controller-runtime's own series.
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/slots"
)

func init() { InstallIn(ctrlmetrics.Registry) }

var nameCount atomic.Int32

// newName returns a name that no earlier test has used, since counters outlive their controllers.
func newName() string { return fmt.Sprint("name-", nameCount.Add(1)) }

// publish shows a controller of the operator "op" until the test ends.
func publish(t *testing.T, name string, sample *Sample) *Controller {
	c := NewController("op", name, func() Sample { return *sample })
	t.Cleanup(c.Close)
	return c
}

// scrape returns the series that have a label with this value, each as name{its other labels}.
// A histogram gives its count.
func scrape(t *testing.T, registry prometheus.Gatherer, value string) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	all := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var others []string
			for _, label := range metric.GetLabel() {
				if label.GetValue() != value {
					others = append(others, label.GetValue())
				}
			}
			if len(others) < len(metric.GetLabel()) {
				all[family.GetName()+"{"+strings.Join(others, ",")+"}"] =
					metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount())
			}
		}
	}
	return all
}

func busy() *Sample {
	return &Sample{
		Started:  true,
		Settings: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](8)},
		Limits:   limiter.Limits{Capacity: slots.Capacity{MaxReconciles: 8}},
		Load:     limiter.Load{Running: 3, Calls: 2, Overdue: 1, Depth: map[int]int{0: 5, -100: 7}, Unfinished: 9 * time.Second, LongestRunning: limiter.KeyAge{Age: 4 * time.Second}},
		Waiting:  []v1alpha1.WaitingKeys{{Reason: v1alpha1.WaitBudget, Budget: "cloud", Count: 12}},
	}
}

func expectSeries(t *testing.T, name string, wanted map[string]float64) {
	t.Helper()
	series := scrape(t, ctrlmetrics.Registry, name)
	for key, value := range wanted {
		NewWithT(t).Expect(series).To(HaveKeyWithValue(key, value))
	}
}

func TestAScrapeSamplesEachControllerOnce(t *testing.T) {
	name := newName()
	samples := atomic.Int32{}
	defer NewController("op", name, func() Sample {
		samples.Add(1)
		return *busy()
	}).Close()
	scrape(t, ctrlmetrics.Registry, name)
	NewWithT(t).Expect(samples.Load()).To(BeEquivalentTo(1))
}

func TestGaugesAreReadFromTheSample(t *testing.T) {
	name := newName()
	publish(t, name, busy())
	expectSeries(t, name, map[string]float64{
		"controller_runtime_active_workers{}": 3, "controller_runtime_max_concurrent_reconciles{}": 8,
		"workqueue_depth{0}": 5, "workqueue_depth{-100}": 7,
		"workqueue_unfinished_work_seconds{}": 9, "workqueue_longest_running_processor_seconds{}": 4,
		"sluice_limit{max_concurrent_reconciles,op}": 8, "sluice_paused{op}": 0, "sluice_async_overdue{op}": 1,
		"sluice_running{op,reconcile}": 3, "sluice_running{op,async}": 2,
		"sluice_waiting_keys{op,Budget}": 12, "sluice_budget_waiting_keys{cloud,op}": 12,
	})
}

func TestASeriesStaysAtZeroOnceItsKeysAreGone(t *testing.T) {
	name := newName()
	sample := busy()
	publish(t, name, sample)
	scrape(t, ctrlmetrics.Registry, name)
	sample.Load = limiter.Load{}
	sample.Waiting = nil
	expectSeries(t, name, map[string]float64{"sluice_waiting_keys{op,Budget}": 0})
}

func TestThePrioritiesThatDepthDoesNotListShareOneSeries(t *testing.T) {
	name := newName()
	sample := busy()
	sample.Load.OtherDepth = 975
	publish(t, name, sample)
	expectSeries(t, name, map[string]float64{"workqueue_depth{0}": 5, "workqueue_depth{exceeded_cardinality_limit}": 975})
}

func TestAQueueWithoutPrioritiesHasOneDepth(t *testing.T) {
	name := newName()
	publish(t, name, &Sample{Started: true, FIFO: true, Load: limiter.Load{Depth: map[int]int{0: 5}}})
	NewWithT(t).Expect(scrape(t, ctrlmetrics.Registry, name)).To(And(HaveKeyWithValue("workqueue_depth{}", 5.0), Not(HaveKey("workqueue_depth{0}"))))
}

func TestAStandbyHasOnlySluicesSeries(t *testing.T) {
	name := newName()
	publish(t, name, &Sample{})
	NewWithT(t).Expect(scrape(t, ctrlmetrics.Registry, name)).To(And(HaveKey("sluice_paused{op}"), Not(HaveKey(MatchRegexp("^(workqueue|controller)_")))))
}

func TestTheSeriesOfAnUngovernedControllerPassThrough(t *testing.T) {
	publish(t, newName(), busy())
	name := newName()
	queue := priorityqueue.New[string](name)
	defer queue.ShutDown()
	queue.Add("key")
	NewWithT(t).Eventually(scrape, time.Minute).WithArguments(t, ctrlmetrics.Registry, name).Should(HaveKeyWithValue("workqueue_depth{0}", 1.0))
}

func TestControllersOfOneNameAreAddedUpAndLeaveOneByOne(t *testing.T) {
	name := newName()
	first := publish(t, name, busy())
	second := publish(t, name, busy())
	first.Observer().Started(time.Second)
	first.Observer().CallEnded(limiter.OutcomePanic)
	for _, o := range installedStock().overlays {
		// As a controller does when it starts. The queue's gauges have more labels.
		if gauge, err := o.GetMetricWithLabelValues(name); err == nil {
			gauge.Set(1)
		}
	}
	expectSeries(t, name, map[string]float64{
		"controller_runtime_active_workers{}": 6, "workqueue_longest_running_processor_seconds{}": 4, "sluice_running{op,async}": 4,
	})
	first.Close()
	expectSeries(t, name, map[string]float64{"controller_runtime_active_workers{}": 3, "sluice_wait_seconds{op,reconcile}": 1})
	second.Close()
	NewWithT(t).Expect(scrape(t, ctrlmetrics.Registry, name)).To(And(
		HaveKey("workqueue_queue_duration_seconds{}"), Not(HaveKey(MatchRegexp("^sluice_|_workers|_depth")))))
}

func TestTheObserverCountsInControllerRuntimesOwnSeries(t *testing.T) {
	name := newName()
	observer := publish(t, name, busy()).Observer()
	observer.Queued()
	observer.Queued()
	observer.Delayed()
	observer.Started(time.Second)
	observer.Finished(time.Second)
	observer.CallStarted(time.Second)
	expectSeries(t, name, map[string]float64{
		"workqueue_adds_total{}": 2, "workqueue_retries_total{}": 1, "workqueue_queue_duration_seconds{}": 1,
		"workqueue_work_duration_seconds{}": 1, "sluice_wait_seconds{op,reconcile}": 1, "sluice_wait_seconds{op,async}": 1,
	})
}

func TestAnOperatorCanReadPoliciesOnlyIfAllItsManagersCan(t *testing.T) {
	operator := newName()
	defer NewAgent(operator, func() (bool, int) { return true, 2 }).Close()
	failing := NewAgent(operator, func() (bool, int) { return false, 1 })
	expectSeries(t, operator, map[string]float64{"sluice_policies_readable{}": 0, "sluice_policies_skipped{}": 2})
	failing.Close()
	expectSeries(t, operator, map[string]float64{"sluice_policies_readable{}": 1})
}

func TestAHostThatUsesOneOfSluicesNamesKeepsItAndTheStockGauges(t *testing.T) {
	name := newName()
	registry := prometheus.NewPedanticRegistry()
	taken := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "sluice_paused"}, []string{"controller"})
	taken.WithLabelValues(name).Set(42)
	registry.MustRegister(taken, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "controller_runtime_active_workers"}, []string{"controller"}))
	installIn(registry)
	publish(t, name, busy())
	NewWithT(t).Expect(scrape(t, registry, name)).To(Equal(map[string]float64{"sluice_paused{}": 42, "controller_runtime_active_workers{}": 3}))
}

func BenchmarkClose(b *testing.B) {
	for _, count := range []int{500, 5000} {
		b.Run(fmt.Sprint(count, " controllers"), func(b *testing.B) {
			controllers := make([]*Controller, count)
			for b.Loop() {
				b.StopTimer()
				for i := range controllers {
					controllers[i] = NewController("op", fmt.Sprint("closed-", i), nil)
					controllers[i].Observer().CallEnded(limiter.OutcomeSucceeded)
				}
				b.StartTimer()
				for _, c := range controllers {
					c.Close()
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/controller")
		})
	}
}
