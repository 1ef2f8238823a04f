// Package governed fits Sluice's queue, workers and reconciler wrapper into one controller-runtime
// controller, and lets the code in Reconcile reach them through its context.
package governed

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/host/agents"
	"github.com/sluice/sluice/internal/host/apilimit"
	"github.com/sluice/sluice/internal/host/apimeter"
	"github.com/sluice/sluice/internal/host/failure"
	"github.com/sluice/sluice/internal/host/metrics"
	"github.com/sluice/sluice/internal/host/workers"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/policy"
)

var (
	errOptionsUnused = errors.New("the reconciler from sluice.Govern runs without its options: " +
		"pass the options that Govern returned to WithOptions or controller.New")
	errReconcilerUnused = errors.New("the options from sluice.Govern are used without its reconciler: " +
		"pass the reconciler that Govern returned, unwrapped, to Complete or Options.Reconciler")
	errSharedOptions = errors.New("the options from one call of sluice.Govern are used by two controllers: call Govern for each")
)

// Spec describes a controller to govern.
type Spec[K comparable] struct {
	// Identity lacks the operator's and the controller's name, which are filled in.
	Identity policy.Controller
	// Objects is nil if the kind is in no cache.
	Objects *Objects
	// Tenant is the operator's own function, or nil.
	Tenant func(client.Object) string
	// Options are the caller's, with the manager's defaults filled in, and a Reconciler.
	Options controller.TypedOptions[K]
	// FreeParkedStarts is that of limiter.Config.
	FreeParkedStarts bool
	// Workers is the number that the controller starts by itself.
	Workers int
	// Assembled is true if Sluice builds the controller, so that its parts cannot be mixed up.
	Assembled bool
}

// Controller is Sluice's side of one controller. It is that controller's reconciler.
type Controller[K comparable] struct {
	spec  Spec[K]
	agent *agent.Agent
	mgr   manager.Manager

	// queue is nil until the controller starts, and pool is set just before it.
	queue   atomic.Pointer[limiter.Queue[K]]
	pool    *workers.Pool[K]
	claimed atomic.Bool
	// stopped is closed when the queue has shut down, and every reconcile has returned.
	stopped chan struct{}
	// reconciled is true once a worker has called Reconcile.
	reconciled atomic.Bool

	kind atomic.Pointer[schema.GroupVersionKind]
	// watchedKinds is nil unless Sluice has failed to tell the kind.
	watchedKinds atomic.Pointer[[]schema.GroupVersionKind]
	// objects is nil if the kind is in no cache.
	objects atomic.Pointer[objectCache]
	// objectsMatter is true once a setting has depended on what objects can tell.
	objectsMatter atomic.Bool
	// readsLabels is true while keys are inspected for the labels or the tenant of their objects.
	readsLabels atomic.Bool
	// keysHaveNamespaces is true once a key with a namespace has been looked up.
	keysHaveNamespaces atomic.Bool
	// reinspectsSoon is true while all keys are about to be inspected again.
	reinspectsSoon atomic.Bool

	stopOrder  stopOrder
	apiLimiter *apilimit.Limiter
	apiMeter   *apimeter.Meter
	// apiCallsLimited is true once it is known that requests pass through LimitAPICalls.
	apiCallsLimited atomic.Bool
	timeouts        timeouts
	// preparing guards the fields below.
	preparing  sync.Mutex
	prepared   agent.Needs
	inspecting inspection
}

// New prepares to govern a controller. Nothing happens until Join or NewQueue is called.
func New[K comparable](mgr manager.Manager, spec Spec[K]) (*Controller[K], error) {
	a, err := agents.For(mgr)
	if err != nil {
		return nil, err
	}
	if budget := spec.Identity.DefaultBudget; budget != nil {
		if err := a.ShareBudget(spec.Identity.DefaultBudgetName, budget); err != nil {
			return nil, fmt.Errorf("sluice.WithBudget: %w", err)
		}
	}
	spec.Identity.Operator = a.Operator()
	c := &Controller[K]{spec: spec, agent: a, mgr: mgr, apiLimiter: apilimit.NewLimiter(), apiMeter: apimeter.New(), stopped: make(chan struct{})}
	c.apiCallsLimited.Store(apilimit.Installed(mgr.GetConfig()) || apilimit.AppliesTo(mgr.GetHTTPClient()))
	c.setKind(spec.Identity.Kind, spec.Objects)
	if ptr.Deref(spec.Options.EnableWarmup, false) && ptr.Deref(spec.Options.NeedLeaderElection, true) {
		if err := mgr.Add(&c.stopOrder); err != nil {
			c.Release()
			return nil, err
		}
	}
	return c, nil
}

