package advice_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/cli/diagnosis"
)

func TestFollowingTheAdviceMakesThingsBetter(t *testing.T) {
	ctrl.SetLogger(logr.Discard())
	c := startCluster(t)

	// The incidents mostly wait, so they all run at once. t.Parallel would allow one for each core.
	var all sync.WaitGroup
	defer all.Wait()
	for name, play := range map[string]func(*incident){
		"gain":         theGainAndItsEndArePlain,
		"client":       theClientsQPSIsNamedAndRaised,
		"stock-client": theQPSOfAStockClientIsNamed,
		"overload":     anOverloadedWebhookGetsFewerWorkers,
		"auto":         autoConcurrencyRecoversFromOverload,
		"lower-rate":   aLowerAPIRateIsWarnedOf,
		"hang":         hungReconcilesGetMoreWorkers,
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				g := NewWithT(t)
				g.SetDefaultEventuallyTimeout(10 * time.Minute)
				g.SetDefaultEventuallyPollingInterval(3 * time.Second)
				play(&incident{g, t, c, name})
			})
		})
	}
}

func theGainAndItsEndArePlain(in *incident) {
	in.startWebhook(roomy)
	in.startOperator(operator{workers: 1})
	at := map[int]diagnosis.Work{1: in.measure().Reconciles}
	in.follow(`(?s)Limited by: +maxConcurrentReconciles.*--max-concurrent-reconciles=4`)
	in.await("advise", `from 1 to 4\. That helped`)

	for _, limit := range []int{8, 32, 64} {
		in.set(fmt.Sprint("--max-concurrent-reconciles ", limit))
		at[limit] = in.measure().Reconciles
	}
	in.Expect(at[8].Done).To(BeNumerically(">", 3*at[1].Done))
	in.Expect(at[64].Done).To(BeNumerically("<", 1.5*at[32].Done))
	in.Expect(at[64].Mean).To(BeNumerically(">", at[32].Mean))
	in.await("advise", `(?s)from 32 to 64\. That .*More workers would not help`)
}

func theClientsQPSIsNamedAndRaised(in *incident) {
	in.startWebhook(roomy)
	in.startOperator(operator{workers: 32})
	in.await("top", `32/32 .* API client's QPS \(code\)`)
	before := in.measure().Reconciles
	in.follow(`(?s)More workers would not help.*--api-rate-limit=\d+`)
	in.await("advise", `apiRateLimit was set \(\d+ per 1s\)\. That helped`)
	in.Expect(in.measure().Reconciles.Done).To(BeNumerically(">", before.Done))
}

func theQPSOfAStockClientIsNamed(in *incident) {
	in.startWebhook(roomy)
	in.startOperator(operator{workers: 32, stockClient: true})
	advice := in.await("advise", `(?s)API client's QPS \(code\).*rest\.Config to \d+`)
	in.Expect(advice).NotTo(MatchRegexp(advisedCommand.String()), "no policy would work")
}

func anOverloadedWebhookGetsFewerWorkers(in *incident) {
	in.startWebhook(narrow)
	in.startOperator(operator{workers: 128, qps: -1})
	in.await("top", `128/128 .* failing reconciles`)
	// Other checks fail, since the Sluice operator is installed and does not run.
	doctor, _ := in.shell("kubectl sluice doctor")
	in.Expect(doctor).To(MatchRegexp(`warning +overload/overload: \d+ of its last \d+ reconciles failed`))

	in.follow(`(?s)Lower the limit.*--max-concurrent-reconciles=16`)
	in.await("advise", `(?s)Limited by: +maxConcurrentReconciles.*from 128 to 16\. .*They succeed now`)
}

func autoConcurrencyRecoversFromOverload(in *incident) {
	in.startWebhook(narrow)
	// It takes retries to tell an overload from broken objects, and they come after every first try.
	in.startOperator(operator{workers: 128, qps: -1, objects: 300})
	in.await("top", `128/128 .* failing reconciles`)
	in.set("--auto-concurrency 128")
	in.await("advise", `(?s)Limited by: +autoConcurrency.*autoConcurrency was set .* (That helped|Since then)`)
	in.await("top", `\] \d+/([1-9]|[1-7]\d) \(auto\)`)
}

func aLowerAPIRateIsWarnedOf(in *incident) {
	in.startWebhook(roomy)
	in.startOperator(operator{workers: 48, first: func(ctx context.Context, reader client.Reader, request ctrl.Request) error {
		return client.IgnoreNotFound(reader.Get(ctx, request.NamespacedName, &corev1.Secret{}))
	}})
	in.Eventually(func() diagnosis.Rate { return in.measure().API.Rate }).Should(BeNumerically(">", 8), "5 QPS for each of two kinds")
	in.Expect(in.set("--api-rate-limit 6")).To(MatchRegexp(`(?s)makes [\d.]+ API requests a second now.*6 a second is lower than`))

	in.follow(`(?s)Limited by: +apiRateLimit.*That slowed it down.*--from-code=apiRateLimit`)
	in.await("advise", `apiRateLimit was removed\. That helped`)
}

func hungReconcilesGetMoreWorkers(in *incident) {
	var (
		mu    sync.Mutex
		hangs = map[string]bool{}
	)
	in.startWebhook(roomy)
	in.startOperator(operator{workers: 4, first: func(ctx context.Context, _ client.Reader, request ctrl.Request) error {
		mu.Lock()
		hung := hangs[request.Name] || len(hangs) < 4
		if hung {
			hangs[request.Name] = true
		}
		mu.Unlock()
		if hung {
			<-ctx.Done()
		}
		return ctx.Err()
	}})
	in.await("top", `4/4 .* hung reconciles \(runners/runner-\d+, for \w+\)`)
	doctor, _ := in.shell("kubectl sluice doctor")
	in.Expect(doctor).To(MatchRegexp(`warning +hang/hang: 4 of its 4 reconciles seem to hang`))

	undo := in.follow(`--max-concurrent-reconciles=8`)
	in.await("advise", `from 4 to 8\. That helped`)
	in.Expect(in.shell(undo + " --timeout 2m")).To(ContainSubstring("Enforced by 1 process."))
	in.await("top", `4/4 .* hung reconciles`)
}
