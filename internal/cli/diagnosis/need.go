package diagnosis

import (
	"math"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/policy"
)

const (
	// headroom is added to a limit that is worked out from what is needed now.
	headroom = 1.25
	// slowClearing is how long a backlog may take if its keys come round again anyway.
	slowClearing Seconds = 60
	// lastingClearing is how long it may take where the new limit is a flag, which will outlast it.
	lastingClearing Seconds = 30
	// A limit is doubled, or raised fourfold up to someWorkers. Where the steady need calls for it, one
	// under manyWorkers is raised fourfold too.
	someWorkers = 16
	manyWorkers = 32
	// mostWorkers is the greatest concurrency that a policy may have.
	mostWorkers = 10000
)

// need is how many workers the work would keep busy, if each piece took as long as it does now.
type need struct {
	// arriving is for the work that comes whatever the controller does: events, and retries that fail again.
	arriving float64
	// polling is for the keys that requeue themselves. They come faster once they no longer wait.
	polling float64
	// clearing is for the backlog.
	clearing float64
}

func (d *Diagnosis) need() need {
	e := d.evidence
	p := &d.pool
	mean := float64(p.ended.Mean)
	var n need
	clearIn := behindAfter
	if e.Settings == nil {
		clearIn = lastingClearing
	}
	// The rest is known of reconciles alone.
	if !p.isAsync() {
		retries := ptr.Deref(e.Retries, Ended{})
		n.arriving = float64(ptr.Deref(e.Arrivals, 0))*mean + float64(retries.Errors)*float64(retries.Mean)
	}
	if e.Requeues != nil && p.ended.Rate > 0 && !p.isAsync() {
		share := min(float64(e.Requeues.Rate/p.ended.Rate), 1)
		keys := float64(d.scheduled) + share*float64(d.ready.count()+int64(p.running))
		delay := d.requeueDelay()
		n.polling = keys * mean / max(float64(delay)+mean, 0.001)
		clearIn = min(max(Seconds(share)*delay, clearIn), slowClearing)
	}
	n.clearing = float64(d.ready.count()+int64(p.running-p.hung)) * mean / float64(clearIn)
	return n
}

// requeueDelay returns how long a key that has requeued itself waits.
func (d *Diagnosis) requeueDelay() Seconds {
	asked := d.evidence.Requeues.Delay
	if polling := d.settings.Limits.Polling; polling != nil {
		interval, _, threshold := policy.PollingOf(polling)
		if interval > 0 && asked.duration() >= threshold {
			return Seconds(interval.Seconds())
		}
	}
	return asked
}

// steady returns the workers that keep up once the backlog is gone.
func (n need) steady() int32 {
	return wholeWorkers(headroom * (n.arriving + n.polling))
}

// total returns the workers that also clear the backlog. Its keys are among those that poll.
func (n need) total() int32 {
	return max(n.steady(), wholeWorkers(headroom*n.arriving+n.clearing))
}

// wholeWorkers rounds up, but not for the noise in a figure.
func wholeWorkers(workers float64) int32 {
	return int32(min(max(math.Ceil(0.97*workers), 0), mostWorkers))
}

// nextStep bounds a rise, since nothing shows what a service can take until it has been tried, and some
// do not recover from far too much.
func (d *Diagnosis) nextStep(wanted int32) int32 {
	limit := int64(d.pool.limit)
	most := max(2*limit, min(4*limit, someWorkers))
	if limit < manyWorkers {
		n := d.need()
		justified := int64(n.steady())
		if justified > 4*limit {
			// Keys that requeue themselves at once would justify any limit.
			justified = int64(wholeWorkers(headroom * n.arriving))
		}
		// Hung work puts no load on a service.
		most = max(most, min(justified+4*int64(d.pool.hung), 4*limit))
	}
	// No more are of use than there are keys.
	most = min(most, limit+d.ready.count(), int64(d.mostAllowed()))
	return min(wanted, int32(most))
}

// mostAllowed returns the highest value that the full limit can have.
func (d *Diagnosis) mostAllowed() int32 {
	if d.settings.Ceiling > 0 && d.budget == nil && !d.pool.isAsync() {
		return min(d.settings.Ceiling, mostWorkers)
	}
	return mostWorkers
}
