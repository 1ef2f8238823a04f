package library

import (
	"context"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/pkg/sluice"
)

type baseKey struct{}

var _ = Describe("Workers that join later", func() {
	const workers = 8
	var h *host
	var work *gate

	// start has every worker take one key, and returns once all are at the gate.
	start := func(ctx context.Context, assemble assembly, options controller.Options, then reconcile.Func) {
		GinkgoHelper()
		work = &gate{}
		work := work
		h = newHost(ctx, func(s *setup) {
			s.manager.BaseContext = func() context.Context { return context.WithValue(context.Background(), baseKey{}, "base") }
		})
		h.write(ctx, "maxConcurrentReconciles: 8, backoff: {baseDelay: 1h, maxDelay: 1h}")
		var keys feed[reconcile.Request]
		Expect(assemble(h, options, &keys, reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			work.pass(context.WithoutCancel(ctx), request.Name)
			return then(ctx, request)
		}))).To(Succeed())
		h.start()
		DeferCleanup(work.open)
		keys.add(requests("a", workers)...)
		Eventually(work.held).Should(Equal(workers))
	}
	greet := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		log.FromContext(ctx).Info("Hello", "id", controller.ReconcileIDFromContext(ctx), "value", ctx.Value(baseKey{}))
		return reconcile.Result{}, nil
	})

	DescribeTable("log as a stock controller does, each with a reconcile ID and the manager's values", func(ctx context.Context, assemble assembly) {
		uid, varying := regexp.MustCompile(`[0-9a-f-]{36}`), regexp.MustCompile(`[0-9a-f-]{36}|host-\d+`)
		greetings := func(assemble assembly, options controller.Options) (lines []string) {
			start(ctx, assemble, options, greet)
			work.open()
			Eventually(h.logs.With).WithArguments("Hello").Should(HaveLen(workers))
			ids := map[string]bool{}
			for _, line := range h.logs.With("Hello") {
				ids[uid.FindString(line)] = true
				lines = append(lines, varying.ReplaceAllString(line, "*"))
			}
			Expect(ids).To(HaveLen(workers))
			Expect(h.logs.With("Starting Controller")).To(HaveLen(1))
			return lines
		}
		Expect(greetings(assemble, controller.Options{})).To(ConsistOf(greetings(ungoverned, controller.Options{MaxConcurrentReconciles: workers})))
	},
		Entry("with the builder", withBuilder),
		Entry("with Govern", withStockBuilder),
	)

	It("keep to ReconciliationTimeout and RecoverPanic", func(ctx context.Context) {
		start(ctx, withBuilder, controller.Options{ReconciliationTimeout: 50 * time.Millisecond},
			func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				<-ctx.Done()
				panic(ctx.Err())
			})
		work.open()
		Eventually(h.logs.With).WithArguments("panic: context deadline exceeded [recovered]").Should(HaveLen(workers))
		Expect(scrape(h.name)).To(HaveKeyWithValue("controller_runtime_reconcile_panics_total{}", float64(workers)))
	})

	It("have their contexts cancelled when the manager stops, and are waited for", func(ctx context.Context) {
		var stubborn gate
		start(ctx, withBuilder, controller.Options{}, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			<-ctx.Done()
			// The first key has the controller's own worker, which would hide the others.
			if request.Name != "a-0" {
				stubborn.pass(context.WithoutCancel(ctx), request.Name)
			}
			return reconcile.Result{}, nil
		})
		defer stubborn.open()
		work.open()
		h.cancel()
		Eventually(stubborn.held).Should(Equal(workers - 1))
		Consistently(h.exited).ShouldNot(BeClosed())
		stubborn.open()
		Expect(h.exit()).To(Succeed())
	})
})

