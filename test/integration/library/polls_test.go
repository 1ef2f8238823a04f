package library

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// The limiter's tests have the exact instants. These show that each field gets there from a policy.
var _ = Describe("Polls, timeouts and retries", func() {
	var work *gate
	BeforeEach(func() { work = &gate{} })

	// returning runs a reconciler that ends the same way each time.
	returning := func(h *host, result reconcile.Result, err error) *feed[reconcile.Request] {
		return h.run(reconcile.Func(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
			work.starts.Add(request.Name)
			return result, err
		}))
	}

	It("polling.interval reaches a poll that waits, unless it is under the threshold", func(ctx context.Context) {
		h := newHost(ctx)
		returning(h, reconcile.Result{RequeueAfter: time.Hour}, nil).add(requests("a", 1)...)
		h.enforce(ctx, "polling: {interval: 10ms, threshold: 2h}")
		h.awaitWaiting(v1alpha1.WaitScheduled, 1)
		Consistently(work.starts.All).Should(HaveLen(1))
		h.enforce(ctx, "polling: {interval: 10ms, jitterPercent: 50}")
		Eventually(func() int { return len(work.starts.All()) }).Should(BeNumerically(">", 3))
	})

	It("reconcileTimeout reaches reconciles that hang, so that the keys behind them run", func(ctx context.Context) {
		h := newHost(ctx)
		keys := h.run(work)
		keys.add(requests("a", 3)...)
		h.awaitWaiting(v1alpha1.WaitConcurrency, 2)
		h.enforce(ctx, "reconcileTimeout: 50ms, backoff: {baseDelay: 1h, maxDelay: 1h}")
		h.awaitWaiting(v1alpha1.WaitBackoff, 3)
		Expect(h.logs.With("ran past reconcileTimeout")).To(HaveLen(3))
	})

	It("async.timeout reaches a call that runs", func(ctx context.Context) {
		h := newHost(ctx)
		h.run(work.endlessCalls()).add(requests("a", 1)...)
		Eventually(work.held).Should(Equal(1))
		h.enforce(ctx, "async: {timeout: 50ms}")
		Eventually(func() int { return len(work.starts.All()) }).Should(BeNumerically(">", 1))
	})

	It("backoff.retryRate holds retries until it is lifted", func(ctx context.Context) {
		h := newHost(ctx)
		keys := returning(h, reconcile.Result{}, errors.New("failed"))
		h.enforce(ctx, "backoff: {retryRate: {count: 1, per: 24h}}")
		keys.add(requests("a", 5)...)
		Eventually(work.starts.All).Should(HaveLen(6))
		h.awaitWaiting(v1alpha1.WaitRetryRate, 5)
		h.lift(ctx)
		Eventually(func() int { return len(work.starts.All()) }).Should(BeNumerically(">", 10))
	})

	It("backoff.maxRetryAfter shortens a wait that a service asked for", func(ctx context.Context) {
		h := newHost(ctx)
		returning(h, reconcile.Result{}, sluice.Throttled(nil, 24*time.Hour)).add(requests("a", 1)...)
		h.awaitWaiting(v1alpha1.WaitThrottled, 1)
		h.enforce(ctx, "backoff: {maxRetryAfter: 10ms}")
		Eventually(func() int { return len(work.starts.All()) }).Should(BeNumerically(">", 2))
	})
})
