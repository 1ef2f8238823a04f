// Package stock reads and sets what controller-runtime's types do not offer through their interfaces.
//
// All of Sluice's reflection into controller-runtime is here. Each field is checked by name and type before it is
// used, so a controller-runtime whose insides have changed gives an error or "not found", and is left
// as it was.
package stock

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// These say why a controller cannot be governed, and what to do.
var (
	errOwnQueue = errors.New("it has a NewQueue of its own: remove that option, and set RateLimiter or UsePriorityQueue instead")
	errOwnKeys  = errors.New("its keys are not reconcile.Request: build it with sluice.TypedControllerManagedBy or sluice.Govern")
	errStarted  = errors.New("it started before it was added to the manager: pass its options and reconciler through sluice.Govern")
	errChanged  = errors.New("Sluice does not know how it works inside: " + //nolint:staticcheck // Sluice is a name.
		"upgrade Sluice to match controller-runtime, or build it with sluice.NewControllerManagedBy or sluice.Govern")
)

// newQueueFunc is the type of a controller's NewQueue.
type newQueueFunc = func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request]

// Controller is one of controller-runtime's controllers.
type Controller struct {
	Name string
	// Wrapped is true if the runnable is not the controller itself, and so may stop before its manager does.
	Wrapped bool

	// These point to the controller's fields. It holds mu while it calls NewQueue or starts a source.
	do                         *reconcile.Reconciler
	newQueue                   *newQueueFunc
	logConstructor             *func(*reconcile.Request) logr.Logger
	workers                    *int
	rateLimiter                *workqueue.TypedRateLimiter[reconcile.Request]
	recoverPanic, enableWarmup **bool
	timeout                    *time.Duration
	mu                         *sync.Mutex
	queue                      *priorityqueue.PriorityQueue[reconcile.Request]
	sources                    *[]source.Source
}

// ControllerIn returns the controller that a runnable is or wraps, or nil if there is none or it is
// governed already. An error says why it cannot be governed, and then only Name and Wrapped are of use.
func ControllerIn(runnable manager.Runnable) (*Controller, error) {
	c, err := findController(runnable)
	if c == nil || err != nil {
		return c, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if *c.queue != nil {
		return c, errStarted
	}
	return c, nil
}

// Options returns those that bear on the controller's queue and workers. Call it before Replace.
func (c *Controller) Options() controller.Options {
	// Only NewQueue knows UsePriorityQueue. A queue without a name has no metrics.
	queue := (*c.newQueue)("", *c.rateLimiter)
	defer queue.ShutDown()
	_, hasPriorities := queue.(priorityqueue.PriorityQueue[reconcile.Request])
	return controller.Options{
		Reconciler:              *c.do,
		LogConstructor:          *c.logConstructor,
		MaxConcurrentReconciles: *c.workers,
		RecoverPanic:            *c.recoverPanic,
		EnableWarmup:            *c.enableWarmup,
		ReconciliationTimeout:   *c.timeout,
		UsePriorityQueue:        &hasPriorities,
	}
}

// Replace sets the options of these names.
func (c *Controller) Replace(reconciler reconcile.Reconciler, newQueue newQueueFunc, logConstructor func(*reconcile.Request) logr.Logger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*c.do = reconciler
	*c.newQueue = newQueue
	*c.logConstructor = logConstructor
}

// Sources returns those that wait for the controller to start, in the order of the calls of Watch.
func (c *Controller) Sources() []source.Source {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.SourcesLocked()
}

// SourcesLocked is Sources for the controller's NewQueue.
func (c *Controller) SourcesLocked() []source.Source {
	return slices.Clone(*c.sources)
}
