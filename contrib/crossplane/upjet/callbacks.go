package upjet

import (
	"context"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	"github.com/crossplane/upjet/v2/pkg/terraform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// Callbacks decorates Upjet's callbacks, and makes the kind async. As a call ends, they write the
// external name of what it has created and its outcome, and free its slot. Sluice times any retry.
func (g *Governor) Callbacks(inner tjcontroller.CallbackProvider) tjcontroller.CallbackProvider {
	g.async = true
	return callbacks{governor: g, inner: inner}
}

// callbacks is what [Governor.Callbacks] returns.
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

// finish runs as a call ends. It writes what the call has made and how it ended, and frees its slot.
func (g *Governor) finish(name types.NamespacedName, call *call, callErr error, write terraform.CallbackFn) error {
	// A quick call must not race the reconcile that started it: a conflict on the create
	// annotations can strand the resource, and its status write would hide a failure.
	<-call.launched
	defer func() {
		g.ledger.end(name) // First, because Release queues the key.
		call.permit.Release(g.classify(callErr))
	}()

	// Noted before the writes, so that no reconcile can answer them with Synced=True.
	result := &outcome{uid: call.uid, err: callErr}
	g.ledger.record(name, result)

	if call.recorder != nil {
		g.logUnrecorded(name, g.recordCall(name, call))
	}
	return g.writeOutcome(name, call, result, write)
}

func (g *Governor) writeOutcome(name types.NamespacedName, call *call, result *outcome, write terraform.CallbackFn) error {
	ctx, cancel := context.WithTimeout(call.values, outcomeWriteTimeout)
	defer cancel()
	leftToReconcile := false
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		mg := g.newManaged()
		if err := g.mgr.GetClient().Get(ctx, name, mg); err != nil || mg.GetUID() != call.uid {
			return client.IgnoreNotFound(err)
		}
		// Upjet writes a success as Synced=True, which would say that the delete is done.
		leftToReconcile = result.err == nil && call.delaysDeleteOf(mg)
		if leftToReconcile {
			return nil
		}
		return write(result.err, ctx)
	})
	if err == nil && result.err == nil && !leftToReconcile {
		// A reconcile from a stale copy would use the provider's rate and read the cloud, only to meet
		// a conflict. After a failure, the backoff gives the cache time.
		g.awaitCached(ctx, name, call.uid, showsSuccess)
		g.ledger.forget(name, result)
	}
	return err
}

// awaitCached gives the cache a moment to show a write. Giving up costs only a conflict.
func (g *Governor) awaitCached(ctx context.Context, name types.NamespacedName, uid types.UID, shows func(resource.Managed) bool) {
	_ = wait.PollUntilContextTimeout(ctx, cachePollInterval, cacheTimeout, true, func(ctx context.Context) (bool, error) {
		mg := g.newManaged()
		err := g.mgr.GetClient().Get(ctx, name, mg)
		return mg.GetUID() != uid || shows(mg), err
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
