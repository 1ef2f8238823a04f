package promises

import (
	"context"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/internal/host/agents"
	"github.com/sluice/sluice/pkg/sluice"
)

// host is a way to build the operator.
type host struct {
	name string
	// stock is true without Sluice.
	stock bool
	// readsObjects is true if Sluice sees labels and conditions, and wrapsReconcile if it sees contexts and results.
	readsObjects, wrapsReconcile bool
	// keepsDelays is true if a start does not cancel the key's delay, as in client-go's queue.
	keepsDelays bool
	metrics     prometheus.Gatherer
	// run returns once the context is done and the operator has stopped.
	run func(context.Context, *process) error
}

var onManager = host{name: "controller-runtime", readsObjects: true, wrapsReconcile: true, metrics: ctrlmetrics.Registry, run: runManager}

// kindOf returns the kind that policies know a controller by.
func (h *host) kindOf(w *workload) schema.GroupVersionKind {
	if w.oneKey && !h.readsObjects {
		return schema.GroupVersionKind{}
	}
	return w.kind
}

func (p *process) config() *rest.Config {
	return &rest.Config{Host: "127.0.0.1", Transport: p, QPS: -1}
}

// queues tells the oracle of an event that is about to be queued.
func (p *process) queues(w *workload, o client.Object) bool {
	p.locked(func() { p.noteEvent(keyID{w, client.ObjectKeyFromObject(o)}.key()) })
	return true
}

func runManager(ctx context.Context, p *process) error {
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, w := range workloads {
		mapper.Add(w.kind, meta.RESTScopeNamespace)
	}
	options := manager.Options{
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
		Cache:          cache.Options{NewInformer: newOrderedInformer},
		Metrics:        metricsserver.Options{BindAddress: "0"},
		Controller:     config.Controller{SkipNameValidation: ptr.To(true)},
		Logger:         logr.Discard(),
	}
	var mgr manager.Manager
	if p.host.stock {
		mgr = must(manager.New(p.config(), options))
	} else {
		mgr = must(sluice.NewManager(p.config(), options))
		must(agents.For(mgr)).Scheduler().Seed(p.seed)
	}
	for _, w := range workloads {
		if err := addController(mgr, p, w); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

func addController(mgr manager.Manager, p *process, w *workload) error {
	prototype := &unstructured.Unstructured{}
	prototype.SetGroupVersionKind(w.kind)
	b := builder.ControllerManagedBy(mgr).Named(w.name())
	if w.oneKey {
		b.Watches(prototype, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: keyID{workload: w}.key().NamespacedName}}
		}))
	} else {
		b.For(prototype)
	}
	// A controller waits for every cache, so they would all start at one instant, in any order.
	b.WatchesRawSource(source.Func(func(ctx context.Context, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		sleep(ctx, p.listTimeOf(w)+time.Duration(len(workloads))*listStagger)
		return nil
	}))
	b.WithEventFilter(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return p.queues(w, e.Object) },
		DeleteFunc: func(e event.DeleteEvent) bool { return p.queues(w, e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() && p.queues(w, e.ObjectNew)
		},
	})
	b.WithOptions(controller.Options{MaxConcurrentReconciles: w.workers, RateLimiter: rateLimiterOf[reconcile.Request](w)})
	return b.Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		result := p.reconcile(ctx, keyID{w, request.NamespacedName})
		if result.throttledFor > 0 {
			return reconcile.Result{}, sluice.Throttled(result.err, result.throttledFor)
		}
		return reconcile.Result{RequeueAfter: result.requeueAfter}, result.err
	}))
}
