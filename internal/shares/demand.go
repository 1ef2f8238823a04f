package shares

import (
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

// demandWindow is how long a process keeps asking after its work has ended. It covers the gaps in a
// stream of work, but delays another process when the work moves there.
const demandWindow = 4 * time.Second

// Usage is a process's work under one sum, at one instant.
type Usage struct {
	// Running is the number of slots in use.
	Running int64
	// Blocked is how much more would run now without the budget.
	Blocked int64
	// Starts counts all the work that has started so far.
	Starts uint64
}

// demand turns usage into what to ask for.
type demand struct {
	recent  []sample
	starts  uint64
	sampled bool
}

type sample struct {
	at             time.Time
	wanted, starts int64
}

func (d *demand) update(now time.Time, limit Limit, usage Usage) int64 {
	latest := sample{at: now, wanted: usage.Running + usage.Blocked}
	// The count falls when a controller leaves.
	if d.sampled && usage.Starts > d.starts {
		latest.starts = int64(usage.Starts - d.starts)
	}
	d.starts = usage.Starts
	d.sampled = true
	if limit.Resource == v1alpha1.ResourceRate {
		// A backlog can use any rate.
		latest.wanted = min(usage.Blocked, 1) * limit.Amount
	}
	d.recent = append(slices.DeleteFunc(d.recent, func(s sample) bool { return now.Sub(s.at) >= demandWindow }), latest)

	var peak, starts int64
	for _, s := range d.recent {
		peak = max(peak, s.wanted)
		starts += s.starts
	}
	// Short work is over before a sample sees it.
	steady := min(starts, 1)
	if limit.Resource == v1alpha1.ResourceRate {
		// A quarter more, so that a steady stream does not keep running into its share.
		steady = int64(1.25 * float64(starts) * OnePerSecond / demandWindow.Seconds())
	}
	return min(max(peak, steady), limit.Amount)
}
