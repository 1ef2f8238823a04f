package sluice_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/pkg/sluice"
)

var errConflict = apierrors.NewConflict(corev1.Resource("pods"), "a", errCloud)

// creates asks for a call of one second at every reconcile, as if its cache never showed the result.
func creates(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
	h.call(ctx, object, "create", second, succeeds)
	return done, nil
}

func TestTheCapBoundsCallsWhileOtherReconcilesGoOn(t *testing.T) {
	for limits, peak := range map[string]int{"maxInFlightAsync: 5,": 5, "": 500} {
		bubble(t, func(t *testing.T, g *WithT) {
			h := startHost(t, limits+"maxConcurrentReconciles: 10", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
				if object.Name != "plain" && object.Status.Phase == "" && h.call(ctx, object, "create", 2*second, succeeds).State == sluice.Succeeded {
					h.edit(object.Name, func(stored *corev1.Pod) { stored.Status.Phase = corev1.PodRunning })
				}
				return done, nil
			})
			for range 2 {
				for i := range 500 {
					h.event(fmt.Sprint(i))
				}
				pass(second / 2)
			}
			h.event("plain")
			g.Expect(h.load().AsyncInFlight).To(BeEquivalentTo(peak))
			pass(10 * time.Minute)

			g.Expect(h.timesOf("reconcile plain")).To(Equal(seconds(1)))
			g.Expect(h.timesOf("Succeeded")).To(HaveLen(500))
			starts := h.timesOf("create")
			g.Expect(starts).To(HaveLen(500))
			for i, at := range starts {
				g.Expect(at).To(Equal(time.Duration(i/peak) * 2 * second))
			}
		})
	}
}

func TestAFailingCallBacksOffWhateverReconcileReturns(t *testing.T) {
	for name, c := range map[string]struct {
		limits   string
		attempts []time.Duration
	}{
		"on a baseDelay":        {"backoff: {baseDelay: 1s, maxDelay: 1m}", seconds(0, 1, 3, 7, 15, 31, 63, 123, 183)},
		"on the code's limiter": {"", seconds(0, 0.005, 0.015, 0.035, 0.075, 0.155)},
	} {
		for _, returnsError := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", returning the error: ", returnsError), func(t *testing.T) {
				bubble(t, func(t *testing.T, g *WithT) {
					h := startHost(t, c.limits, func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
						if call := h.call(ctx, object, "create", time.Nanosecond, alwaysFails); returnsError {
							return done, call.Err
						}
						return done, nil
					})
					h.event("a")
					pass(slices.Max(c.attempts) + ms)
					attempts := h.timesOf("create")
					for i := range attempts {
						attempts[i] -= time.Duration(i) * time.Nanosecond
					}
					g.Expect(attempts).To(Equal(c.attempts))
					g.Expect(len(h.timesOf("Failed"))).To(BeNumerically(">=", len(attempts)))
				})
			})
		}
	}
}

func TestAFailureIsRepeatedUntilItsBackoffIsOverOrTheSpecChanges(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "backoff: {baseDelay: 1m, maxDelay: 1h}", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			h.call(ctx, object, "create", second, alwaysFails)
			return done, nil
		})
		h.event("a")
		pass(5 * second)
		h.event("a")
		pass(5 * second)
		h.edit("a", newGeneration)
		h.event("a")
		pass(time.Minute)
		g.Expect(h.timesOf("Failed")).To(Equal(seconds(1, 5, 11)))
		g.Expect(h.timesOf("create")).To(Equal(seconds(0, 10)))
	})
}

func TestAnEditDuringACallThatFailsIsTriedAtOnceAfterTheFailureIsSeen(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "backoff: {baseDelay: 1m, maxDelay: 1h}", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			h.call(ctx, object, "create", second, alwaysFails)
			return done, nil
		})
		h.event("a")
		h.edit("a", newGeneration)
		pass(time.Minute)
		g.Expect(h.timesOf("Failed")).To(Equal(seconds(1, 2)))
		g.Expect(h.timesOf("create")).To(Equal(seconds(0, 1)))
	})
}

func TestAFailureIsSeenEvenIfItsBackoffIsOverOrItsStatusWriteConflicts(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "minInterval: 10s", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			if h.call(ctx, object, "create", second, alwaysFails).State == sluice.Failed && h.note("write") == 1 {
				return done, errConflict
			}
			return done, nil
		})
		h.event("a")
		pass(35 * second)
		g.Expect(h.timesOf("Failed")).To(Equal(seconds(10, 20)))
		g.Expect(h.timesOf("create")).To(Equal(seconds(0, 30)))
	})
}

