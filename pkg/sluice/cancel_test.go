package sluice_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/pkg/sluice"
)

// cancelsStaleCalls makes a call of 30 minutes, which takes 5 s to notice a cancellation and then returns err.
func cancelsStaleCalls(err error) reconcileFunc {
	return func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error) {
		call := sluice.Async(ctx, object, "apply", func(ctx context.Context) (int, error) {
			h.note("apply")
			select {
			case <-time.After(30 * time.Minute):
				return 0, nil
			case <-ctx.Done():
				time.Sleep(5 * second)
				return 0, err
			}
		})
		h.note(fmt.Sprint(call.State, " ", call.Generation))
		if call.Generation < object.Generation {
			call.Cancel()
		}
		return done, nil
	}
}

func TestACallForAnOldSpecIsCancelledAndTheNewOneStartsWhenItHasReturned(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "maxInFlightAsync: 1, backoff: {baseDelay: 1h, maxDelay: 1h}", cancelsStaleCalls(context.Canceled))
		h.event("a")
		pass(time.Minute)
		h.edit("a", newGeneration)
		h.event("a")
		pass(time.Hour)
		g.Expect(h.timesOf("apply")).To(Equal(seconds(0, 65)))
		g.Expect(h.timesOf("Failed 1")).To(BeEmpty())
		g.Expect(h.timesOf("Succeeded 2")).To(Equal(seconds(1865)))
	})
}

func TestTheSuccessOfACancelledCallIsStillDelivered(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		h := startHost(t, "", cancelsStaleCalls(nil))
		h.event("a")
		pass(time.Minute)
		h.edit("a", newGeneration)
		h.event("a")
		pass(5 * second)
		g.Expect(h.timesOf("Succeeded 1")).To(Equal(seconds(65)))
	})
}
