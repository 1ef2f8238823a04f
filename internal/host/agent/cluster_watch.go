package agent

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/rbac"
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
	own := fields.OneTermEqualSelector("metadata.name", w.name).String()
	(&resourceWatch{client: w.client, fieldSelector: own, store: w, onResult: w.record}).run(ctx)
}

// record logs the first failure after a success.
func (w *reportWatch) record(_ context.Context, err error) {
	if err != nil && !w.failing {
		fix := "Check the connection to the API server, and that the CRD concurrencyreports.concurrency.sluice.dev is installed."
		if apierrors.IsForbidden(err) {
			fix = rbac.Reports.Fix(w.namespace)
		}
		w.log.Info("Cannot read this process's shares of cluster budgets, and will keep trying", "cause", err.Error(), "fix", fix)
	}
	w.failing = err != nil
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
