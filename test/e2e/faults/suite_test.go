// Package faults breaks things around real processes while a load runs. The simulated cloud checks
// that no limit is passed, and that every object ends at its last generation.
//
// Each fault happens once, in an order and with limits and a load that -seed decides. With -soak
// they then go on for that long, and the hosts' heaps and goroutines must stay flat.
package faults

import (
	"context"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/internal/testrig/suite"
)

var (
	seed = flag.Uint64("seed", 1, "Decides the order of the faults, the limits and the load.")
	soak = flag.Duration("soak", 0, "How long to go on with faults after each has happened once.")
)

func TestFaults(t *testing.T) {
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	suite.Run(t, "Faults")
}

var _ = Describe("Under a load", Ordered, func() {
	random := rand.New(rand.NewPCG(*seed, 0))
	w := &world{random: random}

	BeforeAll(func(ctx context.Context) {
		// The webhook warns of each of 1,000 policies.
		log.SetLogger(logr.Discard())
		w.start(ctx)
	})
	JustAfterEach(func(ctx context.Context) {
		if CurrentSpecReport().Failed() {
			w.describe(ctx)
		}
	})

	for _, f := range round(random) {
		It("limits hold when "+f.name, f.labels, func(ctx context.Context) { w.suffer(ctx, f) })
	}

	if *soak > 0 {
		It("heap and goroutines stay flat while the faults go on", func(ctx context.Context) { w.soak(ctx, *soak) })
	}

	It("every object ends reconciled at its last generation", func(ctx context.Context) {
		w.load.stop()
		w.expectReconciled(ctx)
		w.expectWithinBounds()
		w.expectEnforced(ctx)
	})
})
