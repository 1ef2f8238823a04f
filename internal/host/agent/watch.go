package agent

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// watchTimeout is short, so that a watch which has silently stalled delays an edit by little.
	watchTimeout = 30 * time.Second
	// watchGrace is how long after watchTimeout the client ends a watch that the server has not.
	watchGrace = 5 * time.Second
	// requestTimeout bounds any other request.
	requestTimeout = 15 * time.Second
	// A CRD, RBAC rule or server that has been fixed is noticed within about maxRetryDelay.
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 5 * time.Second
)

// errWatchFailed hides the cause from the reflector, which would retry some causes by itself for
// up to a minute at a time.
var errWatchFailed = errors.New("watch failed")

// policyWatch keeps a store of policies up to date, apart from the host's cache and scheme.
type policyWatch struct {
	policyStore

	client dynamic.ResourceInterface
}

func newPolicyWatch(client dynamic.Interface, log logr.Logger, changed signal) *policyWatch {
	return &policyWatch{
		client: client.Resource(v1alpha1.GroupVersion.WithResource("concurrencypolicies")),
		policyStore: policyStore{
			log: log, changed: changed,
			byName: map[string]storedPolicy{},
			watch:  v1alpha1.PolicyWatch{State: v1alpha1.WatchStarting},
		},
	}
}

func (w *policyWatch) run(ctx context.Context) {
	// The reflector would log every failure, where one line for each cause will do.
	quiet := logr.NewContext(ctx, logr.Discard())
	delay := minRetryDelay
	for {
		started := time.Now()
		reflector := cache.NewReflectorWithOptions(listWatch{&cache.ListWatch{
			ListWithContextFunc: w.list, WatchFuncWithContext: w.startWatch,
		}}, &unstructured.Unstructured{}, &w.policyStore, cache.ReflectorOptions{Name: "sluice-policies"})
		// list and startWatch have recorded whatever went wrong.
		_ = reflector.ListAndWatchWithContext(quiet)

		if time.Since(started) > requestTimeout {
			delay = minRetryDelay
		}
		if !sleep(ctx, wait.Jitter(delay, 0.2)) {
			return
		}
		delay = min(2*delay, maxRetryDelay)
	}
}

// listWatch turns off the reflector's streaming list, so that a refusal is always that of a list.
type listWatch struct{ *cache.ListWatch }

func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (w *policyWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// Do not read from the server's cache, because an older list would undo an edit.
	options.ResourceVersion = ""
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := w.client.List(request, options)
	if err != nil {
		w.record(ctx, err)
	}
	return list, err
}

func (w *policyWatch) startWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.TimeoutSeconds = ptr.To(int64(watchTimeout / time.Second))
	request, cancel := context.WithTimeout(ctx, watchTimeout+watchGrace)
	events, err := w.client.Watch(request, options)
	w.record(ctx, err)
	if err != nil {
		cancel()
		return nil, errWatchFailed
	}
	return boundedWatch{events, cancel}, nil
}

type boundedWatch struct {
	watch.Interface
	cancel context.CancelFunc
}

func (b boundedWatch) Stop() {
	b.Interface.Stop()
	b.cancel()
}

// record notes the result of a request, and logs a cause and its fix when they are new.
func (w *policyWatch) record(ctx context.Context, err error) {
	if ctx.Err() != nil || apierrors.IsResourceExpired(err) {
		return
	}
	state := stateAfter(err)
	switch previous, changed := w.setState(state); {
	case !changed:
	case err != nil:
		w.log.Info("Cannot read policies, and will keep trying", "cause", err.Error(), "fix", state.Message)
	case previous != v1alpha1.WatchStarting:
		w.log.Info("Reading policies again")
	}
}

func stateAfter(err error) v1alpha1.PolicyWatch {
	switch {
	case err == nil:
		return v1alpha1.PolicyWatch{State: v1alpha1.WatchWatching}
	case apierrors.IsNotFound(err):
		return v1alpha1.PolicyWatch{State: v1alpha1.WatchCRDMissing,
			Message: "Install the CRD concurrencypolicies.concurrency.sluice.dev. Until then the limits in the code hold."}
	case apierrors.IsForbidden(err):
		return v1alpha1.PolicyWatch{State: v1alpha1.WatchForbidden,
			Message: "Give this service account list and watch on concurrencypolicies.concurrency.sluice.dev, " +
				"through a ClusterRoleBinding. Until then the last good limits hold."}
	default:
		return v1alpha1.PolicyWatch{State: v1alpha1.WatchUnreachable,
			Message: "Check the connection to the API server. Until it is back the last good limits hold."}
	}
}

// sleep returns false if the context ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
