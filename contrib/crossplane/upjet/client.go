package upjet

import (
	"context"
	"errors"
	"fmt"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjresource "github.com/crossplane/upjet/v2/pkg/resource"
	"github.com/crossplane/upjet/v2/pkg/terraform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/pkg/sluice"
)

// asyncClient is the external client of one reconcile of an async kind.
//
// It takes the permit in Observe. By the time of Create, the create is marked as pending and can
// no longer be put off.
type asyncClient struct {
	governor *Governor
	visit    *visit
	name     client.ObjectKey
	mg       resource.Managed
	status   *status

	// running is an earlier reconcile's call. While there is one, inner and operation are nil.
	running *call
	// last is this object's outcome, or nil.
	last *outcome

	inner     managed.ExternalClient
	operation *terraform.Operation
	cli       bool

	// After Observe, admitted means that a change may start, and deferred that it has to wait.
	admitted bool
	deferred bool
	permit   *sluice.Permit
	// started is the call that this reconcile has started, or nil.
	started *call
}

func (g *Governor) connect(ctx context.Context, connector managed.ExternalConnector, cli bool, mg resource.Managed) (managed.ExternalClient, error) {
	visit, ok := ctx.Value(visitKey{}).(*visit)
	if !ok {
		return nil, errors.New("the reconciler is not governed: pass it through Governor.Reconciler")
	}
	c := &asyncClient{governor: g, visit: visit, name: client.ObjectKeyFromObject(mg), mg: mg, status: newStatus(mg, g.newManaged), cli: cli}
	c.running, c.last = g.ledger.lookUp(c.name)
	if c.last != nil && !c.outcomeMatters() {
		c.forgetOutcome()
	}
	// Upjet's Connect rebuilds missing Terraform state, and could overwrite what a running create
	// has just stored. The resource would then be created again.
	if c.running == nil {
		inner, err := connector.Connect(context.WithValue(ctx, connectingKey{}, c), mg)
		if err != nil {
			return nil, err
		}
		c.inner = inner
		if err := c.findOperation(); err != nil {
			return nil, errors.Join(err, c.inner.Disconnect(ctx))
		}
	}
	visit.status = c.status
	return c, nil
}

func (c *asyncClient) Observe(ctx context.Context, mg resource.Managed) (managed.ExternalObservation, error) {
	if c.running != nil {
		return c.observeRunning()
	}
	observation, err := c.inner.Observe(ctx, mg)
	if err != nil {
		return observation, err
	}
	change, due := changeDue(mg, observation)
	if !due {
		if c.failure() != nil {
			c.forgetOutcome() // What failed is no longer wanted.
		}
		c.showOutcome()
		c.status.showNotWaiting()
		return observation, nil
	}

	c.showOutcome()
	if c.admit(ctx, change) {
		if change == changeCreate && c.failure() != nil {
			// This only said that the failed call had started. With it, the managed reconciler would
			// delay the retry by its grace period of 30 s.
			meta.RemoveAnnotations(mg, meta.AnnotationKeyExternalCreateSucceeded)
		}
		return observation, nil
	}

	if c.failure() == nil {
		return c.putOff(observation)
	}
	if change == changeCreate {
		return observation, fmt.Errorf("waiting to retry: %w", c.failure())
	}
	// After a failure, Update or Delete is reached and repeats it, which keeps Synced=False.
	return observation, nil
}

// putOff returns the answer to Observe after which the managed reconciler asks for no change.
func (c *asyncClient) putOff(observation managed.ExternalObservation) (managed.ExternalObservation, error) {
	if meta.WasDeleted(c.mg) {
		// Any answer but an error leads to an Event and a change log entry for the delete. A conflict
		// is the one error that the managed reconciler does not show.
		c.status.noteSkipped()
		return observation, apierrors.NewConflict(schema.GroupResource{}, c.name.Name, errors.New("the delete waits"))
	}
	observation.ResourceExists = true
	observation.ResourceUpToDate = true
	return observation, nil
}

// admit takes a slot for the change, or else shows that it waits for one.
func (c *asyncClient) admit(ctx context.Context, change change) bool {
	c.permit, c.admitted = sluice.TryAcquire(ctx, c.mg)
	c.deferred = !c.admitted
	switch {
	case c.admitted:
		c.status.showNotWaiting()
	case c.failure() != nil:
		c.status.showRetrying(change)
	default:
		c.status.showWaiting(fmt.Sprintf("The %s waits for an async slot", change))
	}
	return c.admitted
}

