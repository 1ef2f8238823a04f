package library

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/journal"
	"github.com/sluice/sluice/pkg/sluice"
)

var errRefused = errors.New("refused")

// failing records each attempt, and fails with the error.
func failing(attempts *journal.Journal, err error) reconcile.Func {
	return func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
		attempts.Add(request.Name)
		return reconcile.Result{}, err
	}
}

var _ = Describe("With kubectl alone", func() {
	var h *host
	BeforeEach(func(ctx context.Context) { h = newHost(ctx) })

	apply := func(ctx context.Context, settings string) {
		GinkgoHelper()
		Expect(plane.Apply(ctx, h.manifest(h.name, settings))).Error().NotTo(HaveOccurred())
		h.awaitPolicy(ctx, h.name)
	}
	remove := func(ctx context.Context) {
		GinkgoHelper()
		Expect(plane.Kubectl(ctx, "", "delete", "cpolicy", h.name)).Error().NotTo(HaveOccurred())
		Eventually(h.snapshot).Should(HaveField("Policies", BeEmpty()))
	}

	It("reconciles go to 1, 8, 500 and 2 and back to the code's 3, and another kind stays as it is", func(ctx context.Context) {
		var buckets, secrets gate
		var bucketKeys, secretKeys feed[reconcile.Request]
		three := controller.Options{MaxConcurrentReconciles: 3}
		Expect(h.builder().WithOptions(three).WatchesRawSource(&bucketKeys).Complete(buckets.endless())).To(Succeed())
		Expect(sluice.NewControllerManagedBy(h).For(&corev1.Secret{}).WithOptions(three).
			WatchesRawSource(&secretKeys).Complete(secrets.endless())).To(Succeed())
		h.start()
		bucketKeys.add(requests("a", 600)...)
		secretKeys.add(requests("a", 20)...)
		buckets.expectLimit(3)

		for _, limit := range []int{1, 8, 500, 2} {
			apply(ctx, fmt.Sprintf("maxConcurrentReconciles: %d", limit))
			buckets.expectLimit(limit)
			secrets.release()
		}
		remove(ctx)
		buckets.expectLimit(3)
		Expect(secrets.highest()).To(Equal(3))
	})

	It("async calls go to 1, 8, 500 and 2 and back to no cap", func(ctx context.Context) {
		var calls gate
		h.run(calls.endlessCalls()).add(requests("a", 600)...)
		calls.expectLimit(600)

		for _, limit := range []int{1, 8, 500, 2} {
			apply(ctx, fmt.Sprintf("maxInFlightAsync: %d", limit))
			calls.expectLimit(limit)
			h.awaitWaiting(v1alpha1.WaitAsyncSlot, 600-limit)
		}
		remove(ctx)
		calls.expectLimit(600)
	})

	It("new backoff bounds reach keys that already wait, and the code's come back", func(ctx context.Context) {
		var attempts journal.Journal
		var keys feed[reconcile.Request]
		hourly := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Hour, time.Hour)
		Expect(h.builder().WithOptions(controller.Options{RateLimiter: hourly}).WatchesRawSource(&keys).
			Complete(failing(&attempts, errRefused))).To(Succeed())
		h.start()
		keys.add(requests("a", 5)...)
		h.awaitWaiting(v1alpha1.WaitBackoff, 5)
		Consistently(attempts.All).Should(HaveLen(5))

		apply(ctx, "backoff: {baseDelay: 10ms, maxDelay: 50ms}")
		for _, key := range requests("a", 5) {
			Eventually(func() int { return len(attempts.With(key.Name)) }).Should(BeNumerically(">", 3))
		}

		remove(ctx)
		h.awaitWaiting(v1alpha1.WaitBackoff, 5)
		Consistently(attempts.All).Should(HaveLen(len(attempts.All())))
	})
})

