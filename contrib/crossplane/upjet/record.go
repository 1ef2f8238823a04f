package upjet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"github.com/crossplane/upjet/v2/pkg/config"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	tjresource "github.com/crossplane/upjet/v2/pkg/resource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// recordTimeout is how long the record of a create may wait for the API server.
	recordTimeout       = time.Hour
	recordRetryInterval = time.Second
)

// A creation finds out what a create has made.
//
// Upjet leaves that to the next reconcile, which a policy may put off until after a restart. The
// resource would then be created again. So the adapter reads Terraform's state as the create ends.
type creation struct {
	resource resource.Managed
	provider *config.Provider
	cli      bool
	// tracker holds the state, except for the CLI client.
	tracker *tjcontroller.AsyncTracker
}

// A record is what a resource must keep of its create. Its zero value means that nothing was made.
type record struct {
	annotations map[string]string
	details     managed.ConnectionDetails
}

// newCreation must be called during the reconcile, because the tracker is dropped with the resource.
func (g *Governor) newCreation(mg resource.Managed, cli bool) *creation {
	c := &creation{resource: mg, provider: g.upjet.Provider, cli: cli}
	if tr, ok := mg.(tjresource.Terraformed); ok && !cli && g.upjet.OperationTrackerStore != nil {
		c.tracker = g.upjet.OperationTrackerStore.Tracker(tr)
	}
	return c
}

// read calls no service. A create that failed may have made something too.
func (c *creation) read(ctx context.Context) (made record, err error) {
	// The provider's functions may not expect the partial state of a failed create.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	tr, ok := c.resource.(tjresource.Terraformed)
	if !ok || c.provider == nil || c.provider.Resources[tr.GetTerraformResourceType()] == nil {
		return record{}, errors.New("give NewGovernor a Terraformed kind, and options whose Provider has that kind")
	}
	cfg := c.provider.Resources[tr.GetTerraformResourceType()]
	s, err := c.state(ctx, cfg)
	if err != nil || len(s.attributes) == 0 {
		return record{}, err
	}
	name, err := cfg.ExternalName.GetExternalNameFn(s.attributes)
	if err != nil || name == "" {
		return record{}, err
	}
	made.annotations = map[string]string{meta.AnnotationKeyExternalName: name}
	if c.cli {
		made.annotations[tjresource.AnnotationKeyPrivateRawAttribute] = string(s.private)
	}
	made.details, err = tjresource.GetConnectionDetails(s.attributes, tr, cfg)
	return made, err
}

func (c *creation) state(ctx context.Context, cfg *config.Resource) (state, error) {
	switch {
	case c.cli:
		return cliState(c.resource.GetUID())
	case c.tracker == nil:
		return state{}, errors.New("give NewGovernor the connector's OperationTrackerStore")
	default:
		return trackedState(ctx, c.tracker, cfg)
	}
}

// recordCreate writes the external name and the connection details of an async create that has ended.
func (g *Governor) recordCreate(name types.NamespacedName, call *call) error {
	ctx, cancel := context.WithTimeout(call.values, recordTimeout)
	defer cancel()
	made, readErr := call.creation.read(ctx)
	if made.annotations == nil {
		return readErr
	}
	// The slot stays taken meanwhile. No other call could start without the API server either.
	err := wait.PollUntilContextCancel(ctx, recordRetryInterval, true, func(ctx context.Context) (bool, error) {
		err := g.writeRecord(ctx, name, call.uid, made)
		if mayPass(err) {
			return false, nil
		}
		return true, err
	})
	if err == nil {
		// The outcome is written next, and from a stale copy it would meet a conflict.
		g.awaitCached(ctx, name, call.uid, func(mg resource.Managed) bool { return hasAnnotations(mg, made.annotations) })
	}
	return errors.Join(readErr, err)
}

func (g *Governor) writeRecord(ctx context.Context, name types.NamespacedName, uid types.UID, made record) error {
	ctx, cancel := context.WithTimeout(ctx, outcomeWriteTimeout)
	defer cancel()
	kube := g.mgr.GetClient()
	mg := g.newManaged()
	if err := kube.Get(ctx, name, mg); err != nil || mg.GetUID() != uid {
		return client.IgnoreNotFound(err)
	}
	if !hasAnnotations(mg, made.annotations) {
		// With the UID in the patch, it cannot reach another object of the same name.
		before := mg.DeepCopyObject().(resource.Managed)
		before.SetUID("")
		meta.AddAnnotations(mg, made.annotations)
		if err := kube.Patch(ctx, mg, client.MergeFrom(before)); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return g.publish(ctx, mg, made.details)
}

// publish keeps details, such as a key, that the service gives only in its answer to a create.
func (g *Governor) publish(ctx context.Context, mg resource.Managed, details managed.ConnectionDetails) error {
	if len(details) == 0 {
		return nil
	}
	var err error
	switch owner := mg.(type) {
	case resource.LocalConnectionSecretOwner:
		_, err = managed.NewAPILocalSecretPublisher(g.mgr.GetClient(), g.mgr.GetScheme()).PublishConnection(ctx, owner, details)
	case resource.ConnectionSecretOwner:
		_, err = managed.NewAPISecretPublisher(g.mgr.GetClient(), g.mgr.GetScheme()).PublishConnection(ctx, owner, details)
	}
	return err
}

func hasAnnotations(mg resource.Managed, wanted map[string]string) bool {
	for key, value := range wanted {
		if mg.GetAnnotations()[key] != value {
			return false
		}
	}
	return true
}

// mayPass tells an outage or a lost race from a refusal, which no retry would change.
func mayPass(err error) bool {
	var answer apierrors.APIStatus
	if errors.As(err, &answer) {
		code := answer.Status().Code
		return code == http.StatusConflict || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	var unanswered *url.Error
	return errors.As(err, &unanswered) || errors.Is(err, context.DeadlineExceeded)
}

// syncClient is the external client of a kind whose calls run inside Reconcile.
type syncClient struct {
	managed.ExternalClient

	governor *Governor
	cli      bool
}

// Create names what a failed create has made, as when reconcileTimeout ends the wait for it to be
// ready. The managed reconciler writes the name together with the failure.
func (c syncClient) Create(ctx context.Context, mg resource.Managed) (managed.ExternalCreation, error) {
	created, createErr := c.ExternalClient.Create(ctx, mg)
	if createErr == nil {
		return created, nil
	}
	made, err := c.governor.newCreation(mg, c.cli).read(ctx)
	if err != nil {
		c.governor.logger().Info("Cannot tell what a failed create has made", "resource", client.ObjectKeyFromObject(mg), "error", err)
	}
	meta.AddAnnotations(mg, made.annotations)
	return created, createErr
}
