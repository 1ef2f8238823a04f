package bench

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
	"github.com/sluice/sluice/pkg/sluicetest"
)

const (
	asyncObjects = 6000
	asyncSlots   = 100
	callTime     = 500 * time.Millisecond
	pollInterval = time.Second
)

// asyncLoad is 6,000 objects, each of which needs one call to a simulated service and one status write.
type asyncLoad struct {
	*host

	namespace         string
	probe             sluicetest.Probe
	calls, reconciles atomic.Int64
	written           sync.WaitGroup

	mu                  sync.Mutex
	firstCall, lastCall time.Time
}

// newAsyncLoad uses PersistentVolumeClaims as a small kind with a status that no controller here touches.
func newAsyncLoad(b *testing.B) *asyncLoad {
	l := &asyncLoad{host: newHost(b)}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "async-"}}
	l.Expect(l.direct.Create(b.Context(), namespace)).To(Succeed())
	l.namespace = namespace.Name
	var creators errgroup.Group
	creators.SetLimit(8)
	for i := range asyncObjects {
		creators.Go(func() error {
			return l.direct.Create(b.Context(), &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: fmt.Sprint("object", i)}, Spec: claimSpec,
			})
		})
	}
	l.Expect(creators.Wait()).To(Succeed())
	l.written.Add(asyncObjects)
	return l
}

func (l *asyncLoad) call(ctx context.Context) (struct{}, error) {
	defer l.probe.Enter(ctx)()
	began := time.Now()
	time.Sleep(callTime)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastCall = time.Now()
	if l.calls.Add(1) == 1 {
		l.firstCall = began
	}
	return struct{}{}, nil
}

// reconciler writes status once advance says that the object's call has ended.
func (l *asyncLoad) reconciler(advance func(context.Context, client.Object) (ended bool, result reconcile.Result)) reconcile.Func {
	return func(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
		if key.Namespace != l.namespace {
			return reconcile.Result{}, nil
		}
		l.reconciles.Add(1)
		var claim corev1.PersistentVolumeClaim
		if err := l.mgr.GetClient().Get(ctx, key.NamespacedName, &claim); err != nil || claim.Status.Phase == corev1.ClaimBound {
			return reconcile.Result{}, err
		}
		if ended, result := advance(ctx, &claim); !ended {
			return result, nil
		}
		claim.Status.Phase = corev1.ClaimBound
		err := l.direct.Status().Update(ctx, &claim)
		if err == nil {
			l.written.Done()
		}
		return reconcile.Result{}, err
	}
}

func (l *asyncLoad) measure(capped bool) {
	began := time.Now()
	l.written.Wait()
	report(l.b, time.Since(began).Seconds(), "total-s")
	// For the events of the last writes.
	time.Sleep(time.Second)
	l.Expect(l.calls.Load()).To(BeEquivalentTo(asyncObjects), "no call is repeated")
	report(l.b, float64(l.probe.Peak()), "peak-calls")
	report(l.b, float64(l.reconciles.Load())/asyncObjects, "reconciles/object")
	if capped {
		report(l.b, 100*asyncObjects*callTime.Seconds()/(asyncSlots*l.lastCall.Sub(l.firstCall).Seconds()), "%slot-time")
	}
}

// byHand starts a goroutine for each call, as operators do without Sluice. With slots, it polls for one.
func (l *asyncLoad) byHand(slots int) {
	var ended sync.Map
	semaphore, completions := make(chan struct{}, slots), make(chan event.GenericEvent, asyncObjects)
	l.Expect(ctrl.NewControllerManagedBy(l.mgr).For(&corev1.PersistentVolumeClaim{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		WatchesRawSource(source.Channel(completions, &handler.EnqueueRequestForObject{})).
		Complete(l.reconciler(func(ctx context.Context, object client.Object) (bool, reconcile.Result) {
			if state, started := ended.Load(object.GetUID()); started {
				return state == true, reconcile.Result{}
			}
			select {
			case semaphore <- struct{}{}:
			default:
				return false, reconcile.Result{RequeueAfter: pollInterval}
			}
			ended.Store(object.GetUID(), false)
			go func() {
				_, _ = l.call(ctx)
				<-semaphore
				ended.Store(object.GetUID(), true)
				completions <- event.GenericEvent{Object: object}
			}()
			return false, reconcile.Result{}
		}))).To(Succeed())
	l.measure(slots < asyncObjects)
}

// BenchmarkAsync makes 6,000 calls of 500 ms under a cap of 100, with 16 workers.
func BenchmarkAsync(b *testing.B) {
	b.Run("unbounded", func(b *testing.B) { newAsyncLoad(b).byHand(asyncObjects) })
	b.Run("polling", func(b *testing.B) { newAsyncLoad(b).byHand(asyncSlots) })
	b.Run("sluice", func(b *testing.B) {
		l := newAsyncLoad(b)
		spec := l.specOf(fmt.Sprint(sixteenWorkers, ", maxInFlightAsync: ", asyncSlots))
		spec.Target.Kind = "PersistentVolumeClaim"
		l.Expect(l.direct.Create(b.Context(), &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: "bench"}, Spec: spec})).To(Succeed())
		l.Expect(sluice.NewControllerManagedBy(l.mgr).For(&corev1.PersistentVolumeClaim{}).
			Complete(l.reconciler(func(ctx context.Context, object client.Object) (bool, reconcile.Result) {
				return sluice.Async(ctx, object, "create", l.call).State == sluice.Succeeded, reconcile.Result{}
			}))).To(Succeed())
		l.measure(true)
	})
}

var claimSpec = corev1.PersistentVolumeClaimSpec{
	AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
	Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
}
