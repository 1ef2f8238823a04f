package sluice_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// startUnmanaged starts a controller as Crossplane's engine does, with an event for each of five objects.
func startUnmanaged(t *testing.T, h *host, took time.Duration) (stop func()) {
	g := NewWithT(t)
	options, governed, err := sluice.Govern(h.mgr, &corev1.Pod{}, controller.Options{SkipNameValidation: ptr.To(true)},
		reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			h.call(ctx, h.edit(request.Name, func(*corev1.Pod) {}), "create "+request.Name, took, succeeds)
			return done, nil
		}), sluice.WithDefaults(v1alpha1.Limits{MaxInFlightAsync: ptr.To[int32](3)}))
	g.Expect(err).NotTo(HaveOccurred())
	options.Reconciler = governed
	c, err := controller.NewUnmanaged("restarted", options)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(c.Watch(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		for i := range 5 {
			queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: fmt.Sprint(i)}})
		}
		return nil
	}))).To(Succeed())
	ctx, stop := context.WithCancel(t.Context())
	go func() { g.Expect(c.Start(ctx)).To(Succeed()) }()
	pass(second)
	return stop
}

func TestCallsOutliveARestartOfTheirController(t *testing.T) {
	for name, gap := range map[string]time.Duration{"at once": 0, "after a while": second, "while the old one is stopping": -second / 10} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				h := startHost(t, "", creates)
				stop := startUnmanaged(t, h, time.Hour)
				for range 3 {
					if gap < 0 {
						time.AfterFunc(-gap, stop)
					} else {
						stop()
					}
					if gap > 0 {
						pass(gap)
					}
					stop = startUnmanaged(t, h, time.Hour)
				}
				g.Expect(sluice.Snapshot(h.mgr).Controllers).To(ContainElement(And(
					HaveField("Name", "restarted"), HaveField("Load.AsyncInFlight", BeEquivalentTo(3)))))

				pass(3 * time.Hour)
				for i, at := range seconds(0, 0, 0, 3600, 3600) {
					g.Expect(h.timesOf(fmt.Sprint("create ", i))).To(Equal([]time.Duration{at}))
				}
				g.Expect(h.timesOf("Succeeded")).To(HaveLen(5))
			})
		})
	}
}

func TestACallThatEndsWhileItsControllerIsStoppedIsNotMadeAgain(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", creates)
		startUnmanaged(t, h, 10*second)()
		pass(time.Minute)
		startUnmanaged(t, h, 10*second)
		g.Expect(h.timesOf("create 0")).To(HaveLen(1))
		g.Expect(h.timesOf("Succeeded")).To(HaveLen(3))
	})
}

func failsForGood(int) error { return reconcile.TerminalError(errCloud) }

func TestATerminalFailureStandsUntilTheSpecChanges(t *testing.T) {
	for _, returnsError := range []bool{false, true} {
		bubble(t, func(t *testing.T, g *WithT) {
			h := startHost(t, "", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
				if call := h.call(ctx, object, "create", second, failsForGood); returnsError {
					return done, call.Err
				}
				return done, nil
			})
			for range 3 {
				h.event("a")
				pass(10 * time.Hour)
			}
			g.Expect(h.timesOf("Failed")).To(Equal(seconds(1, 36000, 72000)))
			h.edit("a", newGeneration)
			h.event("a")
			pass(time.Hour)
			g.Expect(h.timesOf("create")).To(Equal(seconds(0, 108000)))
		})
	}
}

func TestATerminalFailureThatIsForgottenIsTriedAgainWhenAsked(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			h.call(ctx, object, "create", second, failsForGood).Forget()
			return done, nil
		})
		h.event("a")
		pass(time.Minute)
		h.event("a")
		g.Expect(h.timesOf("create")).To(Equal(seconds(0, 60)))
	})
}

func TestAPermitIsRefusedAfterATerminalFailureUntilTheSpecChanges(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h, permits := acquiring(t)
		h.event("a")
		(<-permits).Release(failsForGood(1))
		pass(time.Hour)
		h.event("a")
		g.Expect(permits).To(BeEmpty())
		h.edit("a", newGeneration)
		h.event("a")
		(<-permits).Cancel()
	})
}

func TestARecreatedObjectHasNoBackoffOfItsPredecessors(t *testing.T) {
	for _, limits := range []string{"", "backoff: {baseDelay: 5ms, maxDelay: 1000s}"} {
		for _, returnsError := range []bool{false, true} {
			bubble(t, func(t *testing.T, g *WithT) {
				h := startHost(t, limits, func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
					if call := h.call(ctx, object, "create "+string(object.UID), second, alwaysFails); returnsError {
						return done, call.Err
					}
					return done, nil
				})
				h.event("a")
				pass(4000 * second)
				g.Expect(h.timesOf("create a")).To(HaveLen(21))

				h.edit("a", func(object *corev1.Pod) { object.UID = "new" })
				h.event("a")
				pass(3 * second)
				g.Expect(h.timesOf("create new")).To(Equal(seconds(4000, 4001.005, 4002.015)))
			})
		}
	}
}

func TestChildrenOfTwoKindsThatShareANameKeepTheirOwnOutcomes(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "backoff: {baseDelay: 1h, maxDelay: 1h}", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			if h.call(ctx, object, "create", second, alwaysFails).State == sluice.Failed {
				secret := &corev1.Secret{}
				secret.Name = object.Name
				secret.UID = "secret"
				sluice.Async(ctx, secret, "create", func(context.Context) (int, error) { return h.note("secret"), nil })
			}
			return done, nil
		})
		h.event("a")
		pass(10 * second)
		g.Expect(h.timesOf("secret")).To(HaveLen(1))
		g.Expect(h.timesOf("create")).To(HaveLen(1))
	})
}
