package agent

import (
	"context"
	"errors"
	"reflect"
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
)

const (
	// watchTimeout is short, so that a watch which has silently stalled delays an edit by little.
	watchTimeout = 30 * time.Second
	// watchGrace is how long after watchTimeout the client ends a watch that the server has not.
	watchGrace = 5 * time.Second
	// listTimeout is a little over the minute after which the API server gives up by default.
	listTimeout = 65 * time.Second
	// requestTimeout bounds any other request. A list that takes longer counts as a failure until it ends.
	requestTimeout = 15 * time.Second
	// A CRD, RBAC rule or server that has been fixed is noticed within about maxRetryDelay.
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 5 * time.Second
)

// errWatchFailed hides the cause from the reflector, which would retry some causes by itself for
// up to a minute at a time.
var errWatchFailed = errors.New("watch failed")

var (
	errNoAnswer = errors.New("the connection was closed or timed out before the API server answered")
	errSlowList = errors.New("the API server is slow to answer a list")
)

// resourceWatch keeps a store up to date, apart from the host's cache and scheme.
type resourceWatch struct {
	client        dynamic.ResourceInterface
	fieldSelector string
	store         cache.ReflectorStore
	// onResult is called with nil each time a watch starts, and with the error of each failed request.
	onResult func(context.Context, error)
}

func (w *resourceWatch) run(ctx context.Context) {
	// The reflector would log every failure, where one line for each cause will do.
	quiet := logr.NewContext(ctx, logr.Discard())
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		started := time.Now()
		reflector := cache.NewReflectorWithOptions(listWatch{&cache.ListWatch{
			ListWithContextFunc: w.list, WatchFuncWithContext: w.startWatch,
		}}, &unstructured.Unstructured{}, w.store, cache.ReflectorOptions{Name: "sluice"})
		// onResult has been given whatever went wrong.
		_ = reflector.ListAndWatchWithContext(quiet)

		if time.Since(started) > requestTimeout {
			delay = minRetryDelay
		}
		if !sleep(ctx, wait.Jitter(delay, 0.2)) {
			return
		}
	}
}

// listWatch turns off the reflector's streaming list, so that a refusal is always that of a list.
type listWatch struct{ *cache.ListWatch }

func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (w *resourceWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// Do not read from the server's cache, because an older list would undo an edit or restore a share.
	options.ResourceVersion = ""
	options.FieldSelector = w.fieldSelector
	request, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var list runtime.Object
	listed := make(chan error)
	go func() {
		var err error
		list, err = w.client.List(request, options)
		listed <- err
	}()

	var err error
	select {
	case err = <-listed:
	case <-time.After(requestTimeout):
		w.report(ctx, errSlowList)
		err = <-listed
	}
	if err != nil {
		w.report(ctx, err)
	}
	return list, err
}

func (w *resourceWatch) startWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.FieldSelector = w.fieldSelector
	options.TimeoutSeconds = ptr.To(int64(watchTimeout / time.Second))
	request, cancel := context.WithTimeout(ctx, watchTimeout+watchGrace)
	events, err := w.client.Watch(request, options)
	// In place of some errors, client-go returns a watch that has already ended.
	if reflect.TypeOf(events) == reflect.TypeOf(watch.NewEmptyWatch()) {
		err = errNoAnswer
	}
	w.report(ctx, err)
	if err != nil {
		cancel()
		return nil, errWatchFailed
	}
	return boundedWatch{events, cancel}, nil
}

// report leaves out a stop and an expired version, which are no faults.
func (w *resourceWatch) report(ctx context.Context, err error) {
	if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
		w.onResult(ctx, err)
	}
}

// boundedWatch is a watch that releases its timeout when it stops.
type boundedWatch struct {
	watch.Interface
	cancel context.CancelFunc
}

func (b boundedWatch) Stop() {
	b.Interface.Stop()
	b.cancel()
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
