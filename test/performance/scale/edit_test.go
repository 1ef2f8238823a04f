package scale

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

// BenchmarkApplyAndWait times kubectl apply and kubectl wait over two real processes of the
// example, beside the same two commands for an edit that changes nothing.
func BenchmarkApplyAndWait(b *testing.B) {
	log.SetLogger(logr.Discard())
	g, ctx := NewWithT(b), b.Context()
	cloud := simcloud.Start()
	defer cloud.Close()
	cluster, err := stack.Start(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(cluster.Stop()).To(Succeed()) }()
	g.Expect(cluster.StartOperator(ctx)).Error().NotTo(HaveOccurred())
	for _, name := range []string{"leader", "standby"} {
		g.Expect(cluster.StartExample(ctx, stack.Example{Name: name, CloudURL: cloud.URL(name), Args: []string{"--leader-elect"}})).
			Error().NotTo(HaveOccurred())
	}
	applyAndWait := func(limit int) time.Duration {
		start := time.Now()
		g.Expect(cluster.Apply(ctx, fmt.Sprintf(`
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata: {name: buckets}
spec: {target: {group: storage.example.com, kind: Bucket}, maxConcurrentReconciles: %d}`, limit))).Error().NotTo(HaveOccurred())
		g.Expect(cluster.Kubectl(ctx, "", "wait", "cpolicy/buckets", "--for=condition=Enforced")).Error().NotTo(HaveOccurred())
		return time.Since(start)
	}
	// The first edit is slow inside kubectl apply, before Sluice sees anything.
	applyAndWait(100)
	applyAndWait(1)

	var edited, unchanged []time.Duration
	for b.Loop() {
		for limit := 2; limit < 22; limit++ {
			edited = append(edited, applyAndWait(limit))
			unchanged = append(unchanged, applyAndWait(limit))
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, times := range map[string][]time.Duration{"edit": edited, "no-change": unchanged} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-median-ms")
		b.ReportMetric(times[len(times)-1].Seconds()*1000, name+"-max-ms")
	}
}
