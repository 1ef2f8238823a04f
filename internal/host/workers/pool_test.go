package workers

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/host/metrics"
	"github.com/sluice/sluice/internal/limiter"
)

func TestAReconcilesContextEndsWithTheControllerAndNotWithItsBatch(t *testing.T) {
	series := metrics.NewController("operator", "controller", nil)
	defer series.Close()
	synctest.Test(t, func(t *testing.T) {
		contexts := make(chan context.Context, 1)
		pool := NewPool("controller", controller.TypedOptions[string]{
			LogConstructor: func(*string) logr.Logger { return logr.Discard() },
			Reconciler: reconcile.TypedFunc[string](func(ctx context.Context, _ string) (reconcile.Result, error) {
				contexts <- ctx
				return reconcile.Result{}, nil
			}),
		})
		pool.Inherit(context.Background())
		var batch *limiter.WorkerBatch[string]
		scheduler := limiter.NewScheduler()
		queue := limiter.NewQueue(scheduler, limiter.Config[string]{
			RateLimiter: workqueue.DefaultTypedItemBasedRateLimiter[string](), Observer: series.Observer(), Workers: 1,
			Grow: func(extra *limiter.WorkerBatch[string]) {
				batch = extra
				pool.Grow(extra)
			},
		})
		scheduler.Apply(map[limiter.Tunable]limiter.Limits{queue: {}})
		queue.Add("for the controller's own worker")
		queue.Add("for an extra one")
		key, _ := queue.Get()
		ctx := <-contexts
		derived, cancel := context.WithCancel(ctx)
		defer cancel()
		queue.Done(key)

		g := NewWithT(t)
		g.Expect(controller.ReconcileIDFromContext(ctx)).NotTo(BeEmpty())
		<-batch.Gone()
		time.Sleep(time.Hour)
		g.Expect(derived.Err()).To(Succeed())

		queue.ShutDown()
		pool.Stop()
		g.Expect(derived.Err()).To(MatchError(context.Canceled))
	})
}
