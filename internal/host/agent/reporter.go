package agent

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/rbac"
	"github.com/sluice/sluice/internal/reports"
)

const (
	// minWriteInterval merges a burst of edits into a few writes, and still reports each within a second.
	minWriteInterval = 250 * time.Millisecond
	// loadInterval is the least time between writes that bring only new load.
	loadInterval = 5 * time.Second
	// heartbeat is the longest time between writes. After several missed ones, the Sluice operator
	// takes the process to be dead.
	heartbeat = 30 * time.Second
	// removeTimeout bounds each request that is made while the manager stops.
	removeTimeout = 3 * time.Second

	fieldManager = reports.FieldManager
)

// reporter keeps a manager's ConcurrencyReport up to date. Its failures affect nothing else.
type reporter struct {
	client   dynamic.ResourceInterface
	log      logr.Logger
	snapshot func() v1alpha1.ConcurrencyReportSpec
	// changed is notified when something other than the load may have changed.
	changed signal
	// stored, if set, is called after each successful write.
	stored func(sentAt time.Time, budgets v1alpha1.ClusterBudgets)

	namespace, name, instance string
	// crdLacksSelections is true if the API server dropped spec.selections when it was last sent.
	crdLacksSelections atomic.Bool

	// Only run uses the fields below.
	written   v1alpha1.ConcurrencyReportSpec
	writtenAt time.Time
	// mayExist is false until a write has been sent that the server did not refuse.
	mayExist bool
	// fix is the advice last logged, or "" if the last write succeeded.
	fix string
}

func newReporter(client dynamic.ResourceInterface, log logr.Logger, options Options, snapshot func() v1alpha1.ConcurrencyReportSpec) *reporter {
	instance, _ := os.Hostname()
	return &reporter{
		client:    client,
		log:       log,
		snapshot:  snapshot,
		changed:   newSignal(),
		namespace: options.Namespace,
		name:      reportName(options.Operator, instance),
		instance:  instance,
	}
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// reportName has a random suffix, because a process may hold several managers, and a restarted one must
// not inherit its predecessor's report.
func reportName(operator, instance string) string {
	if !strings.HasPrefix(instance, operator) {
		instance = operator + "-" + instance
	}
	readable := clip(notInNames.ReplaceAllString(strings.ToLower(instance), "-"), 100)
	return strings.TrimLeft(strings.TrimRight(readable, "-")+"-"+rand.String(8), "-")
}

func (r *reporter) run(ctx context.Context, elected <-chan struct{}) {
	poll := time.NewTimer(loadInterval)
	defer poll.Stop()
	for {
		withLoad := false
		select {
		case <-r.changed:
		case <-elected:
			elected = nil
		case <-poll.C:
			withLoad = true
			poll.Reset(loadInterval)
		case <-ctx.Done():
			return
		}
		spec := r.snapshot()
		if !r.due(&spec, withLoad) {
			continue
		}
		r.write(ctx, spec)
		poll.Reset(loadInterval)
		if !sleep(ctx, minWriteInterval) {
			return
		}
	}
}

func (r *reporter) due(spec *v1alpha1.ConcurrencyReportSpec, withLoad bool) bool {
	switch {
	case spec.PolicyWatch.State == v1alpha1.WatchStarting && !withLoad:
		// Wait for the first list of policies, which normally arrives at once.
		return false
	case withLoad && time.Since(r.writtenAt) >= heartbeat:
		return true
	case withLoad && !slices.EqualFunc(r.written.Controllers, spec.Controllers, figuresHold):
		return true
	default:
		return !equality.Semantic.DeepEqual(comparedPart(spec, withLoad), comparedPart(&r.written, withLoad))
	}
}

// comparedPart returns the part of a report that is compared to decide whether to write.
func comparedPart(spec *v1alpha1.ConcurrencyReportSpec, withLoad bool) *v1alpha1.ConcurrencyReportSpec {
	spec = spec.DeepCopy()
	spec.ReportedAt = metav1.Time{}
	for i := range spec.Controllers {
		dropFigures(&spec.Controllers[i].Load)
	}
	if !withLoad {
		for i := range spec.Controllers {
			spec.Controllers[i].Load = v1alpha1.Load{}
		}
		for i := range spec.Budgets {
			budget := &spec.Budgets[i]
			budget.Running = 0
			budget.AsyncInFlight = 0
			budget.Waiting = 0
		}
	}
	return spec
}

// write leaves r.written alone if it fails, so the next poll tries again.
func (r *reporter) write(ctx context.Context, spec v1alpha1.ConcurrencyReportSpec) {
	began := time.Now()
	stored, err := r.send(ctx, truncate(spec))
	r.mayExist = r.mayExist || (!apierrors.IsForbidden(err) && !apierrors.IsNotFound(err))
	if err == nil {
		r.written = spec
		r.writtenAt = began
		r.fix = ""
		if len(spec.Selections) > 0 {
			r.checkSelections(stored)
		}
		if r.stored != nil {
			r.stored(began, spec.ClusterBudgets)
		}
	} else if fix := r.fixFor(err); fix != r.fix && ctx.Err() == nil {
		r.fix = fix
		r.log.Info("Cannot write the report, and will keep trying; limits are enforced all the same", "cause", err.Error(), "fix", fix)
	}
}

// checkSelections has the next report list its selections in full if the CRD is too old to store them in brief.
func (r *reporter) checkSelections(stored *unstructured.Unstructured) {
	_, kept, _ := unstructured.NestedFieldNoCopy(stored.Object, "spec", "selections")
	if r.crdLacksSelections.Load() == kept {
		r.crdLacksSelections.Store(!kept)
		r.changed.notify()
	}
}

// send replaces the report's spec, and creates the report if there is none. It does not use
// server-side apply, which fails on any field that an older CRD lacks. These requests drop the field.
func (r *reporter) send(ctx context.Context, spec v1alpha1.ConcurrencyReportSpec) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": "/spec", "value": spec}})
	if err != nil {
		return nil, err
	}
	// When the manager stops, let the write finish. If it were abandoned, the server might store it
	// after the report has been removed.
	request, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		sleep(request, removeTimeout)
		cancel()
	})()
	stored, err := r.client.Patch(request, r.name, types.JSONPatchType, patch,
		metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationIgnore})
	if !apierrors.IsNotFound(err) {
		return stored, err
	}

	report, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.ConcurrencyReport{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ConcurrencyReport"},
		ObjectMeta: metav1.ObjectMeta{Name: r.name, Namespace: r.namespace},
		Spec:       spec,
	})
	if err != nil {
		return nil, err
	}
	return r.client.Create(request, &unstructured.Unstructured{Object: report},
		metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationIgnore})
}

func (r *reporter) fixFor(err error) string {
	switch {
	case apierrors.IsForbidden(err):
		return rbac.Reports.Fix(r.namespace)
	case apierrors.IsNotFound(err):
		return "Install the CRD concurrencyreports.concurrency.sluice.dev, and check that the namespace " + r.namespace + " exists."
	case apierrors.IsInvalid(err):
		return "Install the CRD concurrencyreports.concurrency.sluice.dev of this version of Sluice, or of a newer one."
	default:
		return "Check the connection to the API server."
	}
}

// remove must not be called before run has returned.
func (r *reporter) remove(ctx context.Context) {
	if !r.mayExist {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, removeTimeout)
	defer cancel()
	if err := r.client.Delete(ctx, r.name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		r.log.Info("Cannot remove the report; it will be removed once it has been silent for some minutes", "cause", err.Error())
	}
}
