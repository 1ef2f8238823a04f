package faults

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/testrig/stack"
)

const sampleInterval = 2 * time.Second

// trend is the samples of one metric of one process. It is flat if its floor rises by slack at most.
type trend struct {
	process *stack.Process
	metric  string
	slack   float64
	samples []float64
}

// floors returns the least sample of the first third and of the last. Faults raise the samples for
// a while, and only a leak raises the floor.
func (t *trend) floors() (first, last float64) {
	third := (len(t.samples) + 2) / 3
	return slices.Min(t.samples[:third]), slices.Min(t.samples[len(t.samples)-third:])
}

func (t *trend) flat() bool {
	first, last := t.floors()
	return first > 0 && last <= first+t.slack
}

// soak repeats the faults, and watches the hosts that are never restarted.
func (w *world) soak(ctx context.Context, length time.Duration) {
	var trends []*trend
	for _, process := range []*stack.Process{w.steady, w.unruly} {
		trends = append(trends,
			&trend{process: process, metric: "go_gc_heap_live_bytes", slack: 1.5 * (1 << 20)},
			&trend{process: process, metric: "go_goroutines", slack: 20},
		)
	}
	sampling, stop := context.WithCancel(ctx)
	defer stop()
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for tick := time.Tick(sampleInterval); sampling.Err() == nil; <-tick {
			for _, t := range trends {
				if page, err := scrape(sampling, t.process); err == nil {
					t.samples = append(t.samples, page.value(t.metric))
				}
			}
		}
	})

	suffered := 0
	var pending []fault
	for end := time.Now().Add(length); time.Now().Before(end); suffered++ {
		if len(pending) == 0 {
			pending = round(w.random)
		}
		By(pending[0].name)
		w.suffer(ctx, pending[0])
		pending = pending[1:]
	}
	stop()
	sampler.Wait()

	AddReportEntry("Faults", suffered)
	for _, t := range trends {
		first, last := t.floors()
		AddReportEntry(t.process.Name+" "+t.metric, fmt.Sprintf("floor %.0f in the first third, %.0f in the last", first, last))
	}
	for _, t := range trends {
		Expect(t.flat()).To(BeTrue(), "%s of %s is flat: %v", t.metric, t.process.Name, t.samples)
	}
}

func TestATrendIsFlatUnlessItsFloorRises(t *testing.T) {
	flat := func(samples ...float64) bool { return (&trend{slack: 5, samples: samples}).flat() }
	g := NewWithT(t)
	g.Expect(flat(50, 90, 55, 70, 99, 52)).To(BeTrue(), "spikes")
	g.Expect(flat(50, 90, 55, 70, 99, 56)).To(BeFalse(), "a leak")
	g.Expect(flat(0, 0, 0)).To(BeFalse(), "a metric that is missing")
}