var _ = Describe("A policy", func() {
	var h *host
	var work *gate
	BeforeEach(func(ctx context.Context) {
		h = newHost(ctx)
		work = &gate{}
	})

	It("pauses a controller, whose keys start on resuming with no further event", func(ctx context.Context) {
		h.write(ctx, "paused: true, maxConcurrentReconciles: 5")
		h.run(work).add(requests("a", 5)...)
		h.awaitWaiting(v1alpha1.WaitPaused, 5)
		Consistently(work.starts.All).Should(BeEmpty())
		Expect(scrape(h.name)).To(HaveKeyWithValue("sluice_paused{}", 1.0))

		h.enforce(ctx, "paused: false, maxConcurrentReconciles: 5")
		Eventually(work.held).Should(Equal(5))
	})

	It("stops applying at expiresAt, and uncovers the one below it", func(ctx context.Context) {
		h.write(ctx, "maxConcurrentReconciles: 4")
		pauseUntil := func(expiry time.Time) string {
			return h.manifest(h.name+"-pause", fmt.Sprintf("priority: 1, paused: true, expiresAt: %q", expiry.UTC().Format(time.RFC3339)))
		}
		Expect(store(ctx, pauseUntil(time.Now().Add(time.Hour)))).To(Succeed())
		h.run(work).add(requests("a", 9)...)
		h.awaitWaiting(v1alpha1.WaitPaused, 9)

		expiry := time.Now().Add(2 * time.Second).Truncate(time.Second)
		Expect(store(ctx, pauseUntil(expiry))).To(Succeed())
		Eventually(work.held).Should(Equal(4))
		Expect(time.Now()).To(BeTemporally(">=", expiry))
		Eventually(h.snapshot).Should(HaveField("Policies", HaveExactElements(HaveField("Name", h.name))))
	})

	It("overrides WithDefaults, and unset takes a setting back to it", func(ctx context.Context) {
		h.run(work.endless(), sluice.WithDefaults(v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](4)})).add(requests("a", 20)...)
		work.expectLimit(4)
		h.enforce(ctx, "maxConcurrentReconciles: 7")
		work.expectLimit(7)

		Expect(store(ctx, h.manifest(h.name+"-unset", "priority: 1, unset: [maxConcurrentReconciles]"))).To(Succeed())
		h.awaitPolicy(ctx, h.name+"-unset")
		work.expectLimit(4)
	})

	It("is logged when it decides a limit, and not when it loses", func(ctx context.Context) {
		h.run(idle)
		h.enforce(ctx, "maxConcurrentReconciles: 7")
		Expect(store(ctx, h.manifest(h.name+"-weak", "priority: -1, maxConcurrentReconciles: 9"))).To(Succeed())
		h.awaitPolicy(ctx, h.name+"-weak")
		Expect(h.logs.With("Applying policies")).To(HaveExactElements(ContainSubstring("maxConcurrentReconciles: 7")))
	})

	It("never passes WithCeiling", func(ctx context.Context) {
		h.write(ctx, "maxConcurrentReconciles: 15")
		h.run(work.endless(), sluice.WithCeiling(3)).add(requests("a", 20)...)
		work.expectLimit(3)
		Expect(h.controller()).To(And(HaveField("Ceiling", int32(3)), HaveField("Limits.MaxConcurrentReconciles", HaveValue(BeEquivalentTo(3)))))
	})

	It("replaces the budget that WithBudget shares between controllers", func(ctx context.Context) {
		budget := sluice.WithBudget(v1alpha1.Budget{MaxConcurrentReconciles: ptr.To[int32](2)})
		var first, second feed[reconcile.Request]
		ten := controller.Options{MaxConcurrentReconciles: 10}
		Expect(h.builder(budget).WithOptions(ten).WatchesRawSource(&first).Complete(work.endless())).To(Succeed())
		Expect(h.builder(budget).Named("second").WithOptions(ten).WatchesRawSource(&second).Complete(work.endless())).To(Succeed())
		h.start()
		first.add(requests("a", 20)...)
		second.add(requests("b", 20)...)
		work.expectLimit(2)

		Expect(store(ctx, fmt.Sprintf(`{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s},
			spec: {target: {group: "*", kind: "*", operator: %[1]s}, budget: {maxConcurrentReconciles: 13}}}`, h.name))).To(Succeed())
		h.awaitPolicy(ctx, h.name)
		work.expectLimit(13)
		h.lift(ctx)
		work.expectLimit(2)
	})
})
