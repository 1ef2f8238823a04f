package sluice_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// runPods starts an operator whose one controller reconciles pods.
func (o *operator) runPods(options controller.Options, reconciler reconcile.Func) {
	o.Expect(o.builder("pod").For(&corev1.Pod{}).WithOptions(options).Complete(reconciler)).To(Succeed())
	o.start()
}

func TestARequestThatCannotMeetReconcileTimeoutTakesNoTokenFromItsClient(t *testing.T) {
	successes := func(own time.Duration, setting string) int32 {
		var count atomic.Int32
		withOperator(t, func(o *operator) {
			o.createPods("shop", "a", 2000)
			o.apply("timeout", "target: {kind: Pod}, "+setting)
			qps := flowcontrol.NewTokenBucketRateLimiter(5, 10)
			o.runPods(controller.Options{MaxConcurrentReconciles: 16, ReconciliationTimeout: own},
				func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
					err := qps.Wait(ctx)
					if err == nil {
						count.Add(1)
					}
					return reconcile.Result{}, err
				})
			pass(10 * second)
		})
		return count.Load()
	}
	stock := successes(second, "paused: false")
	g := NewWithT(t)
	g.Expect(stock).To(BeNumerically(">", 30))
	g.Expect(successes(0, "reconcileTimeout: 1s")).To(BeNumerically("~", stock, 5))
}

func TestATimeoutEndsOnlyTheContextOfItsOwnReconcile(t *testing.T) {
	for name, setFirst := range map[string]bool{"set before": true, "set while the other hangs": false} {
		t.Run(name, func(t *testing.T) {
			var ended atomic.Int32
			withOperator(t, func(o *operator) {
				if setFirst {
					o.apply("timeout", "target: {kind: Pod}, reconcileTimeout: 2s")
				}
				o.createPods("shop", "left", 20)
				var timedOut atomic.Int32
				o.runPods(controller.Options{}, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					if strings.HasPrefix(request.Name, "left") {
						leaveWaiters(ctx, &ended)
						return done, nil
					}
					<-ctx.Done()
					timedOut.Add(1)
					return done, nil
				})
				pass(time.Second)
				o.createPods("shop", "hung", 1)
				pass(time.Second)
				o.apply("timeout", "target: {kind: Pod}, reconcileTimeout: 2s")
				pass(time.Second)
				o.Expect(timedOut.Load()).To(BeEquivalentTo(1))
				pass(time.Minute)
				o.Expect(ended.Load()).To(BeZero())
				runtime.GC()
			})
			NewWithT(t).Expect(ended.Load()).To(BeEquivalentTo(20*4), "they end with the manager")
		})
	}
}

// leaveWaiters waits for a context in four ways, none of which keeps a reference to it.
func leaveWaiters(ctx context.Context, ended *atomic.Int32) {
	type key struct{}
	child, cancelChild := context.WithCancel(ctx)
	grandchild, cancelGrandchild := context.WithCancel(context.WithValue(ctx, key{}, 1))
	_ = []context.CancelFunc{cancelChild, cancelGrandchild}
	for _, end := range []<-chan struct{}{ctx.Done(), child.Done(), grandchild.Done()} {
		go func() {
			<-end
			ended.Add(1)
		}()
	}
	context.AfterFunc(ctx, func() { ended.Add(1) })
}

func TestAContextHasADeadlineUntilItsReconcileHasReturnedInTime(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("timeout", "target: {kind: Pod}, reconcileTimeout: 1m")
		o.createPods("shop", "a", 1)
		contexts := make(chan context.Context)
		var started time.Time
		o.runPods(controller.Options{}, func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			started = time.Now()
			contexts <- ctx
			time.Sleep(10 * second)
			return done, nil
		})
		ctx := <-contexts
		deadlineOf := func() time.Time {
			deadline, has := ctx.Deadline()
			o.Expect(has).To(Equal(!deadline.IsZero()))
			return deadline
		}
		o.Expect(deadlineOf()).To(BeTemporally("==", started.Add(time.Minute)))
		o.apply("timeout", "target: {kind: Pod}, reconcileTimeout: 30s")
		o.Expect(deadlineOf()).To(BeTemporally("==", started.Add(30*second)))
		o.lift("timeout")
		o.Expect(deadlineOf()).To(BeTemporally("==", started.Add(30*second)), "a derived context may count on it")

		pass(time.Hour)
		o.Expect(deadlineOf()).To(BeZero())
		o.Expect(ctx.Err()).To(Succeed())
	})
}

func TestATimeoutGivesItsCauseAndSparesWhatIsDetached(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("timeout", "target: {kind: Pod}, reconcileTimeout: 1m")
		o.createPods("shop", "a", 1)
		contexts := make(chan context.Context, 100)
		o.runPods(controller.Options{}, func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			contexts <- ctx
			<-ctx.Done()
			return done, nil
		})
		ctx := <-contexts
		child, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		detached := context.WithoutCancel(ctx)
		pass(time.Minute)
		for _, ended := range []context.Context{ctx, child} {
			o.Expect(ended.Done()).To(BeClosed())
			o.Expect(ended.Err()).To(Equal(context.DeadlineExceeded))
			o.Expect(context.Cause(ended)).To(And(MatchError(context.DeadlineExceeded), MatchError(ContainSubstring("reconcileTimeout"))))
		}
		o.Expect(detached.Err()).To(Succeed())
	})
}

// startValue is the key of a value in the context of a controller's Start.
type startValue struct{}

// withStartValue wraps a controller, and passes a value to its Start.
type withStartValue struct{ controller.Controller }

func (w withStartValue) Start(ctx context.Context) error {
	return w.Controller.Start(context.WithValue(ctx, startValue{}, true))
}

func TestWorkersThatARaiseAddsHaveTheValuesOfTheControllersStart(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("raise", "target: {kind: Pod}, maxConcurrentReconciles: 8")
		o.createPods("shop", "a", 200)
		var withValue atomic.Int32
		options := controller.Options{MaxConcurrentReconciles: 2}
		options.DefaultFromConfig(o.GetControllerOptions())
		options.Reconciler = reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			time.Sleep(second)
			if ctx.Value(startValue{}) != nil {
				withValue.Add(1)
			}
			return done, nil
		})
		c, err := controller.NewUnmanaged("pod", options)
		o.Expect(errors.Join(err, c.Watch(o.own(&corev1.Pod{})), o.Add(withStartValue{c}))).To(Succeed())
		o.start()
		pass(26 * second)
		o.Expect(withValue.Load()).To(BeEquivalentTo(200))
	})
}
