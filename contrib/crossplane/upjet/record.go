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
	// recordTimeout is how long a record may wait for the API server.
	recordTimeout       = time.Hour
	recordRetryInterval = time.Second
)

// A recorder finds out what a create or an update has made.
//
// Upjet leaves that to the next reconcile, which a policy may put off until after a restart. The
// resource would then be created again. So the adapter reads Terraform's state as the call ends.
type recorder struct {
	resource resource.Managed
	provider *config.Provider
	cli      bool
	// tracker holds the state, except for the CLI client.
	tracker *tjcontroller.AsyncTracker
}

// A record is what a resource must keep of a call. Its zero value means that nothing was made.
type record struct {
	annotations map[string]string
	details     managed.ConnectionDetails
}

// newRecorder must be called during the reconcile, because the tracker is dropped with the resource.
func (g *Governor) newRecorder(mg resource.Managed, cli bool) *recorder {
	r := &recorder{resource: mg, provider: g.upjet.Provider, cli: cli}
	if tr, ok := mg.(tjresource.Terraformed); ok && !cli && g.upjet.OperationTrackerStore != nil {
		r.tracker = g.upjet.OperationTrackerStore.Tracker(tr)
	}
	return r
}

// read calls no service. A create that failed may have made something too.
func (r *recorder) read(ctx context.Context) (made record, err error) {
	// The provider's functions may not expect the partial state of a failed create.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	tr, ok := r.resource.(tjresource.Terraformed)
	if !ok || r.provider == nil || r.provider.Resources[tr.GetTerraformResourceType()] == nil {
		return record{}, errors.New("give NewGovernor a Terraformed kind, and options whose Provider has that kind")
	}
	cfg := r.provider.Resources[tr.GetTerraformResourceType()]
	s, err := r.state(ctx, cfg)
	if err != nil || len(s.attributes) == 0 {
		return record{}, err
	}
	name, err := cfg.ExternalName.GetExternalNameFn(s.attributes)
	if err != nil || name == "" {
		return record{}, err
	}
	made.annotations = map[string]string{meta.AnnotationKeyExternalName: name}
	if r.cli {
		made.annotations[tjresource.AnnotationKeyPrivateRawAttribute] = string(s.private)
	}
	made.details, err = tjresource.GetConnectionDetails(s.attributes, tr, cfg)
	return made, err
}

func (r *recorder) state(ctx context.Context, cfg *config.Resource) (state, error) {
	switch {
	case r.cli:
		return cliState(r.resource.GetUID())
	case r.tracker == nil:
		return state{}, errors.New("give NewGovernor the connector's OperationTrackerStore")
	default:
		return trackedState(ctx, r.tracker, cfg)
	}
}

// recordCall writes the external name and the connection details of an async call that has ended.
func (g *Governor) recordCall(name types.NamespacedName, call *call) error {
	ctx, cancel := context.WithTimeout(call.values, recordTimeout)
	defer cancel()
	made, readErr := call.recorder.read(ctx)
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

// logUnrecorded does nothing for a nil error.
func (g *Governor) logUnrecorded(name types.NamespacedName, err error) {
	if err != nil && g.upjet.Logger != nil {
		g.upjet.Logger.Info("Cannot record what a call has made, so it is left to the next reconcile", "gvk", g.kind, "resource", name, "error", err)
	}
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
