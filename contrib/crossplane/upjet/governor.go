package upjet

import (
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/contrib/crossplane"
	"github.com/sluice/sluice/pkg/sluice"
)

// Options are a provider's choices for one kind. The zero value works.
type Options struct {
	// Classify picks out Busy and Throttled errors. Terraform hands on only an error's text, so
	// without it every failure is an ordinary one.
	Classify crossplane.Classifier

	// Sluice are options for the controller, such as sluice.WithDefaults.
	Sluice []sluice.Option
}

// A Governor decorates the parts of one kind's controller. They work only together: pass the
// connector, the reconciler, the reconciler's manager and, where the kind has them, the callbacks
// and the workspace store through it, and build the controller with [Governor.NewController].
type Governor struct {
	mgr     manager.Manager
	kind    schema.GroupVersionKind
	upjet   tjcontroller.Options
	options Options

	async  bool // Set during setup, by Callbacks.
	ledger ledger
}

// NewGovernor returns a Governor for a kind that is in the manager's scheme.
func NewGovernor(mgr manager.Manager, kind resource.ManagedKind, o tjcontroller.Options, options Options) *Governor {
	return &Governor{mgr: mgr, kind: schema.GroupVersionKind(kind), upjet: o, options: options}
}

// NewController takes the place of controller-runtime's NewControllerManagedBy. The builder has
// the defaults of [crossplane.NewControllerManagedBy], and needs no For.
func (g *Governor) NewController() *sluice.Builder {
	// Without Sluice no resource waits for a slot, so a wait must not cost any of the provider's rate.
	options := append([]sluice.Option{sluice.WithSlotWaitCountedOnce()}, g.options.Sluice...)
	return crossplane.NewControllerManagedBy(g.mgr, g.upjet.Options, options...).
		Governs(g.newManaged()).
		WithEventFilter(predicate.Funcs{UpdateFunc: g.needsReconcile})
}

// Connector decorates one of Upjet's connectors. If that was given [Governor.Callbacks], each
// create, update and delete takes an async slot.
func (g *Governor) Connector(c managed.ExternalConnector) managed.ExternalConnector {
	_, cli := c.(*tjcontroller.Connector)
	c = crossplane.NewConnector(c, g.options.Classify)
	return managed.ExternalConnectorFn(func(ctx context.Context, mg resource.Managed) (managed.ExternalClient, error) {
		if g.async {
			return g.connect(ctx, c, cli, mg)
		}
		external, err := c.Connect(ctx, mg)
		if err != nil {
			return nil, err
		}
		return syncClient{ExternalClient: external, governor: g, cli: cli}, nil
	})
}

// Reconciler takes the place of ratelimiter.NewReconciler, as [crossplane.NewReconciler] does.
// It also stops the managed reconciler from polling a resource that Sluice will queue.
func (g *Governor) Reconciler(r reconcile.Reconciler) reconcile.Reconciler {
	r = crossplane.NewReconciler(g.kind.String(), r, g.upjet.GlobalRateLimiter)
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		var visit visit
		result, err := r.Reconcile(context.WithValue(ctx, visitKey{}, &visit), request)
		if visit.status == nil {
			g.forgetIfGone(ctx, request.NamespacedName)
		}
		if visit.started && (sluice.IsBusy(err) || sluice.IsThrottled(err)) {
			// Upjet repeats the last call's error as it starts the next. It has had its effect.
			result = reconcile.Result{Requeue: true} // As the managed reconciler does.
			err = nil
		}
		switch {
		case err != nil:
			return result, err
		case visit.statusLost:
			return reconcile.Result{Requeue: true}, nil // A retry with backoff that is no error.
		case visit.leftToSluice:
			// A poll would read the service for nothing, and count as a retry of a resource that is not ready.
			return reconcile.Result{}, nil
		default:
			return result, nil
		}
	})
}

// visit is what the decorators learn during one reconcile.
type visit struct {
	// status is nil unless the reconcile has connected.
	status  *status
	started bool
	// leftToSluice means that the resource waits or has a call running, and its status says so.
	leftToSluice bool
	// statusLost means that the status could not be written.
	statusLost bool
}

type visitKey struct{}

func (g *Governor) newManaged() resource.Managed {
	return resource.MustCreateObject(g.kind, g.mgr.GetScheme()).(resource.Managed)
}

func (g *Governor) forgetIfGone(ctx context.Context, name client.ObjectKey) {
	if last := g.ledger.lastOutcome(name); last != nil && g.isGone(ctx, name, last.uid) {
		g.ledger.forget(name, last)
	}
}
