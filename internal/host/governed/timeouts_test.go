package governed

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// timed is a running controller, and a record of when each of its keys started.
type timed struct {
	*Controller[reconcile.Request]

	mu     sync.Mutex
	starts map[string][]time.Duration
}

func (r *rig) startTimed(limit int32, keys int, ownTimeout time.Duration, reconciler reconcile.Func) *timed {
	t := &timed{starts: map[string][]time.Duration{}}
	began := time.Now()
	options := controller.Options{SkipNameValidation: ptr.To(true), ReconciliationTimeout: ownTimeout}
	options.Reconciler = reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		t.mu.Lock()
		t.starts[request.Name] = append(t.starts[request.Name], time.Since(began))
		t.mu.Unlock()
		return reconciler(ctx, request)
	})
	var err error
	t.Controller, err = New(r, Spec[reconcile.Request]{
		Identity: policy.Controller{Defaults: v1alpha1.Limits{MaxConcurrentReconciles: &limit}}, Options: options, Workers: 1,
	})
	r.Expect(err).NotTo(HaveOccurred())
	options.NewQueue = t.NewQueue
	options.Reconciler = t.Controller
	c, err := controller.NewUnmanaged("timed", options)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(c.Watch(adding(keys))).To(Succeed())
	go func() { r.Expect(c.Start(r.ctx)).To(Succeed()) }()
	synctest.Wait()
	return t
}

func (t *timed) startsOf(name string) []time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.starts[name]
}

func TestATimeoutThatIsSetLaterFreesTheWorkersOfHungReconciles(t *testing.T) {
	for _, returned := range []error{nil, context.DeadlineExceeded, reconcile.TerminalError(errors.New("gave up"))} {
		withRig(t, cache.Options{}, func(r *rig) {
			c := r.startTimed(4, 13, 0, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				if i, _ := strconv.Atoi(request.Name); i >= 8 {
					return reconcile.Result{}, nil
				}
				<-ctx.Done()
				return reconcile.Result{}, returned
			})
			pass(100 * time.Second)
			c.timeouts.set(time.Minute)
			pass(70 * time.Second)
			r.Expect(c.startsOf("7")).To(Equal([]time.Duration{100 * time.Second}))
			r.Expect(c.startsOf("12")).To(Equal([]time.Duration{160 * time.Second}), "a healthy key")
			r.Expect(c.startsOf("0")).To(Equal([]time.Duration{0, 160 * time.Second}), "a hung key is retried")
		})
	}
}

func TestTheShorterOfTheTimeoutAndTheCodesOwnHolds(t *testing.T) {
	for own, ends := range map[time.Duration]time.Duration{0: time.Minute, time.Second: time.Second, time.Hour: time.Minute} {
		withRig(t, cache.Options{}, func(r *rig) {
			contexts := make(chan context.Context, 100)
			began := time.Now()
			c := r.startTimed(1, 1, own, keeping(contexts))
			c.timeouts.set(time.Minute)
			ctx := <-contexts
			derived, cancel := context.WithCancel(ctx)
			defer cancel()
			<-derived.Done()
			r.Expect(time.Since(began)).To(Equal(ends))
			r.Expect(ctx.Err()).To(Equal(context.DeadlineExceeded))
			r.Expect(errors.Is(context.Cause(derived), errTimedOut)).To(Equal(ends != own))
		})
	}
}

func TestATimeoutThatIsRaisedOrLiftedSparesAReconcileThatHasNotReadItsDeadline(t *testing.T) {
	for _, later := range []time.Duration{0, 2 * time.Hour} {
		withRig(t, cache.Options{}, func(r *rig) {
			contexts := make(chan context.Context, 10)
			c := r.startTimed(1, 1, 0, keeping(contexts))
			c.timeouts.set(time.Minute)
			ctx := <-contexts
			synctest.Wait()
			c.timeouts.set(later)
			own, cancel := context.WithTimeout(ctx, 2*time.Minute)
			defer cancel()
			pass(time.Hour)
			r.Expect(ctx.Err()).To(Succeed())
			r.Expect(own.Err()).To(MatchError(context.DeadlineExceeded), "a timeout in the reconciler still holds")
		})
	}
}

// tracked returns the number of Done channels that the controller still knows of.
func (t *timed) tracked() (count int) {
	channels := &t.timeouts.channels
	channels.mu.Lock()
	defer channels.mu.Unlock()
	for _, list := range channels.byParent {
		count += len(list.channels)
	}
	return count
}

func TestContextsOutliveTheirReconcilesAndDoNotPileUp(t *testing.T) {
	for _, own := range []time.Duration{0, time.Hour} {
		withRig(t, cache.Options{}, func(r *rig) {
			first := make(chan (<-chan struct{}), 1)
			c := r.startTimed(1, 1000, own, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				child, cancel := context.WithCancel(ctx)
				defer cancel()
				if request.Name == "0" {
					first <- ctx.Done()
				}
				if strings.HasSuffix(request.Name, "00") {
					runtime.GC()
				}
				time.Sleep(time.Second)
				return reconcile.Result{}, child.Err()
			})
			c.timeouts.set(time.Minute)
			pass(2 * time.Hour)
			r.Expect(c.startsOf("999")).To(HaveLen(1))
			r.Expect(c.tracked()).To(BeNumerically("<", 500))
			if own == 0 {
				r.Expect(<-first).NotTo(BeClosed(), "as with a stock controller")
			} else {
				r.Expect(<-first).To(BeClosed())
			}
		})
	}
}

func TestWithoutATimeoutAReconcileThatDoesNotWaitIsNotTracked(t *testing.T) {
	withRig(t, cache.Options{}, func(r *rig) {
		c := r.startTimed(1, 10, 0, func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			_, hasDeadline := ctx.Deadline()
			r.Expect(hasDeadline).To(BeFalse())
			return reconcile.Result{}, ctx.Err()
		})
		r.Expect(c.startsOf("9")).To(HaveLen(1))
		r.Expect(c.tracked()).To(BeZero())
	})
}
