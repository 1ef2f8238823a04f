// Command unruly is a governed operator for the fault tests. It provisions Buckets as the example
// does, but some sizes make it panic, hang or exit its goroutine, once for each generation.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/pkg/sluice"
)

// The sizes, in GiB, that make the operator misbehave.
const (
	reconcilePanics = iota + 1
	reconcileHangs
	reconcileExits
	callPanics
	callHangs
	callExits
	tenantPanics
)

const (
	name        = "unruly"
	callTimeout = "500ms"
	// hang outlasts callTimeout.
	hang = time.Second
)

func main() {
	options := ctrl.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{name: {}}}}
	r := &reconciler{}
	flag.StringVar(&r.cloudURL, "cloud-url", "", "The base URL of the simulated cloud.")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", "0", "The address of the probes.")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "The address of the metrics server.")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(options, r); err != nil {
		ctrl.Log.Error(err, "The operator failed")
		os.Exit(1)
	}
}

func run(options ctrl.Options, r *reconciler) error {
	if err := storagev1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	r.Client = mgr.GetClient()
	defaults := sluice.WithDefaults(v1alpha1.Limits{
		Async:   &v1alpha1.Async{Timeout: ptr.To[v1alpha1.Duration](callTimeout)},
		Backoff: &v1alpha1.Backoff{QuietConflicts: ptr.To(true)},
		Tenancy: &v1alpha1.Tenancy{By: v1alpha1.TenantByOperator},
	})
	if err := errors.Join(
		sluice.Setup(mgr, sluice.Options{Operator: name}),
		sluice.NewControllerManagedBy(mgr, defaults, sluice.WithTenant(tenantOf)).For(&storagev1.Bucket{}).Complete(r),
		mgr.AddReadyzCheck("readyz", healthz.Ping),
	); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}

func tenantOf(object client.Object) string {
	bucket := object.(*storagev1.Bucket)
	if bucket.Spec.QuotaGiB == tenantPanics {
		panic("on purpose")
	}
	return bucket.Spec.Account
}

type reconciler struct {
	client.Client
	cloudURL string
	// misbehaved has the last generation of each bucket for which it has.
	misbehaved sync.Map
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	bucket := &storagev1.Bucket{}
	if err := r.Get(ctx, request.NamespacedName, bucket); err != nil {
		r.misbehaved.Delete(request.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ready := meta.FindStatusCondition(bucket.Status.Conditions, storagev1.ConditionReady)
	if ready != nil && ready.ObservedGeneration == bucket.Generation {
		return ctrl.Result{}, nil
	}

	spec := bucket.DeepCopy()
	r.misbehave(ctx, spec, reconcilePanics, reconcileHangs, reconcileExits)
	if err := r.request(http.MethodGet, spec); err != nil {
		return ctrl.Result{}, err
	}
	call := sluice.Async(ctx, bucket, "put", func(ctx context.Context) (struct{}, error) {
		r.misbehave(ctx, spec, callPanics, callHangs, callExits)
		return struct{}{}, r.request(http.MethodPut, spec)
	})
	if call.State != sluice.Succeeded || !meta.SetStatusCondition(&bucket.Status.Conditions, metav1.Condition{
		Type: storagev1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Provisioned", ObservedGeneration: call.Generation,
	}) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(r.Status().Update(ctx, bucket))
}

func (r *reconciler) misbehave(ctx context.Context, bucket *storagev1.Bucket, panics, hangs, exits int32) {
	size := bucket.Spec.QuotaGiB
	if size != panics && size != hangs && size != exits {
		return
	}
	key := types.NamespacedName{Namespace: bucket.Namespace, Name: bucket.Name}
	if last, _ := r.misbehaved.Swap(key, bucket.Generation); last == bucket.Generation {
		return
	}
	ctrl.LoggerFrom(ctx).Info(fmt.Sprintf("Misbehaving for %s at size %d", bucket.Name, size))
	switch size {
	case panics:
		panic("on purpose")
	case hangs:
		time.Sleep(hang)
	default:
		runtime.Goexit()
	}
}

// request heeds no context, so a call that is past its timeout still counts at the cloud.
func (r *reconciler) request(method string, bucket *storagev1.Bucket) error {
	request, err := http.NewRequest(method, fmt.Sprintf("%s/accounts/%s/buckets/%s/%s?generation=%d",
		r.cloudURL, bucket.Spec.Account, bucket.Namespace, bucket.Name, bucket.Generation), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
		err = fmt.Errorf("the cloud answered %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
