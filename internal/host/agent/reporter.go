package agent

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// writeGap merges a storm of edits into a few writes, and still gets each out within a second.
	writeGap = 250 * time.Millisecond
	// loadInterval is the least time between writes that bring only new load.
	loadInterval = 5 * time.Second
	// heartbeat is the longest silence. The operator takes several missed ones for death.
	heartbeat = 30 * time.Second
	// removeTimeout bounds each request of a stop. The operator removes what is left.
	removeTimeout = 3 * time.Second
)

// reporter keeps a manager's ConcurrencyReport up to date. Its failures affect nothing else.
type reporter struct {
	client   dynamic.ResourceInterface
	log      logr.Logger
	snapshot func() v1alpha1.ConcurrencyReportSpec
	// stale says that more than the load may have changed.
	stale signal
	// stored, if set, is told of each write that has landed.
	stored func(sentAt time.Time, account v1alpha1.ClusterBudgets)

	namespace, name, instance string

	// The rest belongs to run.
	written   v1alpha1.ConcurrencyReportSpec
	writtenAt time.Time
	// mayExist is false until a write has been sent that the server did not refuse.
	mayExist bool
	// cure is the one last logged, or "" if the last write went well.
	cure string
}

func newReporter(client dynamic.Interface, log logr.Logger, options Options, snapshot func() v1alpha1.ConcurrencyReportSpec) *reporter {
	instance, _ := os.Hostname()
	return &reporter{
		client:    client.Resource(v1alpha1.GroupVersion.WithResource("concurrencyreports")).Namespace(options.Namespace),
		log:       log,
		snapshot:  snapshot,
		stale:     newSignal(),
		namespace: options.Namespace,
		name:      reportName(options.Operator, instance),
		instance:  instance,
	}
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// reportName ends at random, because a process may hold several managers, and a restarted one must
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
		case <-r.stale:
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
		if !sleep(ctx, writeGap) {
			return
		}
	}
}

func (r *reporter) due(spec *v1alpha1.ConcurrencyReportSpec, withLoad bool) bool {
	switch {
	case spec.PolicyWatch.State == v1alpha1.WatchStarting && !withLoad:
		// The first list is moments away.
		return false
	case withLoad && time.Since(r.writtenAt) >= heartbeat:
		return true
	default:
		return !equality.Semantic.DeepEqual(news(spec, withLoad), news(&r.written, withLoad))
	}
}

// news returns the part of a report whose change is worth a write.
func news(spec *v1alpha1.ConcurrencyReportSpec, withLoad bool) *v1alpha1.ConcurrencyReportSpec {
	spec = spec.DeepCopy()
	spec.ReportedAt = metav1.Time{}
	if !withLoad {
		for i := range spec.Controllers {
			spec.Controllers[i].Load = v1alpha1.Load{}
		}
		for i := range spec.Budgets {
			budget := &spec.Budgets[i]
			budget.Running, budget.AsyncInFlight, budget.Waiting = 0, 0, 0
		}
	}
	return spec
}

// write leaves r.written alone if it fails, so the next poll tries again.
func (r *reporter) write(ctx context.Context, spec v1alpha1.ConcurrencyReportSpec) {
	began := time.Now()
	err := r.apply(ctx, fit(spec))
	r.mayExist = r.mayExist || (!apierrors.IsForbidden(err) && !apierrors.IsNotFound(err))
	if err == nil {
		r.written, r.writtenAt, r.cure = spec, began, ""
		if r.stored != nil {
			r.stored(began, spec.ClusterBudgets)
		}
	} else if cure := r.cureFor(err); cure != r.cure && ctx.Err() == nil {
		r.cure = cure
		r.log.Info("Cannot write the report, and will keep trying; limits are enforced all the same", "cause", err.Error(), "cure", cure)
	}
}

func (r *reporter) apply(ctx context.Context, spec v1alpha1.ConcurrencyReportSpec) error {
	body, err := json.Marshal(v1alpha1.ConcurrencyReport{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ConcurrencyReport"},
		ObjectMeta: metav1.ObjectMeta{Name: r.name, Namespace: r.namespace},
		Spec:       spec,
	})
	if err != nil {
		return err
	}
	// A stop lets the write end: the server might store an abandoned one after the removal.
	request, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		sleep(request, removeTimeout)
		cancel()
	})()
	_, err = r.client.Patch(request, r.name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "sluice-agent", Force: ptr.To(true)})
	return err
}

func (r *reporter) cureFor(err error) string {
	switch {
	case apierrors.IsForbidden(err):
		return "Give this service account create, patch and delete on concurrencyreports.concurrency.sluice.dev in the namespace " + r.namespace + "."
	case apierrors.IsNotFound(err):
		return "Install the CRD concurrencyreports.concurrency.sluice.dev, and check that the namespace " + r.namespace + " exists."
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
		r.log.Info("Cannot remove the report; the Sluice operator will", "cause", err.Error())
	}
}