// observeRunning answers as Upjet does while a call runs, except that a retry hides no failure.
func (c *asyncClient) observeRunning() (managed.ExternalObservation, error) {
	c.showOutcome()
	switch {
	case c.running.uid != c.mg.GetUID():
		c.status.showWaiting("A call for a deleted resource of the same name is still running")
		return c.putOff(managed.ExternalObservation{})
	case c.running.delaysDeleteOf(c.mg):
		c.status.showWaiting(fmt.Sprintf("The delete waits for the running %s", c.running.change))
		return c.putOff(managed.ExternalObservation{})
	}
	c.status.showNotWaiting()
	if c.running.cli && c.last == nil {
		c.mg.SetConditions(tjresource.AsyncOperationOngoingCondition())
	}
	if err := c.failure(); err != nil {
		return managed.ExternalObservation{}, fmt.Errorf("retrying: %w", err)
	}
	return managed.ExternalObservation{ResourceExists: true, ResourceUpToDate: true}, nil
}

func (c *asyncClient) Create(ctx context.Context, mg resource.Managed) (creation managed.ExternalCreation, err error) {
	err = c.start(ctx, changeCreate, func() error {
		creation, err = c.inner.Create(ctx, mg)
		return err
	})
	return creation, err
}

func (c *asyncClient) Update(ctx context.Context, mg resource.Managed) (update managed.ExternalUpdate, err error) {
	err = c.start(ctx, changeUpdate, func() error {
		update, err = c.inner.Update(ctx, mg)
		return err
	})
	return update, err
}

func (c *asyncClient) Delete(ctx context.Context, mg resource.Managed) (deletion managed.ExternalDelete, err error) {
	err = c.start(ctx, changeDelete, func() error {
		// Upjet's goroutine reads the callback's name from the object, which a status write blanks
		// for a moment.
		deletion, err = c.inner.Delete(ctx, mg.DeepCopyObject().(resource.Managed))
		return err
	})
	return deletion, err
}

// start makes the call that the managed reconciler asks for, or says why not. It returns nil without
// a call only if the resource shows that it waits or has a call running.
func (c *asyncClient) start(ctx context.Context, change change, upjet func() error) error {
	switch {
	case c.admitted:
		return c.launch(ctx, change, upjet)
	case c.deferred || c.running != nil:
		if change != changeCreate { // Crossplane would record nil from Create as a resource that exists.
			return c.failure()
		}
	case c.admit(ctx, change): // Crossplane's rules for when it calls differ from those in changeDue.
		return c.launch(ctx, change, upjet)
	}
	return fmt.Errorf("the %s has no async slot, because Sluice did not expect Crossplane to ask for it; it is retried when one is free", change)
}

// launch lets Upjet start a call. Upjet's error does not tell whether it did: that may be the last
// call's, and nil may mean "not now".
func (c *asyncClient) launch(ctx context.Context, change change, upjet func() error) error {
	call := &call{uid: c.mg.GetUID(), change: change, permit: c.permit, cli: c.cli, values: context.WithoutCancel(ctx), launched: make(chan struct{})}
	if change != changeDelete {
		call.recorder = c.governor.newRecorder(c.mg, c.cli)
	}
	before := startOf(c.operation)
	c.governor.ledger.begin(c.name, call)
	defer func() {
		if after := startOf(c.operation); after.IsZero() || after.Equal(before) {
			c.governor.ledger.end(c.name)
			return
		}
		c.started = call
		c.visit.started = true
		c.status.noteVersion()
	}()
	return upjet()
}

// Disconnect runs after the managed reconciler's last write, and after a panic too.
func (c *asyncClient) Disconnect(ctx context.Context) error {
	if c.started != nil {
		defer close(c.started.launched)
	} else {
		c.permit.Cancel()
	}
	written := c.status.written()
	if err := c.status.restore(ctx, c.governor.mgr.GetClient()); err != nil {
		c.visit.statusLost = true
	}
	switch {
	case c.started != nil:
		c.visit.leftToSluice = written
	case c.deferred || c.running != nil:
		c.visit.leftToSluice = written || c.status.skipped || c.status.wasCurrent()
	}
	if c.inner == nil {
		return nil
	}
	return c.inner.Disconnect(ctx)
}

// outcomeMatters is false for another object's outcome, and for a success that the resource shows.
func (c *asyncClient) outcomeMatters() bool {
	if c.last.uid != c.mg.GetUID() {
		return false
	}
	return c.last.err != nil || !c.status.successWasStored()
}

// failure returns the error of the resource's last call, or nil.
func (c *asyncClient) failure() error {
	if c.last == nil {
		return nil
	}
	return c.last.err
}

// showOutcome makes up for a callback whose write failed.
func (c *asyncClient) showOutcome() {
	if c.last != nil {
		c.status.showOutcome(c.last.err)
	}
}

func (c *asyncClient) forgetOutcome() {
	c.governor.ledger.forget(c.name, c.last)
	c.last = nil
}
