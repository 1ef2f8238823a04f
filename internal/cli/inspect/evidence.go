package inspect

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/inspect/podspec"
	"github.com/sluice/sluice/internal/cli/inspect/reading"
	"github.com/sluice/sluice/internal/cli/inspect/source"
)

const (
	// lowestQPS is the least that an operator is taken to give its API client.
	lowestQPS = 1
	// fullShare is how much of its QPS a client sends at least, if that holds it back.
	fullShare = 0.9
)

// process is the figures of all the controllers in one process, which share its API client.
type process struct {
	source.Process

	names   []string
	figures map[string]*reading.Figures
	api     reading.APIUse
	// qps is what the pod's arguments allow an API client, or zero if that is unknown.
	qps float64
	// busy is the sum of the busy workers.
	busy float64
}

func newProcess(read source.Process) *process {
	p := &process{Process: read, names: read.After.Controllers(), figures: map[string]*reading.Figures{}, api: read.API(), qps: podspec.APIQPS(read.Pod)}
	for _, name := range p.names {
		figures := read.Figures(name)
		p.figures[name] = &figures
		p.busy += ptr.Deref(figures.Busy, 0)
	}
	return p
}

// diagnose also reports whether the metrics can tell if the controller waits for its API client.
func (p *process) diagnose(f *reading.Figures) (d *diagnosis.Diagnosis, throttlingKnown bool) {
	with := func(api *diagnosis.APIUse) *diagnosis.Diagnosis {
		evidence := p.evidence(f)
		evidence.API = api
		return diagnosis.Of(&evidence)
	}
	rate := diagnosis.Rate(ptr.Deref(p.api.Rate, 0))
	if p.qps > 0 {
		// A process may have many clients, each with that QPS.
		rate = min(rate, diagnosis.Rate(p.qps))
	}
	switch {
	case f.API != nil:
		underPolicy := f.Governed != nil && f.Governed.APIRateLimited
		return with(&diagnosis.APIUse{Rate: diagnosis.Rate(ptr.Deref(f.API.Rate, 0)), Waiting: *f.API.Waiting, UnderPolicy: underPolicy}), true
	case p.api.Waiting != nil && f.Busy != nil:
		// The waits are those of the whole process. They count if it makes no difference whose they are.
		least := with(&diagnosis.APIUse{Rate: rate, Waiting: min(max(*p.api.Waiting-(p.busy-*f.Busy), 0), *f.Busy)})
		most := with(&diagnosis.APIUse{Rate: rate, Waiting: min(*p.api.Waiting, *f.Busy)})
		if least.Cause == most.Cause {
			return least, true
		}
	case p.api.Rate != nil && *p.api.Rate < fullShare*cmp.Or(p.qps, lowestQPS):
		return with(&diagnosis.APIUse{Rate: rate}), true
	}
	return with(nil), false
}

// evidence is all that the diagnosis needs but the API requests.
func (p *process) evidence(f *reading.Figures) diagnosis.Evidence {
	evidence := diagnosis.Evidence{
		Standby: p.After.Standby(),
		Reconciles: diagnosis.Pool{
			Limit:      int32(min(ptr.Deref(f.Workers, 0), math.MaxInt32)),
			Running:    running(f),
			Ended:      (*diagnosis.Rate)(f.Ended),
			Errors:     (*diagnosis.Rate)(f.Errors),
			Mean:       diagnosis.Seconds(ptr.Deref(cmp.Or(f.Mean, f.SinceStart.Mean), 0)),
			Span:       diagnosis.Seconds(p.Span.Seconds()),
			Unfinished: (*diagnosis.Seconds)(f.Unfinished),
			Longest:    diagnosis.Key{Age: diagnosis.Seconds(ptr.Deref(f.Longest, 0))},
		},
		Arrivals: (*diagnosis.Rate)(f.Arrivals),
	}
	if ptr.Deref(f.Waiting, 0) > 0 {
		evidence.LongestWaiting.Age = diagnosis.Seconds(ptr.Deref(f.MeanWait, 0))
	}
	if f.Governed == nil {
		evidence.Queued = int64(ptr.Deref(f.Waiting, 0))
		return evidence
	}
	for _, reason := range slices.Sorted(maps.Keys(f.Governed.Waiting)) {
		if count := f.Governed.Waiting[reason]; count > 0 {
			evidence.Waiting = append(evidence.Waiting, v1alpha1.WaitingKeys{Reason: reason, Count: int32(min(count, math.MaxInt32))})
		}
	}
	return evidence
}

// running takes the greater of the mean and the latest count. The mean misses trouble that began
// late between the readings, and the latest count misses a worker that is between two keys.
func running(f *reading.Figures) *float64 {
	if f.Busy == nil || f.Active == nil {
		return cmp.Or(f.Busy, f.Active)
	}
	return ptr.To(max(*f.Busy, *f.Active))
}
