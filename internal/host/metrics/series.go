package metrics

import "github.com/prometheus/client_golang/prometheus"

// gauges gathers one scrape's values. Two managers in a process may give the same labels, and a
// registry refuses duplicates, so their values are merged.
type gauges map[series]float64

// series names one time series. It is comparable, so its labels are the first count of an array.
type series struct {
	desc   *prometheus.Desc
	labels [3]string
	count  int
}

func seriesOf(desc *prometheus.Desc, labels ...string) series {
	s := series{desc: desc, count: len(labels)}
	copy(s.labels[:], labels)
	return s
}

func (g gauges) add(desc *prometheus.Desc, value float64, labels ...string) {
	g[seriesOf(desc, labels...)] += value
}

func (g gauges) keepGreatest(desc *prometheus.Desc, value float64, labels ...string) {
	s := seriesOf(desc, labels...)
	g[s] = max(g[s], value)
}

func (g gauges) send(to chan<- prometheus.Metric) {
	g.sendAs(prometheus.GaugeValue, to)
}

func (g gauges) sendAs(valueType prometheus.ValueType, to chan<- prometheus.Metric) {
	for s, value := range g {
		metric, err := prometheus.NewConstMetric(s.desc, valueType, value, s.labels[:s.count]...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(s.desc, err)
		}
		to <- metric
	}
}
