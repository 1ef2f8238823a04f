package metrics

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// otherPriorities is controller-runtime's label for the priorities beyond the first 25.
const otherPriorities = "exceeded_cardinality_limit"

// stock holds controller-runtime's own collectors. They are in an internal package, and their help
// texts differ between versions, so they can neither be imported nor declared again.
type stock struct {
	adds, retries       *prometheus.CounterVec
	queueTime, workTime *prometheus.HistogramVec
	overlays            []*overlay
}

// adoptStock takes the gauges out of the registry, for a collector to give in their place.
func adoptStock(registry prometheus.Registerer) *stock {
	// What a registry lacks is replaced by a collector that nothing scrapes.
	labels := []string{"name", "controller"}
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "unscraped"}, labels)
	histogram := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "unscraped"}, labels)
	s := &stock{
		adds:      existing(registry, "workqueue_adds_total", counter),
		retries:   existing(registry, "workqueue_retries_total", counter),
		queueTime: existing(registry, "workqueue_queue_duration_seconds", histogram),
		workTime:  existing(registry, "workqueue_work_duration_seconds", histogram),
	}
	for name, read := range stockGauges {
		vec := existing[*prometheus.GaugeVec](registry, name, nil)
		if vec == nil {
			continue
		}
		if registry.Unregister(vec) {
			s.overlays = append(s.overlays, &overlay{GaugeVec: vec, desc: describe(vec)[0], read: read})
		}
	}
	return s
}

// forget removes the worker gauges that a controller has set. Only a stock queue sets the others.
func (s *stock) forget(controller string) {
	for _, o := range s.overlays {
		o.Delete(prometheus.Labels{"controller": controller})
	}
}

// existing returns the registered collector of a metric. A registry gives it up only to someone
// who tries to register the same description.
func existing[C prometheus.Collector](registry prometheus.Registerer, name string, fallback C) C {
	described, ok := registry.(prometheus.Collector)
	if !ok {
		return fallback
	}
	for _, desc := range describe(described) {
		var already prometheus.AlreadyRegisteredError
		if strings.Contains(desc.String(), "fqName: "+strconv.Quote(name)) && errors.As(registry.Register(descOnly{desc}), &already) {
			if collector, ok := already.ExistingCollector.(C); ok {
				return collector
			}
		}
	}
	return fallback
}

// descOnly collects nothing. Registering it fails, and the error has the collector that is in its way.
type descOnly struct{ desc *prometheus.Desc }

func (t descOnly) Describe(to chan<- *prometheus.Desc) { to <- t.desc }
func (descOnly) Collect(chan<- prometheus.Metric)      {}

func describe(c prometheus.Collector) []*prometheus.Desc {
	return drain(c.Describe)
}

func drain[T any](send func(chan<- T)) []T {
	channel := make(chan T)
	go func() {
		defer close(channel)
		send(channel)
	}()
	var all []T
	for item := range channel {
		all = append(all, item)
	}
	return all
}

// overlay is a stock gauge in which the series of governed controllers are read from their queues.
// Setting them would not do: each batch of workers that joins resets the worker gauges.
type overlay struct {
	*prometheus.GaugeVec

	desc *prometheus.Desc
	read func(values gauges, desc *prometheus.Desc, c *Controller, sample *Sample)
}

func (o *overlay) collect(to chan<- prometheus.Metric, samples map[*Controller]*Sample) {
	values := gauges{}
	governed := map[string]bool{}
	for c, sample := range samples {
		if sample.Started && !c.onClientGo.Load() {
			governed[c.name] = true
			o.read(values, o.desc, c, sample)
		}
	}
	values.send(to)
	for _, metric := range drain(o.Collect) {
		if !governed[controllerOf(metric)] {
			to <- metric
		}
	}
}

func controllerOf(metric prometheus.Metric) string {
	var written dto.Metric
	if metric.Write(&written) == nil {
		for _, label := range written.GetLabel() {
			if label.GetName() == "controller" {
				return label.GetValue()
			}
		}
	}
	return ""
}

var stockGauges = map[string]func(gauges, *prometheus.Desc, *Controller, *Sample){
	"controller_runtime_active_workers": func(values gauges, desc *prometheus.Desc, c *Controller, sample *Sample) {
		values.add(desc, float64(sample.Load.Running), c.name)
	},
	"controller_runtime_max_concurrent_reconciles": func(values gauges, desc *prometheus.Desc, c *Controller, sample *Sample) {
		values.add(desc, float64(cmp.Or(sample.Load.AdaptiveReconciles, sample.Limits.MaxReconciles)), c.name)
	},
	"workqueue_unfinished_work_seconds": func(values gauges, desc *prometheus.Desc, c *Controller, sample *Sample) {
		values.add(desc, sample.Load.Unfinished.Seconds(), c.name, c.name)
	},
	"workqueue_longest_running_processor_seconds": func(values gauges, desc *prometheus.Desc, c *Controller, sample *Sample) {
		values.keepGreatest(desc, sample.Load.LongestRunning.Age.Seconds(), c.name, c.name)
	},
	"workqueue_depth": readDepth,
}

func readDepth(values gauges, desc *prometheus.Desc, c *Controller, sample *Sample) {
	if sample.FIFO {
		values.add(desc, float64(sample.Load.Depth[0]), c.name, c.name, "")
		return
	}
	for priority, depth := range sample.Load.Depth {
		values.add(desc, float64(depth), c.name, c.name, strconv.Itoa(priority))
	}
	if sample.Load.OtherDepth > 0 {
		values.add(desc, float64(sample.Load.OtherDepth), c.name, c.name, otherPriorities)
	}
}
