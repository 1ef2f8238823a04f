package upjet

import (
	"context"
	"time"

	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	"github.com/crossplane/upjet/v2/pkg/terraform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/sluice/sluice/pkg/sluice"
)

// A call keeps its slot while its outcome is written, so the attempts are few. If they all fail,
// the next reconcile writes it.
var conflictBackoff = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.1, Steps: 8}

const (
	outcomeWriteTimeout = 30 * time.Second
	// A call also keeps its slot until the cache shows its success, but for no longer than cacheTimeout.
	cacheTimeout      = time.Second
	cachePollInterval = 20 * time.Millisecond
)

// Callbacks decorates Upjet's callbacks, and makes the kind async. The outcome of a call is written
// again after a conflict, its slot is freed, and Sluice rather than Upjet times the retry.
func (g *Governor) Callbacks(inner tjcontroller.CallbackProvider) tjcontroller.CallbackProvider {
	g.async = true
	return callbacks{governor: g, inner: inner}
}

type callbacks struct {
	governor *Governor
	inner    tjcontroller.CallbackProvider
}

func (c callbacks) Create(name types.NamespacedName, requestReconcile bool) terraform.CallbackFn {
	return c.decorate(c.inner.Create, name, requestReconcile)
}

func (c callbacks) Update(name types.NamespacedName, requestReconcile bool) terraform.CallbackFn {
	return c.decorate(c.inner.Update, name, requestReconcile)
}

func (c callbacks) Destroy(name types.NamespacedName, requestReconcile bool) terraform.CallbackFn {
	return c.decorate(c.inner.Destroy, name, requestReconcile)
}

func (c callbacks) decorate(inner func(types.NamespacedName, bool) terraform.CallbackFn, name types.NamespacedName, requestReconcile bool) terraform.CallbackFn {
	return func(callErr error, ctx context.Context) error {
		call, _ := c.governor.ledger.lookUp(name)
		if call == nil { // The connector is not the Governor's.
			return inner(name, requestReconcile)(callErr, ctx)
		}
		return c.governor.finish(name, call, callErr, inner(name, false))
	}
}

func (g *Governor) finish(name types.NamespacedName, call *call, callErr error, write terraform.CallbackFn) error {
	// A quick call must not race the reconcile that started it: a conflict on the create
	// annotations can strand the resource, and its status write would hide a failure.
	<-call.launched
	defer func() {
		g.ledger.end(name) // First, because Release queues the key.
		call.permit.Release(g.classify(callErr))
	}()

	// Recorded before the write, so that no reconcile can answer the write with Synced=True.
	result := &outcome{uid: call.uid, err: callErr}
	g.ledger.record(name, result)

	// With the reconcile's values, the write is under the controller's apiRateLimit. Upjet's context
	// has none, and would leave it to the client's own QPS.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(call.reconcile), outcomeWriteTimeout)
	defer cancel()
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		if g.isGone(ctx, name, call.uid) {
			return nil
		}
		return write(callErr, ctx)
	})
	if err == nil && callErr == nil {
		g.awaitCachedSuccess(ctx, name, call.uid)
		g.ledger.forget(name, result)
	}
	return err
}

// awaitCachedSuccess keeps the next reconcile from reading the resource as it was before the write.
// That reconcile would use the provider's rate and read the cloud, only to meet a conflict. A failure
// needs no such wait, because its backoff gives the cache time.
func (g *Governor) awaitCachedSuccess(ctx context.Context, name types.NamespacedName, uid types.UID) {
	// Giving up costs only that one reconcile.
	_ = wait.PollUntilContextTimeout(ctx, cachePollInterval, cacheTimeout, true, func(ctx context.Context) (bool, error) {
		mg := g.newManaged()
		err := g.mgr.GetClient().Get(ctx, name, mg)
		return mg.GetUID() != uid || showsSuccess(mg), err
	})
}

// isGone also holds when another object has taken the name.
func (g *Governor) isGone(ctx context.Context, name types.NamespacedName, uid types.UID) bool {
	obj := g.newManaged()
	if err := g.mgr.GetClient().Get(ctx, name, obj); err != nil {
		return apierrors.IsNotFound(err)
	}
	return obj.GetUID() != uid
}

// classify never turns a failure into a success, whatever the provider's function returns.
func (g *Governor) classify(err error) error {
	if err == nil || g.options.Classify == nil {
		return err
	}
	if classified := g.options.Classify(err); sluice.IsBusy(classified) || sluice.IsThrottled(classified) {
		return classified
	}
	return err
}
