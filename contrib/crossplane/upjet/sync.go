package upjet

import (
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// syncClient is the external client of a kind whose calls run inside Reconcile. It records the
// external names that Upjet would leave to the next reconcile.
type syncClient struct {
	managed.ExternalClient

	governor *Governor
	cli      bool
}

// Create names what a failed create has made, as when reconcileTimeout ends the wait for it to be
// ready. The managed reconciler writes the name together with the failure.
func (c syncClient) Create(ctx context.Context, mg resource.Managed) (managed.ExternalCreation, error) {
	creation, err := c.ExternalClient.Create(ctx, mg)
	if err != nil {
		meta.AddAnnotations(mg, c.read(ctx, mg).annotations)
	}
	return creation, err
}

// Update writes a changed name itself, because the managed reconciler then writes only the status.
func (c syncClient) Update(ctx context.Context, mg resource.Managed) (managed.ExternalUpdate, error) {
	update, err := c.ExternalClient.Update(ctx, mg)
	if made := c.read(ctx, mg); !hasAnnotations(mg, made.annotations) {
		name := client.ObjectKeyFromObject(mg)
		c.governor.logUnrecorded(name, c.governor.writeRecord(context.WithoutCancel(ctx), name, mg.GetUID(), made))
	}
	return update, err
}

func (c syncClient) read(ctx context.Context, mg resource.Managed) record {
	made, err := c.governor.newRecorder(mg, c.cli).read(ctx)
	c.governor.logUnrecorded(client.ObjectKeyFromObject(mg), err)
	return made
}
