package provider_test

import (
	"flag"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
)

var (
	slowSize   = flag.Int("slow.resources", 6000, "number of resources to create, half in each scope")
	slowRate   = flag.Int("slow.rate", 10, "--max-reconcile-rate of the slow provider")
	raisedRate = flag.Int("slow.raised", 50, "--max-reconcile-rate that the recipe matches")
)

// BenchmarkSlowProvider times a provider whose calls are quick, so that its own limits hold it back,
// first without Sluice and then with it. Run it with -benchtime=1x.
func BenchmarkSlowProvider(b *testing.B) {
	RegisterFailHandler(func(message string, _ ...int) { panic(message) })
	compare := func(b *testing.B, stockRate int, policy string) {
		stock := timeBothScopes(b, "upjet", &provider{stock: true, reconcileRate: stockRate}, "")
		governed := timeBothScopes(b, "sluice", &provider{newManager: true, reconcileRate: *slowRate}, policy)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(governed)/float64(stock), "time-ratio")
	}
	b.Run("no-policy", func(b *testing.B) { compare(b, *slowRate, "") })
	b.Run("recipe", func(b *testing.B) { compare(b, *raisedRate, recipe(*raisedRate)) })
}

// timeBothScopes starts the controllers over a backlog, and runs until each resource is ready or stuck.
// It applies the policy, if there is one, when 1% of the resources have been created.
func timeBothScopes(b *testing.B, name string, p *provider, policy string) time.Duration {
	startControlPlane()
	defer func() { Expect(plane.Stop()).To(Succeed()) }()
	p.fullCost = true
	defer p.run()()
	scopes := []*things{p.watch(sdkKind), p.watch(clusterKind)}
	names := numbered("thing", *slowSize/2)
	for _, things := range scopes {
		things.create(names...)
	}
	reconciles := counter("controller_runtime_reconcile_total", "")

	began := time.Now()
	for _, things := range scopes {
		p.setUp(things.kind)
	}
	if policy != "" {
		Eventually(p.cloud.Len, time.Hour).Should(BeNumerically(">=", *slowSize/100))
		p.applyPolicy(policy)
	}
	finished := func(thing apis.Object) bool { return settled(thing) || stuck(thing) }
	for _, things := range scopes {
		Eventually(things.that(finished), 2*time.Hour, 200*time.Millisecond).Should(HaveLen(len(names)))
	}
	took := time.Since(began)

	b.ReportMetric(took.Seconds(), name+"-s")
	b.ReportMetric(counter("controller_runtime_reconcile_total", "")-reconciles, name+"-reconciles")
	b.ReportMetric(float64(p.cloud.Reads()), name+"-reads")
	stuckNames := append(scopes[0].that(stuck)(), scopes[1].that(stuck)()...)
	b.ReportMetric(float64(len(stuckNames)), name+"-stuck")
	if !p.stock {
		Expect(stuckNames).To(BeEmpty(), "with Sluice, every resource must become ready")
	}
	return took
}

// stuck means that Crossplane has stopped until a person removes an annotation. It has been seen
// in the stock provider under load, and the benchmark would otherwise never end.
func stuck(thing apis.Object) bool {
	return strings.Contains(thing.GetCondition(xp.TypeSynced).Message, "cannot determine creation result")
}
