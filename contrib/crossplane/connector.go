package crossplane

import (
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
)

// A Classifier picks out the errors that ask for patience, and returns them wrapped by sluice.Busy
// or sluice.Throttled. It returns any other error as it is. It is never given nil, and must be
// safe for concurrent use.
type Classifier func(error) error

// NewConnector lets the Busy and Throttled errors of a connector and its clients reach Sluice,
// through [NewReconciler], and makes any other error count as a failed reconcile. The managed
// reconciler still gets each error, and shows it as usual.
// classify may be nil if the clients wrap such errors themselves.
func NewConnector[M resource.Managed](c managed.TypedExternalConnector[M], classify Classifier) managed.TypedExternalConnector[M] {
	return managed.TypedExternalConnectorFn[M](func(ctx context.Context, mg M) (managed.TypedExternalClient[M], error) {
		external, err := noting(c.Connect, classify)(ctx, mg)
		if err != nil {
			return nil, err
		}
		return managed.TypedExternalClientFns[M]{
			ObserveFn:    noting(external.Observe, classify),
			CreateFn:     noting(external.Create, classify),
			UpdateFn:     noting(external.Update, classify),
			DeleteFn:     noting(external.Delete, classify),
			DisconnectFn: external.Disconnect,
		}, nil
	})
}

func noting[M, Result any](call func(context.Context, M) (Result, error), classify Classifier) func(context.Context, M) (Result, error) {
	return func(ctx context.Context, mg M) (Result, error) {
		result, err := call(ctx, mg)
		if err != nil {
			noteError(ctx, err, classify)
		}
		return result, err
	}
}
