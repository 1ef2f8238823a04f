package library

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/journal"
	"github.com/sluice/sluice/pkg/sluice"
)

// Each hold here lasts an hour, so only an edit of the policy or of an object can end it.
var _ = Describe("Pacing", func() {
	var h *host
	var attempts *journal.Journal
	BeforeEach(func(ctx context.Context) {
		h = newHost(ctx)
		attempts = &journal.Journal{}
	})

	touch := func(ctx context.Context, round int) {
		GinkgoHelper()
		patch(ctx, bucketNamed(h.name, "b-0"), fmt.Sprintf(`{"metadata": {"labels": {"round": "%d"}}}`, round))
	}

	It("by debounce makes one reconcile of a burst of events", func(ctx context.Context) {
		h.write(ctx, "debounce: {quietPeriod: 1h}")
		keys := h.run(failing(attempts, nil))
		// A key that is due before the queue has this policy stays due.
		keys.add()
		h.enforce(ctx, "debounce: {quietPeriod: 1h, maxWait: 10h}")
		for range 10 {
			keys.add(requests("a", 3)...)
		}
		createBuckets(ctx, h.name, "b", 1)
		h.awaitWaiting(v1alpha1.WaitDebounce, 4)
		Expect(attempts.All()).To(BeEmpty())
		Expect(scrape(h.name)).To(HaveKeyWithValue("sluice_limit{limit=debounce_max_wait_seconds}", 36000.0))

		h.enforce(ctx, "debounce: {quietPeriod: 10ms}")
		Eventually(attempts.All).Should(HaveLen(4))
		Consistently(attempts.All).Should(HaveLen(4))
	})

	It("by minInterval holds an object's next start, and no other object's", func(ctx context.Context) {
		h.write(ctx, "minInterval: 1h")
		createBuckets(ctx, h.name, "b", 1)
		h.run(failing(attempts, nil))
		Eventually(attempts.All).Should(HaveLen(1))
		touch(ctx, 1)
		createBuckets(ctx, h.name, "other", 1)
		h.awaitWaiting(v1alpha1.WaitMinInterval, 1)
		Eventually(attempts.All).Should(HaveExactElements("b-0", "other-0"))

		h.enforce(ctx, "minInterval: 0s")
		Eventually(attempts.All).Should(HaveExactElements("b-0", "other-0", "b-0"))
	})

	It("by rateLimit starts a burst and holds the rest", func(ctx context.Context) {
		h.write(ctx, "rateLimit: {count: 1, per: 1h, burst: 4}")
		h.run(failing(attempts, nil)).add(requests("a", 10)...)
		h.awaitWaiting(v1alpha1.WaitRateLimit, 6)
		Eventually(attempts.All).Should(HaveLen(4))

		h.enforce(ctx, "rateLimit: {count: 100}")
		Eventually(attempts.All).Should(HaveLen(10))
	})

	It("by quietRetries hides so many Busy errors, and no more", func(ctx context.Context) {
		h.write(ctx, "backoff: {baseDelay: 1h, maxDelay: 1h, quietRetries: 3}")
		var work gate
		h.run(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			work.pass(ctx, request.Name)
			return reconcile.Result{}, fmt.Errorf("leasing: %w", sluice.Busy(errRefused))
		})).add(requests("a", 1)...)
		Eventually(work.held).Should(Equal(1))
		work.release()
		h.awaitWaiting(v1alpha1.WaitBusy, 1)

		h.enforce(ctx, "backoff: {baseDelay: 1ms, maxDelay: 1ms, quietRetries: 3}")
		for _, errors := range []int{0, 0, 0, 1, 2} {
			Eventually(work.held).Should(Equal(1))
			Expect(h.logs.With("Reconciler error")).To(HaveLen(errors))
			Expect(scrape(h.name)).To(HaveKeyWithValue("controller_runtime_reconcile_errors_total{}", float64(errors)))
			work.release()
		}
	})

	DescribeTable("by quietConflicts decides whether the API server's 409 is an error",
		func(ctx context.Context, quiet bool, reason v1alpha1.WaitReason, errors int) {
			h.write(ctx, fmt.Sprintf("backoff: {baseDelay: 1h, maxDelay: 1h, quietConflicts: %t}", quiet))
			createBuckets(ctx, h.name, "b", 1)
			h.run(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				stale := bucketNamed(request.Namespace, request.Name)
				stale.ResourceVersion = "1"
				return reconcile.Result{}, h.GetClient().Update(ctx, stale)
			}))
			h.awaitWaiting(reason, 1)
			Expect(h.logs.With("Reconciler error")).To(HaveLen(errors))
		},
		Entry("when true", true, v1alpha1.WaitBusy, 0),
		Entry("when false", false, v1alpha1.WaitBackoff, 1),
	)

	It("by interruptedBy lets only an edit of the spec or a deletion end a backoff", func(ctx context.Context) {
		h.write(ctx, "backoff: {baseDelay: 1h, maxDelay: 1h, interruptedBy: SpecChange}")
		createBuckets(ctx, h.name, "b", 1)
		h.run(failing(attempts, errRefused))
		h.awaitWaiting(v1alpha1.WaitBackoff, 1)
		touch(ctx, 1)
		h.awaitWaiting(v1alpha1.WaitSpecChange, 1)
		Expect(attempts.All()).To(HaveLen(1))

		patch(ctx, bucketNamed(h.name, "b-0"), `{"spec": {"quotaGiB": 7}}`)
		Eventually(attempts.All).Should(HaveLen(2))
		h.awaitWaiting(v1alpha1.WaitBackoff, 1)
		touch(ctx, 2)
		h.awaitWaiting(v1alpha1.WaitSpecChange, 1)
		Expect(client.IgnoreNotFound(admin.Delete(ctx, bucketNamed(h.name, "b-0")))).To(Succeed())
		Eventually(attempts.All).Should(HaveLen(3))
	})

	It("by a Throttled error holds the whole controller, without a policy", func() {
		keys := h.run(failing(attempts, sluice.Throttled(errRefused, time.Hour)))
		keys.add(requests("a", 5)...)
		h.awaitWaiting(v1alpha1.WaitThrottled, 5)
		Expect(attempts.All()).To(HaveLen(1))
	})
})