func TestReconcileSeesEachOutcomeOfCallsThatPanicExitAndFail(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		outcomes := make(chan string, 10)
		h := startHost(t, "maxInFlightAsync: 1", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			call := h.call(ctx, object, "create", second, func(attempt int) error {
				switch attempt {
				case 1:
					panic("boom")
				case 2:
					runtime.Goexit()
				case 3:
					return errCloud
				}
				return nil
			})
			if call.State != sluice.Running {
				outcomes <- fmt.Sprint(call.State, " ", call.Value, " ", call.Err)
			}
			return done, nil
		})
		h.event("a")
		pass(time.Minute)
		g.Expect(outcomes).To(HaveLen(4))
		g.Expect([]string{<-outcomes, <-outcomes, <-outcomes, <-outcomes}).To(Equal([]string{
			"Failed 0 async call panicked: boom", "Failed 0 async call panicked: runtime.Goexit", "Failed 0 the cloud said no", "Succeeded 4 <nil>",
		}))
		g.Expect(h.load()).To(BeZero())
	})
}

func TestASuccessIsRepeatedUntilItSettlesHoweverLongThatTakes(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "backoff: {baseDelay: 20m, maxDelay: 20m}", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			if h.call(ctx, object, "create", second, succeeds).State != sluice.Succeeded {
				return done, nil
			}
			switch h.note("write") {
			case 1:
				return done, errConflict
			case 2:
				return reconcile.Result{Requeue: true}, nil
			default:
				return done, nil
			}
		})
		h.event("a")
		pass(2 * time.Hour)
		g.Expect(h.timesOf("write")).To(Equal(seconds(1, 1201, 2401)))
		g.Expect(h.timesOf("create")).To(HaveLen(1))
	})
}

func TestARepeatOfASettledSuccessOnlyDelaysACallThatIsNeededAgain(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", creates)
		h.event("a")
		pass(20 * second)
		h.event("a")
		pass(time.Hour)
		g.Expect(h.timesOf("Succeeded")).To(Equal(seconds(1, 20, 32)))
		g.Expect(h.timesOf("create")).To(Equal(seconds(0, 31)))
	})
}

func TestASettledSuccessOutlivesItsTimeWhileTheKeyIsDue(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			if object.Name == "slow" {
				time.Sleep(time.Hour)
				return done, nil
			}
			return creates(ctx, h, object)
		})
		h.event("a")
		pass(2 * second)
		h.event("slow")
		h.event("a")
		pass(time.Hour)
		g.Expect(h.timesOf("Succeeded")).To(Equal(seconds(1, 3602)))
	})
}

func TestAnOutcomeThatNobodyAsksForGoesAfterTenMinutes(t *testing.T) {
	for wait, calls := range map[time.Duration]int{10*time.Minute - ms: 1, 10 * time.Minute: 2} {
		bubble(t, func(t *testing.T, g *WithT) {
			h := startHost(t, "", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
				if len(h.timesOf("reconcile a")) == 2 {
					return done, nil
				}
				return creates(ctx, h, object)
			})
			h.event("a")
			pass(second + wait)
			h.event("a")
			g.Expect(h.timesOf("create")).To(HaveLen(calls))
		})
	}
}

func TestForgetDropsAnOutcomeAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			h.call(ctx, object, "create", second, succeeds).Forget()
			return done, nil
		})
		h.event("a")
		pass(2 * second)
		h.event("a")
		g.Expect(h.timesOf("create")).To(Equal(seconds(0, 2)))
	})
}

func TestANewerGenerationStartsAfreshOnlyOnceTheCacheShowsTheStatusWrite(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		generations := make(chan int64, 20)
		h := startHost(t, "", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			if call := h.call(ctx, object, "apply", second, succeeds); call.State == sluice.Succeeded {
				generations <- call.Generation
				// The status write, which follows a write by someone else.
				object.ResourceVersion = "4"
			}
			return done, nil
		})
		h.event("a")
		h.edit("a", newGeneration)
		pass(1500 * ms)
		h.edit("a", newVersion)
		pass(second)
		g.Expect(h.timesOf("apply")).To(HaveLen(1), "the cache has moved, but not as far as the status write")

		// No event, as behind a predicate on the generation.
		h.edit("a", newVersion)
		pass(time.Hour)
		g.Expect(h.timesOf("Succeeded")).To(Equal(seconds(1, 1.1, 1.2, 1.4, 1.8, 2.6+1)))
		g.Expect(h.timesOf("apply")).To(Equal(seconds(0, 2.6)))
		g.Expect(<-generations).To(BeEquivalentTo(1))
	})
}

