package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

// reportWatch follows the status of the process's own report. It is its reflector's store.
type reportWatch struct {
	client          dynamic.ResourceInterface
	namespace, name string
	log             logr.Logger
	// observe is given nil when the report has been deleted.
	observe func(*v1alpha1.ConcurrencyReportStatus)

	// Only run uses the fields below.
	exists  bool
	failing bool
}

func (w *reportWatch) run(ctx context.Context) {
	quiet := logr.NewContext(ctx, logr.Discard())
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		started := time.Now()
		reflector := cache.NewReflectorWithOptions(listWatch{&cache.ListWatch{
			ListWithContextFunc: w.list, WatchFuncWithContext: w.startWatch,
		}}, &unstructured.Unstructured{}, w, cache.ReflectorOptions{Name: "sluice-report"})
		err := reflector.ListAndWatchWithContext(quiet)
		if time.Since(started) > requestTimeout {
			delay, w.failing = minRetryDelay, false
		}
		if err != nil && ctx.Err() == nil && !w.failing {
			w.failing = true
			w.log.Info("Cannot read this process's shares of cluster budgets, and will keep trying", "cause", err.Error(), "fix", w.fixFor(err))
		}
		if !sleep(ctx, wait.Jitter(delay, 0.2)) {
			return
		}
	}
}

func (w *reportWatch) fixFor(err error) string {
	if apierrors.IsForbidden(err) {
		return "Give this service account list and watch on concurrencyreports.concurrency.sluice.dev in the namespace " + w.namespace + "."
	}
	return "Check the connection to the API server, and that the CRD concurrencyreports.concurrency.sluice.dev is installed."
}

func (w *reportWatch) selector() string {
	return fields.OneTermEqualSelector("metadata.name", w.name).String()
}

// list does not read from the server's cache, because an older status could restore a larger share.
func (w *reportWatch) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return w.client.List(ctx, metav1.ListOptions{FieldSelector: w.selector()})
}

func (w *reportWatch) startWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.FieldSelector, options.TimeoutSeconds = w.selector(), ptr.To(int64(watchTimeout/time.Second))
	ctx, cancel := context.WithTimeout(ctx, watchTimeout+requestTimeout)
	events, err := w.client.Watch(ctx, options)
	if err != nil {
		cancel()
		if apierrors.IsForbidden(err) {
			return nil, err
		}
		return nil, errWatchFailed
	}
	return boundedWatch{events, cancel}, nil
}

func (w *reportWatch) Add(item any) error { return w.Update(item) }
func (w *reportWatch) Resync() error      { return nil }

func (w *reportWatch) Update(item any) error {
	object, ok := item.(*unstructured.Unstructured)
	if !ok {
		return fmt.Errorf("expected a report, got %T", item)
	}
	if object.GetDeletionTimestamp() != nil {
		// The Sluice operator no longer counts it, though a finalizer keeps it.
		return w.Delete(item)
	}
	var status v1alpha1.ConcurrencyReportStatus
	content, _ := object.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status); err != nil {
		return fmt.Errorf("reading the report's status: %w", err)
	}
	w.exists = true
	w.observe(&status)
	return nil
}

func (w *reportWatch) Delete(any) error {
	if w.exists {
		w.exists = false
		w.observe(nil)
	}
	return nil
}

func (w *reportWatch) Replace(items []any, _ string) error {
	if len(items) == 0 {
		return w.Delete(nil)
	}
	return w.Update(items[0])
}
