package governed

import (
	"cmp"
	"context"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/host/apilimit"
	"github.com/sluice/sluice/internal/limiter"
)

// runKey finds the reconcile that a context comes from, and callKey marks the context of an async call.
type (
	runKey  struct{}
	callKey struct{}
)

// Run is a governed reconcile that is under way.
type Run interface {
	// Call is limiter.Queue.Call for the reconcile's key.
	Call(ctx context.Context, object client.Object, name string) (limiter.Answer, context.Context, *limiter.Permit)
	// Acquire is limiter.Queue.Acquire for the reconcile's key.
	Acquire(object client.Object) *limiter.Permit
	// CountAsFailed is limiter.Queue.CountAsFailed for the reconcile's key.
	CountAsFailed()

	underWay() bool
}

// RunOf returns nil outside a governed reconcile, which includes the async calls that it has started.
func RunOf(ctx context.Context) Run {
	if current, ok := ctx.Value(runKey{}).(Run); ok && current.underWay() && ctx.Value(callKey{}) != current {
		return current
	}
	return nil
}

// WorkOf returns the governed work, a reconcile or an async call, that a context belongs to, or nil.
func WorkOf(ctx context.Context) apilimit.Work {
	work, _ := ctx.Value(runKey{}).(apilimit.Work)
	return work
}

// run is also the reconcile's context, which saves each reconcile an allocation.
type run[K comparable] struct {
	context.Context

	controller *Controller[K]
	key        K

	// mu guards the fields below.
	mu          sync.Mutex
	ended       bool
	cancellable *cancellable
}

func (r *run[K]) Call(ctx context.Context, object client.Object, name string) (limiter.Answer, context.Context, *limiter.Permit) {
	answer, callCtx, permit := r.controller.queue.Load().Call(ctx, r.key, callObject{object}, name)
	if permit != nil {
		callCtx = context.WithValue(callCtx, callKey{}, r)
	}
	return answer, callCtx, permit
}

func (r *run[K]) Acquire(object client.Object) *limiter.Permit {
	return r.controller.queue.Load().Acquire(r.key, callObject{object})
}

func (r *run[K]) CountAsFailed() {
	r.controller.queue.Load().CountAsFailed(r.key)
}

func (r *run[K]) APILimiter() *apilimit.Limiter {
	if c := r.controller; !c.apiCallsLimited.Load() {
		// The operator gave LimitAPICalls a config other than the manager's.
		c.apiCallsLimited.Store(true)
		c.agent.Refresh()
	}
	return r.controller.apiLimiter
}

func (r *run[K]) Refused() {
	r.controller.queue.Load().Refused(r.key)
}

// callObject is the object of an async call, as the queue knows it.
type callObject struct{ client.Object }

// Identity implements outcomes.Object.
func (o callObject) Identity() (name, uid string) {
	// A typed object's own Kind field comes and goes with each request.
	kind := reflect.Indirect(reflect.ValueOf(o.Object)).Type().Name()
	switch o.Object.(type) {
	case *unstructured.Unstructured, *metav1.PartialObjectMetadata:
		kind = o.GetObjectKind().GroupVersionKind().Kind
	}
	uid = string(o.GetUID())
	return kind + "/" + o.GetNamespace() + "/" + cmp.Or(o.GetName(), uid), uid
}