func TestARecreatedObjectNeverSeesItsPredecessorsOutcome(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", creates)
		h.event("a")
		pass(2 * second)
		h.edit("a", func(object *corev1.Pod) { object.UID = "another" })
		h.event("a")
		g.Expect(h.timesOf("create")).To(Equal(seconds(0, 2)))
	})
}

func TestOneCallRunsAtATimeForAnObject(t *testing.T) {
	for _, first := range []error{nil, sluice.Busy(errCloud)} {
		bubble(t, func(t *testing.T, g *WithT) {
			h := startHost(t, "backoff: {baseDelay: 1h, maxDelay: 1h}", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
				if object.Generation == 1 {
					h.call(ctx, object, "create", 10*second, func(int) error { return first })
				} else {
					h.call(ctx, object, "delete", second, succeeds)
				}
				return done, nil
			})
			h.event("a")
			pass(second)
			h.edit("a", newGeneration)
			h.event("a")
			pass(time.Minute)
			g.Expect(h.timesOf("Waiting")).To(Equal(seconds(1)))
			g.Expect(h.timesOf("delete")).To(Equal(seconds(10)))
		})
	}
}

func TestACallHasTheValuesOfItsReconcileAndItsOwnDeadline(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "async: {timeout: 1h}, backoff: {baseDelay: 5h, maxDelay: 5h}", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			ctx, cancel := context.WithTimeout(ctx, second)
			defer cancel()
			id := controller.ReconcileIDFromContext(ctx)
			call := sluice.Async(ctx, object, "create", func(ctx context.Context) (int, error) {
				g.Expect(controller.ReconcileIDFromContext(ctx)).To(And(Equal(id), Not(BeEmpty())))
				g.Expect(h.call(ctx, object, "nested", 0, succeeds).State).To(Equal(sluice.Succeeded), "a call is no reconcile")
				<-ctx.Done()
				return 0, ctx.Err()
			})
			if call.State == sluice.Failed {
				h.note(call.Err.Error())
			}
			return done, nil
		})
		h.event("a")
		pass(2 * time.Hour)
		g.Expect(h.timesOf("context deadline exceeded")).To(Equal(seconds(3600)))
	})
}

func TestANameReusedWithAnotherTypeIsAnErrorNotAPanic(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		errs := make(chan error, 1)
		h := startHost(t, "", func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
			if h.call(ctx, object, "create", second, succeeds).State == sluice.Succeeded {
				errs <- sluice.Async(ctx, object, "create", func(context.Context) (string, error) { return "", nil }).Err
			}
			return done, nil
		})
		h.event("a")
		g.Expect(<-errs).To(MatchError(ContainSubstring("give each call its own name")))
	})
}

func TestOutsideAGovernedReconcileWorkRunsInline(t *testing.T) {
	g := NewWithT(t)
	object := &corev1.Pod{}
	object.Generation = 7
	call := sluice.Async(t.Context(), object, "create", func(context.Context) (string, error) { return "id", nil })
	g.Expect(call).To(Equal(sluice.Call[string]{State: sluice.Succeeded, Value: "id", Generation: 7}))
	call.Forget()
	call = sluice.Async(t.Context(), object, "create", func(context.Context) (string, error) { panic("boom") })
	g.Expect(call.State).To(Equal(sluice.Failed))

	permit, ok := sluice.TryAcquire(t.Context(), object)
	g.Expect(ok).To(BeTrue())
	permit.Release(nil)
}

func TestAReconcilerThatExitsItsGoroutineLosesNeitherKeyNorWorker(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "backoff: {baseDelay: 1s, maxDelay: 1m}", func(_ context.Context, h *host, _ *corev1.Pod) (reconcile.Result, error) {
			if h.note("attempt") < 4 {
				runtime.Goexit()
			}
			return done, nil
		})
		h.event("a")
		pass(time.Hour)
		h.event("a")
		g.Expect(h.timesOf("attempt")).To(Equal(seconds(0, 1, 3, 7, 3600)))
	})
}