// Release undoes New, for a controller that has stopped or could not be built.
func (c *Controller[K]) Release() {
	if budget := c.spec.Identity.DefaultBudget; budget != nil {
		c.agent.ReleaseBudget(c.spec.Identity.DefaultBudgetName, budget)
	}
}

// setKind sets the governed kind, and where its objects are if they are in a cache.
func (c *Controller[K]) setKind(kind schema.GroupVersionKind, objects *Objects) {
	if objects != nil {
		next := &objectCache{Objects: *objects, kind: kind, changing: c.objectsChanging}
		next.gone.queued = c.isQueued
		next.gone.reinspect = c.reinspectKey
		next.handler = c.labelHandler(&next.gone)
		c.objects.Swap(next).close()
	}
	c.kind.Store(&kind)
}

// Join shows the controller in reports and metrics, where its name is known before it starts.
func (c *Controller[K]) Join(name string) *metrics.Controller {
	identity := c.spec.Identity
	identity.Name = name
	identity.Kind = c.Kind()
	return c.agent.Join(c, identity)
}

// NewQueue is the controller's option of that name.
func (c *Controller[K]) NewQueue(name string, rateLimiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	if c.claimed.Swap(true) {
		c.agent.Fail(fmt.Errorf("controller %q: %w", name, errSharedOptions))
		closed := workqueue.NewTypedRateLimitingQueue(rateLimiter)
		closed.ShutDown()
		return closed
	}

	extra := c.spec.Options
	extra.Reconciler = c
	if extra.LogConstructor == nil {
		extra.LogConstructor = DefaultLogConstructor[K](c.mgr.GetLogger(), name, &c.spec.Identity.Kind)
	}
	c.pool = workers.NewPool(name, extra)
	queue := limiter.NewQueue(c.agent.Scheduler(), limiter.Config[K]{
		Name:        fmt.Sprint(name, " ", c.spec.Identity.Kind),
		RateLimiter: rateLimiter,
		Readiness:   c.readiness,
		NamespaceOf: namespaceOf[K],
		FIFO:        c.FIFO(),
		Workers:     c.spec.Workers,
		Grow:        c.pool.Grow,
		Classify:    failure.Classify,
		Observer:    c.Join(name).Observer(),
		Logger:      c.agent.Logger().WithValues("controller", name),

		FreeParkedStarts: c.spec.FreeParkedStarts,
	})
	// The time as a standby must not count towards the first rates.
	c.apiMeter.RestartRecent()
	c.queue.Store(queue)
	if objects := c.objects.Load(); objects != nil {
		objects.start()
	}
	c.agent.Refresh()
	return &hostQueue[K]{Queue: queue, controller: c, name: name}
}

// namespaceOf returns "" for a key that is not a reconcile.Request.
func namespaceOf[K comparable](key K) string {
	request, _ := any(key).(reconcile.Request)
	return request.Namespace
}

// Queue implements agent.Controller.
func (c *Controller[K]) Queue() agent.Queue {
	if queue := c.queue.Load(); queue != nil {
		return queue
	}
	return nil
}

// Kind implements agent.Controller.
func (c *Controller[K]) Kind() schema.GroupVersionKind {
	return *c.kind.Load()
}

// WatchedKinds implements agent.Controller.
func (c *Controller[K]) WatchedKinds() []schema.GroupVersionKind {
	if watched := c.watchedKinds.Load(); watched != nil && c.Kind().Empty() {
		return *watched
	}
	return nil
}

// FIFO implements agent.Controller.
func (c *Controller[K]) FIFO() bool {
	return !ptr.Deref(c.spec.Options.UsePriorityQueue, true)
}

// HeldRequests implements agent.Controller.
func (c *Controller[K]) HeldRequests() int32 {
	return c.apiLimiter.Waiting()
}

// APIMeter implements agent.Controller.
func (c *Controller[K]) APIMeter() *apimeter.Meter {
	return c.apiMeter
}

// Explain implements agent.Controller. It knows only keys that are a reconcile.Request.
func (c *Controller[K]) Explain(object types.NamespacedName) (limiter.KeyStatus, bool) {
	queue := c.queue.Load()
	key, ok := any(reconcile.Request{NamespacedName: object}).(K)
	if queue == nil || !ok {
		return limiter.KeyStatus{}, false
	}
	return queue.Explain(key)
}
