package sluice_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// ownQueue keeps a controller from being governed.
func ownQueue(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	return workqueue.NewTypedRateLimitingQueue(limiter)
}

func TestAsyncSaysThatItHasNoCapInAControllerThatIsNotGoverned(t *testing.T) {
	withOperator(t, func(o *operator) {
		sluice.ForgetUngovernedWarnings()
		o.createPods("shop", "a", 5)
		o.runPods(controller.Options{NewQueue: ownQueue}, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			call := sluice.Async(ctx, &corev1.Pod{}, "create", func(ctx context.Context) (reconcile.Result, error) { return o.Reconcile(ctx, request) })
			permit, _ := sluice.TryAcquire(ctx, &corev1.Secret{})
			permit.Cancel()
			return call.Value, call.Err
		})
		pass(time.Minute)
		o.Expect(o.reconciled()).To(HaveLen(5))
		o.Expect(o.logsWith("no cap")).To(And(HaveLen(2), HaveEach(ContainSubstring(`"controller"="pod"`))))
	})
}

// temporary runs a controller for a minute, as an operator does that stops those of removed kinds.
type temporary struct{ controller.Controller }

func (c temporary) Start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return c.Controller.Start(ctx)
}

func TestAControllerThatCannotBeGovernedLeavesTheReportWhenItStops(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.start()
		for i := range 10 {
			c, err := controller.NewUnmanaged(fmt.Sprint("own-", i), controller.Options{Reconciler: o, NewQueue: ownQueue, SkipNameValidation: ptr.To(true)})
			o.Expect(errors.Join(err, o.Add(temporary{c}))).To(Succeed())
		}
		pass(time.Second)
		o.Expect(sluice.Snapshot(o).Ungoverned).To(HaveLen(10))
		pass(time.Minute)
		o.Expect(sluice.Snapshot(o).Ungoverned).To(BeEmpty())
	})
}

func TestABudgetInCodeIsForgottenWithItsLastController(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.start()
		add := func(limit int32) error {
			options, _, err := sluice.Govern(o, &corev1.Pod{}, controller.Options{Reconciler: o, SkipNameValidation: ptr.To(true)}, nil,
				sluice.WithNamedBudget("team", v1alpha1.Budget{MaxConcurrentReconciles: &limit}))
			if err != nil {
				return err
			}
			c, err := controller.NewUnmanaged("pod", options)
			return errors.Join(err, o.Add(temporary{c}))
		}
		o.Expect(add(1)).To(Succeed())
		pass(30 * second)
		o.Expect(add(1)).To(Succeed())
		pass(45 * second)
		o.Expect(add(2)).To(MatchError(ContainSubstring("different budget")))
		pass(time.Minute)
		o.Expect(add(2)).To(Succeed())
	})
}

// unfamiliar is a controller whose insides Sluice cannot see, as after a change in controller-runtime.
type unfamiliar struct {
	reconcile.Reconciler

	inner func() controller.Controller
}

func (u unfamiliar) Watch(src source.Source) error   { return u.inner().Watch(src) }
func (u unfamiliar) Start(ctx context.Context) error { return u.inner().Start(ctx) }
func (u unfamiliar) GetLogger() logr.Logger          { return u.inner().GetLogger() }

func TestAControllerWhoseInsidesHaveChangedRunsAsStockAndSaysSo(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.createPods("shop", "a", 5)
		o.apply("freeze", `target: {group: "*", kind: "*"}, paused: true`)
		c, err := controller.NewUnmanaged("pod", controller.Options{Reconciler: o, SkipNameValidation: ptr.To(true)})
		o.Expect(errors.Join(err, c.Watch(o.own(&corev1.Pod{})), o.Add(unfamiliar{o, func() controller.Controller { return c }}))).To(Succeed())
		o.start()
		pass(time.Second)
		o.Expect(o.reconciled()).To(HaveLen(5))
		o.Expect(o.logsWith("cannot be governed")).To(ConsistOf(ContainSubstring("upgrade Sluice")))
		o.Expect(sluice.Snapshot(o).Ungoverned).To(ConsistOf(HaveField("Message", ContainSubstring("upgrade Sluice"))))
	})
}

func TestAControllerWhoseLoggerHidesItsForHasTheKindThatItsSourcesShow(t *testing.T) {
	withOperator(t, func(o *operator) {
		hidden := func(name string) *builder.Builder {
			return o.builder(name).For(&corev1.Pod{}).WithLogConstructor(func(*reconcile.Request) logr.Logger { return logr.Discard() })
		}
		o.Expect(hidden("plain").Owns(&corev1.Secret{}).Complete(o)).To(Succeed())
		o.Expect(hidden("either").Watches(&corev1.Secret{}, &handler.EnqueueRequestForObject{}).Complete(o)).To(Succeed())
		o.start()
		pass(time.Second)
		o.Expect(o.kinds()).To(Equal(map[string]string{"plain": "Pod", "either": ""}))
		o.Expect(o.logsWith("WithKind")).To(ConsistOf(ContainSubstring("either")))
	})
}
