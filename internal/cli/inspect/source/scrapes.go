package source

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/sluice/sluice/internal/cli/inspect/reading"
)

// targetLabels tell one scraped process from another.
const targetLabels = "cluster, namespace, job, pod, instance"

// target is the values of targetLabels.
type target struct {
	cluster, namespace, job, pod, instance model.LabelValue
}

func targetOf(labels model.Metric) target {
	return target{labels["cluster"], labels["namespace"], labels["job"], labels["pod"], labels["instance"]}
}

func (t target) compare(other target) int {
	return cmp.Or(cmp.Compare(t.cluster, other.cluster), cmp.Compare(t.namespace, other.namespace),
		cmp.Compare(t.job, other.job), cmp.Compare(t.pod, other.pod), cmp.Compare(t.instance, other.instance))
}

// process compares the last scrape with the one that is nearest to a duration before it.
func (t target) process(all scrapes, duration time.Duration, observer Observer) Process {
	times := slices.Sorted(maps.Keys(all))
	last := times[len(times)-1]
	process := Process{Cluster: string(t.cluster), Namespace: string(t.namespace), Operator: string(t.job), Name: string(cmp.Or(t.pod, t.instance))}
	process.After = all[last]
	if t.cluster != "" {
		process.Name = string(t.cluster) + "/" + process.Name
	}
	next := process.After
	for _, at := range slices.Backward(times[:len(times)-1]) {
		span := last.Sub(at)
		if process.Before != nil && span-duration > duration-process.Span {
			break
		}
		if err := next.Follows(all[at]); err != nil {
			observer.Warn("%s: %v; its figures leave out the time before that", process.Name, err)
			break
		}
		process.Before = all[at]
		process.Span = span
		next = all[at]
	}
	return process
}

// scrapes are the readings of one target. All the samples of a scrape have its time.
type scrapes map[model.Time]*reading.Reading

func (s scrapes) add(stream *model.SampleStream) {
	name := string(stream.Metric[model.MetricNameLabel])
	label := func(wanted string) string {
		// Prometheus renames a page's label if the target has one of that name.
		return string(cmp.Or(stream.Metric[model.LabelName(model.ExportedLabelPrefix+wanted)], stream.Metric[model.LabelName(wanted)]))
	}
	for _, sample := range stream.Values {
		s.at(sample.Timestamp).Add(name, label, float64(sample.Value))
	}
	for _, sample := range stream.Histograms {
		s.at(sample.Timestamp).Add(name+"_count", label, float64(sample.Histogram.Count))
		s.at(sample.Timestamp).Add(name+"_sum", label, float64(sample.Histogram.Sum))
	}
}

func (s scrapes) at(when model.Time) *reading.Reading {
	if s[when] == nil {
		s[when] = reading.New()
	}
	return s[when]
}
