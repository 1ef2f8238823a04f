package sluice_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

const everySecond = "backoff: {baseDelay: 1s, maxDelay: 1s"

func returns(err error) reconcileFunc {
	return func(context.Context, *host, *corev1.Pod) (reconcile.Result, error) { return done, err }
}

func TestPatientErrorsWrapAndCanBeWrapped(t *testing.T) {
	g := NewWithT(t)
	busy := fmt.Errorf("outer: %w", sluice.Busy(errCloud))
	throttled := fmt.Errorf("outer: %w", sluice.Throttled(errCloud, second))
	g.Expect([]error{busy, throttled}).To(HaveEach(And(MatchError(errCloud), MatchError("outer: the cloud said no"))))
	g.Expect([]bool{sluice.IsBusy(busy), sluice.IsBusy(throttled), sluice.IsBusy(nil)}).To(Equal([]bool{true, false, false}))
	g.Expect([]bool{sluice.IsThrottled(throttled), sluice.IsThrottled(busy)}).To(Equal([]bool{true, false}))
	g.Expect(sluice.Busy(nil)).To(MatchError("busy"))
}

func TestWhichFailuresAreRetriedQuietly(t *testing.T) {
	for name, c := range map[string]struct {
		backoff string
		err     error
		quiet   int
	}{
		"Busy, 20 times by default":      {"", fmt.Errorf("wrapped: %w", sluice.Busy(errCloud)), 20},
		"Busy, as often as is set":       {", quietRetries: 3", sluice.Busy(errCloud), 3},
		"a conflict with quietConflicts": {", quietConflicts: true", errConflict, 20},
		"not a conflict without it":      {"", errConflict, 0},
		"no other error":                 {", quietConflicts: true", errCloud, 0},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				h := startHost(t, everySecond+c.backoff+"}", returns(c.err))
				h.event("a")
				pass(29 * second)
				g.Expect(h.timesOf("reconcile a")).To(HaveLen(30))
				g.Expect(h.timesOf("error logged")).To(Equal(h.timesOf("reconcile a")[c.quiet:]))
			})
		})
	}
}

func TestACallThatReturnsATypedNilErrorOnlyFails(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			h.call(ctx, object, "create", second, func(int) error { return (*apierrors.StatusError)(nil) })
			return done, nil
		})
		h.event("a")
		pass(second)
		g.Expect(h.timesOf("Failed")).To(Equal(seconds(1)))
	})
}

func TestATerminalErrorIsNeverRetriedEvenIfBusy(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", returns(reconcile.TerminalError(sluice.Busy(errCloud))))
		h.event("a")
		pass(time.Hour)
		g.Expect(h.timesOf("reconcile a")).To(HaveLen(1))
		g.Expect(h.timesOf("error logged")).To(HaveLen(1))
	})
}

func TestARunnerThatRefusesWorkIsAnErrorOnlyFromTheTwentyFirstTime(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		runner := &sluice.SharedRunner[int]{MaxUses: 1, Open: func(context.Context) (int, error) { return 0, nil }}
		_, release, err := runner.Lease(t.Context())
		g.Expect(err).NotTo(HaveOccurred())
		h := startHost(t, everySecond+"}", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			h.call(ctx, object, "create", 0, func(int) error {
				_, _, err := runner.Lease(ctx)
				return err
			})
			return done, nil
		})
		h.event("a")
		pass(1500 * ms)
		h.event("a")
		g.Expect(h.timesOf("Waiting")).To(Equal(seconds(1.5)))
		g.Expect(h.load().Waiting).To(ConsistOf(v1alpha1.WaitingKeys{Reason: v1alpha1.WaitBusy, Count: 1}))
		pass(21 * second)
		release()
		pass(5 * second)
		g.Expect(h.timesOf("Failed")).To(Equal(seconds(20, 21, 22)))
		g.Expect(h.timesOf("Succeeded")).To(Equal(seconds(23)))
	})
}

func TestThrottledHoldsForItsTimeUpToAnHour(t *testing.T) {
	for retryAfter, retry := range map[time.Duration]float64{303 * second: 303, 1000 * time.Hour: 3600, 0: 1, -second: 1} {
		bubble(t, func(t *testing.T, g *WithT) {
			h := startHost(t, everySecond+"}", returns(fmt.Errorf("wrapped: %w", sluice.Throttled(errCloud, retryAfter))))
			h.event("a")
			pass(seconds(retry)[0])
			g.Expect(h.timesOf("reconcile a")).To(Equal(seconds(0, retry)))
		})
	}
}

func TestAdaptiveHearsA429ButNotARefusedEviction(t *testing.T) {
	eviction := apierrors.NewTooManyRequests("cannot evict", 0)
	eviction.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
	for err, lowered := range map[error]int32{apierrors.NewTooManyRequests("slow down", 1): 2, eviction: 0} {
		bubble(t, func(t *testing.T, g *WithT) {
			h := startHost(t, "maxConcurrentReconciles: 9, adaptive: {minConcurrency: 2}", returns(err))
			h.event("a")
			g.Expect(h.load().AdaptiveReconciles).To(Equal(lowered))
		})
	}
}

func TestCountAsFailedChangesTheCountsAndNotTheRetry(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, everySecond+"}", func(ctx context.Context, h *host, _ *corev1.Pod) (reconcile.Result, error) {
			if len(h.timesOf("reconcile a")) > 2 {
				return done, nil
			}
			sluice.CountAsFailed(ctx)
			return reconcile.Result{RequeueAfter: 3 * second}, nil
		})
		h.event("a")
		pass(10 * second)
		g.Expect(h.timesOf("reconcile a")).To(Equal(seconds(0, 3, 6)))
		g.Expect(h.timesOf("error logged")).To(BeEmpty())
		g.Expect(h.load().Recent.Reconciles).To(And(HaveField("Failed", int32(2)), HaveField("Succeeded", int32(1))))
	})
}

func TestCountAsFailedDoesNothingOutsideItsOwnReconcile(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		sluice.CountAsFailed(t.Context())
		var earlier []context.Context
		h := startHost(t, "", func(ctx context.Context, _ *host, _ *corev1.Pod) (reconcile.Result, error) {
			for _, ended := range earlier {
				sluice.CountAsFailed(ended)
			}
			earlier = append(earlier, ctx)
			return done, nil
		})
		h.event("a")
		pass(second)
		h.event("a")
		pass(second)
		g.Expect(h.load().Recent.Reconciles).To(And(HaveField("Failed", int32(0)), HaveField("Succeeded", int32(2))))
	})
}
