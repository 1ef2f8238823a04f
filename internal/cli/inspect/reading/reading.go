// Package reading turns the metrics that an operator serves into figures for each of its controllers.
//
// A Reading is what one process served at one instant, from a page or from Prometheus. Two of them
// give rates. A figure that the metrics lack stays unknown.
package reading

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Reading is the metrics of one process at one instant.
type Reading struct {
	process values
	queues  map[string]*queue
	// repeated names a series that came twice, which no one process serves.
	repeated string
}

// queue is the metrics of one controller, or of one bare client-go queue.
type queue struct {
	values values
	// governed is nil unless the controller has Sluice.
	governed *Governed
}

// Governed is what Sluice's own series add to a controller's.
type Governed struct {
	// Operator is its name in a policy's target.
	Operator string
	// Auto is true under autoConcurrency, and APIRateLimited under apiRateLimit.
	Auto, APIRateLimited bool
	// Waiting counts its keys by what they wait for.
	Waiting map[v1alpha1.WaitReason]float64
}

// New returns a Reading that is empty.
func New() *Reading {
	return &Reading{process: noValues(), queues: map[string]*queue{}}
}

// Add takes one sample, whose labels the function looks up. It ignores a series that is not among Names.
func (r *Reading) Add(name string, label func(string) string, value float64) {
	if !known(value) || math.IsInf(value, 0) {
		return
	}
	if name == sluiceLimit || name == sluiceWaiting {
		r.addGoverned(name, label, value)
		return
	}
	d, kept := definitions[name]
	if !kept {
		return
	}
	into := &r.process
	if d.owner != "" {
		owner := label(d.owner)
		if owner == "" {
			return
		}
		into = &r.queue(owner).values
	}
	switch {
	case !known(into[d.series]):
		into[d.series] = value
	case d.summed:
		into[d.series] += value
	case d.owner != "":
		r.repeated = name
	}
}

func (r *Reading) addGoverned(name string, label func(string) string, value float64) {
	q := r.queue(label("controller"))
	if q.governed == nil {
		q.governed = &Governed{Operator: label("operator"), Waiting: map[v1alpha1.WaitReason]float64{}}
	}
	switch {
	case name == sluiceWaiting:
		q.governed.Waiting[v1alpha1.WaitReason(label("reason"))] += value
	case label("limit") == "auto_concurrency_max":
		q.governed.Auto = true
	case label("limit") == "api_rate_per_second":
		q.governed.APIRateLimited = true
	}
}

func (r *Reading) queue(name string) *queue {
	q := r.queues[name]
	if q == nil {
		q = &queue{values: noValues()}
		r.queues[name] = q
	}
	return q
}

// Controllers returns the names of the controllers that have started, in order.
func (r *Reading) Controllers() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.queues)), func(name string) bool {
		v := &r.queues[name].values
		return !known(v[depth]) && !known(v[adds]) && !known(v[reconciles])
	})
}

// Standby is true for a process that waits for a leader lease, and holds none.
func (r *Reading) Standby() bool {
	return r.process[leasesHeld] == 0
}

func (r *Reading) started() string {
	return time.UnixMilli(int64(r.process[startTime] * 1000)).UTC().Format(time.RFC3339)
}
