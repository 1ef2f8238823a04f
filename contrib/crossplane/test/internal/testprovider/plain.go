package testprovider

import (
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/contrib/crossplane"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
)

// SetupPlain adds the controller of PlainThing, as a provider that does not use Upjet would write it.
func SetupPlain(mgr manager.Manager, o tjcontroller.Options, service *cloud.Cloud) error {
	kind := apis.GroupVersion.WithKind("PlainThing")
	name := managed.ControllerName(kind.String())
	connector := managed.TypedExternalConnectorFn[*apis.PlainThing](func(ctx context.Context, thing *apis.PlainThing) (managed.TypedExternalClient[*apis.PlainThing], error) {
		_, err := o.SetupFn(ctx, mgr.GetClient(), thing)
		return plainClient{service}, err
	})
	r := managed.NewReconciler(mgr, resource.ManagedKind(kind),
		managed.WithTypedExternalConnector(crossplane.NewConnector(connector, nil)),
		managed.WithInitializers(),
		managed.WithManagementPolicies(),
		managed.WithPollInterval(o.PollInterval))
	return crossplane.NewControllerManagedBy(mgr, o.Options).
		Named(name).
		WithOptions(o.ForControllerRuntime()).
		WithEventFilter(resource.DesiredStateChanged()).
		For(&apis.PlainThing{}).
		Complete(crossplane.NewReconciler(name, r, o.GlobalRateLimiter))
}

// plainClient calls the cloud inside Reconcile.
type plainClient struct{ service *cloud.Cloud }

func plainItem(thing *apis.PlainThing) cloud.Item {
	return cloud.Item{ID: meta.GetExternalName(thing), Name: thing.Name, Size: thing.Spec.Size}
}

func (c plainClient) Observe(ctx context.Context, thing *apis.PlainThing) (managed.ExternalObservation, error) {
	item, found, err := c.service.Read(ctx, plainItem(thing))
	if err != nil || !found {
		return managed.ExternalObservation{}, err
	}
	thing.Status.Size = item.Size
	thing.SetConditions(xp.Available())
	return managed.ExternalObservation{ResourceExists: true, ResourceUpToDate: item.Size == thing.Spec.Size}, nil
}

func (c plainClient) Create(ctx context.Context, thing *apis.PlainThing) (managed.ExternalCreation, error) {
	item, err := c.service.Write(ctx, cloud.Create, plainItem(thing))
	meta.SetExternalName(thing, item.ID)
	return managed.ExternalCreation{}, err
}

func (c plainClient) Update(ctx context.Context, thing *apis.PlainThing) (managed.ExternalUpdate, error) {
	item, err := c.service.Write(ctx, cloud.Update, plainItem(thing))
	if err == nil {
		thing.Status.Size = item.Size
	}
	return managed.ExternalUpdate{}, err
}

func (c plainClient) Delete(ctx context.Context, thing *apis.PlainThing) (managed.ExternalDelete, error) {
	_, err := c.service.Write(ctx, cloud.Delete, plainItem(thing))
	return managed.ExternalDelete{}, err
}

func (plainClient) Disconnect(context.Context) error { return nil }
