package sluice

import (
	"context"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/internal/host/governed"
)

// warnedTypes holds the types of object that warnIfUngoverned has logged. A context does not say
// which controller it comes from.
var warnedTypes sync.Map

// warnIfUngoverned logs once that a controller's async calls are not limited. A unit test that
// calls Reconcile itself has no reconcile ID, and so gets no line.
func warnIfUngoverned(ctx context.Context, obj client.Object) {
	if governed.WorkOf(ctx) != nil || controller.ReconcileIDFromContext(ctx) == "" {
		return
	}
	if _, warned := warnedTypes.LoadOrStore(fmt.Sprintf("%T", obj), true); !warned {
		log.FromContext(ctx).Info("Sluice does not govern this controller, so its async calls have no cap, and sluice.Async runs them inside Reconcile",
			"fix", "Make the manager with sluice.NewManager, which logs why a controller cannot be governed.")
	}
}

// stopNotice runs a controller that cannot be governed, and tells when it has stopped. It has the
// optional methods that a manager looks for in a controller.
type stopNotice struct {
	manager.Runnable

	stopped func()
}

func withStopNotice(runnable manager.Runnable, stopped func()) manager.Runnable {
	if _, isCache := runnable.(interface{ GetCache() cache.Cache }); isCache {
		// The manager starts this one with its caches, which a wrapper would change.
		return runnable
	}
	return stopNotice{runnable, stopped}
}

func (s stopNotice) Start(ctx context.Context) error {
	defer s.stopped()
	return s.Runnable.Start(ctx)
}

func (s stopNotice) NeedLeaderElection() bool {
	inner, ok := s.Runnable.(manager.LeaderElectionRunnable)
	return !ok || inner.NeedLeaderElection()
}

func (s stopNotice) Warmup(ctx context.Context) error {
	if inner, ok := s.Runnable.(interface{ Warmup(context.Context) error }); ok {
		return inner.Warmup(ctx)
	}
	return nil
}
