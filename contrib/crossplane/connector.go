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
//
// It also puts the calls to the service under reconcileTimeout.
func NewConnector[M resource.Managed](c managed.TypedExternalConnector[M], classify Classifier) managed.TypedExternalConnector[M] {
	return managed.TypedExternalConnectorFn[M](func(ctx context.Context, mg M) (managed.TypedExternalClient[M], error) {
		attemptOf(ctx).connected.Store(true)
		external, err := governCall(c.Connect, classify)(ctx, mg)
		if err != nil {
			return nil, err
		}
		return managed.TypedExternalClientFns[M]{
			ObserveFn:    governCall(thenCommit(external.Observe), classify),
			CreateFn:     governCall(external.Create, classify),
			UpdateFn:     governCall(external.Update, classify),
			DeleteFn:     governCall(external.Delete, classify),
			DisconnectFn: external.Disconnect,
		}, nil
	})
}

// A serviceCall is a method of a connector or an external client.
type serviceCall[M, Result any] = func(context.Context, M) (Result, error)

func governCall[M, Result any](call serviceCall[M, Result], classify Classifier) serviceCall[M, Result] {
	return func(ctx context.Context, mg M) (Result, error) {
		attempt := attemptOf(ctx)
		result, err := call(attempt.callContext(ctx), mg)
		if err != nil {
			return result, attempt.noteError(ctx, err, classify)
		}
		return result, nil
	}
}

// thenCommit is for Observe, which is the last chance to turn back before a create is marked as pending.
func thenCommit[M, Result any](call serviceCall[M, Result]) serviceCall[M, Result] {
	return func(ctx context.Context, mg M) (Result, error) {
		result, err := call(ctx, mg)
		if err != nil {
			return result, err
		}
		return result, attemptOf(ctx).commit()
	}
}
