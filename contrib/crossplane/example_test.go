package crossplane_test

import (
	"context"
	"errors"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/controller"
	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource/fake"
	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/sluice/sluice/contrib/crossplane"
	"github.com/sluice/sluice/pkg/sluice"
)

type bucket = fake.ModernManaged

type connector struct{}

func (*connector) Connect(context.Context, *bucket) (managed.TypedExternalClient[*bucket], error) {
	return nil, sluice.Throttled(errors.New("too many sign-ins"), time.Minute)
}

func Example() {
	setup := func(mgr ctrl.Manager, o controller.Options) error {
		name := managed.ControllerName("bucket")
		r := managed.NewReconciler(mgr, resource.ManagedKind(fake.GVK(&bucket{})),
			managed.WithTypedExternalConnector(crossplane.NewConnector(&connector{}, nil)),
		)
		return crossplane.NewControllerManagedBy(mgr, o).
			Named(name).
			WithOptions(o.ForControllerRuntime()).
			For(&bucket{}).
			Complete(crossplane.NewReconciler(name, r, o.GlobalRateLimiter))
	}
	_ = setup
}

// This manager lets a policy raise the API client's rate, and keeps Sluice's lines in the provider's log.
func Example_manager() {
	run := func(cfg *rest.Config, maxReconcileRate int, options ctrl.Options, zl logr.Logger) error {
		mgr, err := sluice.NewManager(ratelimiter.LimitRESTConfig(cfg, maxReconcileRate), options) // was ctrl.NewManager
		if err != nil {
			return err
		}
		if err := sluice.Setup(mgr, sluice.Options{Logger: zl}); err != nil {
			return err
		}
		return mgr.Start(ctrl.SetupSignalHandler())
	}
	_ = run
}
