package agent

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/rbac"
)

// policyWatch keeps a store of policies up to date, and knows why it cannot.
type policyWatch struct {
	*policyStore

	clients *clients
}

func newPolicyWatch(clients *clients, log logr.Logger, changed signal) *policyWatch {
	return &policyWatch{policyStore: newPolicyStore(log, changed), clients: clients}
}

func (w *policyWatch) run(ctx context.Context) {
	(&resourceWatch{client: w.clients.policies, store: w.objects, onResult: w.record}).run(ctx)
}

// record notes the result of a request, and logs a cause and its fix when they are new.
func (w *policyWatch) record(ctx context.Context, err error) {
	state := w.stateAfter(ctx, err)
	switch previous, changed := w.setState(state); {
	case !changed:
	case err != nil:
		w.log.Info("Cannot read policies, and will keep trying", "cause", err.Error(), "fix", state.Message)
	case previous != v1alpha1.WatchStarting:
		w.log.Info("Reading policies again")
	}
}

func (w *policyWatch) stateAfter(ctx context.Context, err error) v1alpha1.PolicyWatch {
	switch {
	case err == nil:
		return v1alpha1.PolicyWatch{State: v1alpha1.WatchWatching}
	case w.meansNoCRD(ctx, err):
		return v1alpha1.PolicyWatch{State: v1alpha1.WatchCRDMissing,
			Message: "Install the CRD concurrencypolicies.concurrency.sluice.dev. Until then the limits in the code hold."}
	case apierrors.IsForbidden(err):
		return v1alpha1.PolicyWatch{State: v1alpha1.WatchForbidden, Message: rbac.Policies.Fix("") + " Until then the last good limits hold."}
	default:
		return v1alpha1.PolicyWatch{State: v1alpha1.WatchUnreachable,
			Message: "Check the connection to the API server. Until it is back the last good limits hold."}
	}
}

// meansNoCRD reports whether a missing CRD is behind an error. A 403 comes before a 404 would.
func (w *policyWatch) meansNoCRD(ctx context.Context, err error) bool {
	switch {
	case apierrors.IsNotFound(err):
		return w.current().watch.State == v1alpha1.WatchCRDMissing || crdIsMissing(ctx, w.clients.discovery)
	case apierrors.IsForbidden(err):
		return crdIsMissing(ctx, w.clients.discovery)
	default:
		return false
	}
}

// crdIsMissing reports whether the API server lists what it serves, and policies are not in the
// list. A 404 alone proves nothing, because a proxy may answer that to everything during an outage.
func crdIsMissing(ctx context.Context, discovery rest.Interface) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var groups metav1.APIGroupList
	if err := discovery.Get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil || len(groups.Groups) == 0 {
		return false
	}
	if !slices.ContainsFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == v1alpha1.GroupVersion.Group }) {
		return true
	}
	var resources metav1.APIResourceList
	err := discovery.Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Into(&resources)
	return err == nil && !slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Name == rbac.Policies.Resource })
}
