package agent

import (
	"context"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/objectstore"
	"github.com/sluice/sluice/internal/rbac"
)

// reportWatch follows the status of the process's own report.
type reportWatch struct {
	client          dynamic.ResourceInterface
	namespace, name string
	log             logr.Logger
	// observe is given nil when the report has been deleted.
	observe func(*v1alpha1.ConcurrencyReportStatus)

	// Only run uses the fields below.
	store   *objectstore.Store[*unstructured.Unstructured, *v1alpha1.ConcurrencyReportStatus]
	exists  bool
	failing bool
}

func (w *reportWatch) run(ctx context.Context) {
	w.store = objectstore.New(w.read, w.changed)
	own := fields.OneTermEqualSelector("metadata.name", w.name).String()
	(&resourceWatch{client: w.client, fieldSelector: own, store: w.store, onResult: w.record}).run(ctx)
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

// read decodes the status alone, and returns nil for a report that is being deleted.
func (w *reportWatch) read(
	report *unstructured.Unstructured, before *v1alpha1.ConcurrencyReportStatus,
) (status *v1alpha1.ConcurrencyReportStatus, changed bool) {
	if report.GetDeletionTimestamp() != nil {
		// The Sluice operator no longer counts it, though a finalizer keeps it.
		return nil, true
	}
	status = &v1alpha1.ConcurrencyReportStatus{}
	content, _ := report.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, status); err != nil {
		w.log.Error(err, "Cannot read the status of this process's report, so its last shares of cluster budgets hold")
		return before, false
	}
	return status, true
}

func (w *reportWatch) changed() {
	status := w.store.Get(cache.NewObjectName(w.namespace, w.name))
	if status != nil || w.exists {
		w.observe(status)
	}
	w.exists = status != nil
}
