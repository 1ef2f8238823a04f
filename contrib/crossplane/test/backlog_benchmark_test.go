package provider_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

var (
	backlogSize = flag.Int("backlog.resources", 6000, "number of resources to create")
	backlogCap  = flag.Int("backlog.cap", 500, "maxInFlightAsync")
	callTime    = flag.Duration("backlog.call-time", 30*time.Second, "how long the simulated cloud takes over a create")
	callMemory  = flag.Int("backlog.call-memory", 1<<20, "bytes that a simulated create holds")
)

// BenchmarkBacklog starts a provider over a backlog of resources, and runs until all are ready.
// Run it with -benchtime=1x.
func BenchmarkBacklog(b *testing.B) {
	RegisterFailHandler(func(message string, _ ...int) { panic(message) })
	for _, name := range []string{"upjet", "sluice"} {
		b.Run(name, func(b *testing.B) {
			startControlPlane()
			defer func() { Expect(plane.Stop()).To(Succeed()) }()
			benchmarkBacklog(b, &provider{stock: name == "upjet", fullCost: true})
		})
	}
}

func benchmarkBacklog(b *testing.B, p *provider) {
	defer p.run()()
	p.cloud.Behave(func(_ context.Context, verb cloud.Verb, _ string) error {
		if verb == cloud.Create {
			held := bytes.Repeat([]byte{1}, *callMemory)
			time.Sleep(*callTime)
			runtime.KeepAlive(held)
		}
		return nil
	})
	p.applyPolicy(fmt.Sprint("maxInFlightAsync: ", *backlogCap))
	things := p.watch(sdkKind)
	things.create(numbered("thing", *backlogSize)...)
	runtime.GC()
	reconciles := counter("controller_runtime_reconcile_total", "")
	conflicts := counter("rest_client_requests_total", "409")
	var peakMemory atomic.Uint64
	go sampleMemory(b.Context(), &peakMemory)

	b.ResetTimer()
	p.setUp(sdkKind)
	Eventually(things.that(settled), time.Hour, time.Second).Should(HaveLen(*backlogSize))
	b.StopTimer()

	calls := p.cloud.Calls(cloud.Create)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds(), "total-s")
	b.ReportMetric(float64(len(calls)), "creates")
	b.ReportMetric(float64(cloud.Peak(calls)), "peak-calls")
	b.ReportMetric(float64(peakMemory.Load())/(1<<20), "peak-MiB")
	b.ReportMetric(counter("controller_runtime_reconcile_total", "")-reconciles, "reconciles")
	b.ReportMetric(counter("rest_client_requests_total", "409")-conflicts, "conflicts")
	if !p.stock {
		b.ReportMetric(100*slotUse(calls, *backlogCap), "slot-use-%")
	}
}

// slotUse is the share of the slots' time that the cloud spends on calls, from when every slot has
// been used once until the backlog is empty.
func slotUse(calls []cloud.Call, slots int) float64 {
	from := calls[slots-1].Start
	to := calls[len(calls)-1].Start
	var busy time.Duration
	for _, call := range calls {
		busy += max(0, min(call.End.Sub(from), to.Sub(from))-max(call.Start.Sub(from), 0))
	}
	return float64(busy) / float64(slots) / float64(to.Sub(from))
}

// sampleMemory tracks the peak of the live heap plus stacks.
func sampleMemory(ctx context.Context, peak *atomic.Uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for ctx.Err() == nil {
		metrics.Read(samples)
		peak.Store(max(peak.Load(), samples[0].Value.Uint64()+samples[1].Value.Uint64()))
		time.Sleep(100 * time.Millisecond)
	}
}

// counter sums a counter's series, or those with a status code.
func counter(name, code string) (sum float64) {
	families, err := ctrlmetrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, series := range family.GetMetric() {
			matches := code == ""
			for _, label := range series.GetLabel() {
				matches = matches || label.GetName() == "code" && label.GetValue() == code
			}
			if matches && family.GetName() == name {
				sum += series.GetCounter().GetValue()
			}
		}
	}
	return sum
}
