package upjet

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Manager decorates the manager that is given to managed.NewReconciler, so that the reconciler's
// own status write carries the Waiting condition. Without it, the condition takes a second write.
func (*Governor) Manager(mgr manager.Manager) manager.Manager {
	return statusManager{mgr}
}

type statusManager struct{ manager.Manager }

func (m statusManager) GetClient() client.Client { return statusClient{m.Manager.GetClient()} }

type statusClient struct{ client.Client }

func (c statusClient) Status() client.SubResourceWriter { return statusWriter{c.Client.Status()} }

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
