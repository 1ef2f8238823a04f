package upjet

import (
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Manager decorates the manager that is given to managed.NewReconciler. The reconciler's own status
// write then shows that a change waits, and its own timeout does not end the record of a create.
// Without it, a waiting resource has Synced=True until a second write.
func (*Governor) Manager(mgr manager.Manager) manager.Manager {
	return governedManager{mgr}
}

// governedManager gives the managed reconciler a governedClient.
type governedManager struct{ manager.Manager }

func (m governedManager) GetClient() client.Client { return governedClient{m.Manager.GetClient()} }

// governedClient carries the managed reconciler's writes.
type governedClient struct{ client.Client }

// Update gives the create annotations all the time that they need. A policy that adds workers also
// makes each write wait longer for the client's own QPS.
func (c governedClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	if meta.GetExternalCreatePending(obj).IsZero() {
		return c.Client.Update(ctx, obj, opts...)
	}
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	return c.Client.Update(patient, obj, opts...)
}

func (c governedClient) Status() client.SubResourceWriter { return statusWriter{c.Client.Status()} }

// statusWriter adds the adapter's conditions to each status that it writes.
type statusWriter struct{ client.SubResourceWriter }

func (w statusWriter) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	visit, ok := ctx.Value(visitKey{}).(*visit)
	if !ok || visit.status == nil {
		return w.SubResourceWriter.Update(ctx, obj, opts...)
	}
	visit.status.apply()
	err := w.SubResourceWriter.Update(ctx, obj, opts...)
	visit.statusLost = err != nil
	return err
}