var _ = Describe("The metrics", func() {
	// steady returns the series whose values do not depend on time, and of the others only the names.
	steady := func(name string) map[string]float64 {
		series := scrape(name)
		maps.DeleteFunc(series, func(key string, _ float64) bool { return strings.HasPrefix(key, "sluice_") })
		for _, key := range []string{"workqueue_unfinished_work_seconds{}", "workqueue_longest_running_processor_seconds{}"} {
			series[key] = min(math.Ceil(series[key]), 1)
		}
		return series
	}

	DescribeTable("of controller-runtime equal a stock controller's, also after workers have grown", func(ctx context.Context, priorities bool) {
		var hosts [2]*host
		var gates [2]gate
		for i, assemble := range []assembly{ungoverned, withBuilder} {
			h := newHost(ctx)
			createBuckets(ctx, h.name, "old", 20)
			options := controller.Options{MaxConcurrentReconciles: 8, UsePriorityQueue: &priorities}
			if i == 1 {
				options.MaxConcurrentReconciles = 1
				h.write(ctx, "maxConcurrentReconciles: 8")
			}
			var failed sync.Map
			var keys feed[reconcile.Request]
			Expect(assemble(h, options, &keys, reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				gates[i].pass(ctx, request.Name)
				_, again := failed.LoadOrStore(request, true)
				switch {
				case request.Name == "a-0" && !again:
					return reconcile.Result{}, errRefused
				case request.Name == "a-1" && !again:
					return reconcile.Result{RequeueAfter: 10 * time.Millisecond}, nil
				case request.Name == "a-2":
					return reconcile.Result{}, reconcile.TerminalError(errRefused)
				}
				return reconcile.Result{}, nil
			}))).To(Succeed())
			h.start()
			Eventually(gates[i].held).Should(Equal(8))
			keys.add(slices.Concat(requests("a", 5), requests("a", 2))...)
			hosts[i] = h
		}
		expectEqual := func(key string, value float64) {
			GinkgoHelper()
			Eventually(func(g Gomega) {
				stock := steady(hosts[0].name)
				g.Expect(stock).To(HaveKeyWithValue(key, value))
				g.Expect(steady(hosts[1].name)).To(BeComparableTo(stock))
			}).WithPolling(100 * time.Millisecond).Should(Succeed())
		}
		expectEqual("controller_runtime_active_workers{}", 8)
		gates[0].open()
		gates[1].open()
		expectEqual("workqueue_work_duration_seconds{}", 27)
	},
		Entry("with the priority queue", true),
		Entry("with client-go's queue", false),
	)

	It("of Sluice give the limits, the work that runs and waits, and the outcomes of calls", func(ctx context.Context) {
		h := newHost(ctx)
		h.write(ctx, `maxConcurrentReconciles: 2, maxInFlightAsync: 3, async: {timeout: 1h},
			backoff: {baseDelay: 30m, maxDelay: 1h, jitterPercent: 10}`)
		var calls gate
		h.run(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			sluice.Async(ctx, bucketNamed(request.Namespace, request.Name), "put", func(ctx context.Context) (bool, error) {
				calls.pass(ctx, request.Name)
				if request.Name == "a-0" {
					panic("on purpose")
				}
				return true, map[string]error{"a-1": errRefused, "a-2": sluice.Busy(errRefused), "a-3": sluice.Throttled(errRefused, 0)}[request.Name]
			})
			return reconcile.Result{}, nil
		})).add(requests("a", 10)...)
		expectSeries := func(wanted map[string]float64) {
			GinkgoHelper()
			Eventually(func(g Gomega) {
				series := scrape(h.name)
				for key, value := range wanted {
					g.Expect(series).To(HaveKeyWithValue(key, value))
				}
			}).Should(Succeed())
		}
		expectSeries(map[string]float64{
			"sluice_limit{limit=max_concurrent_reconciles}": 2, "sluice_limit{limit=max_in_flight_async}": 3,
			"sluice_limit{limit=async_timeout_seconds}": 3600, "sluice_limit{limit=backoff_base_delay_seconds}": 1800,
			"sluice_limit{limit=backoff_max_delay_seconds}": 3600, "sluice_limit{limit=backoff_jitter_percent}": 10,
			"sluice_running{work=async}": 3, "sluice_running{work=reconcile}": 0, "sluice_waiting_keys{reason=AsyncSlot}": 7,
			"sluice_paused{}": 0, "sluice_async_overdue{}": 0, "sluice_policies_readable{}": 1,
		})
		calls.open()
		expectSeries(map[string]float64{
			"sluice_async_calls_total{outcome=succeeded}": 6, "sluice_async_calls_total{outcome=panic}": 1,
			"sluice_async_calls_total{outcome=failed}": 1, "sluice_async_calls_total{outcome=busy}": 1,
			"sluice_async_calls_total{outcome=throttled}": 1, "sluice_wait_seconds{work=async}": 10,
			"sluice_running{work=async}": 0, "sluice_waiting_keys{reason=AsyncSlot}": 0,
		})
		Expect(scrape(h.name)).NotTo(HaveKey("sluice_limit{limit=rate_per_second}"))
	})
})
