// Package controller reconciles Buckets.
package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/examples/buckets/internal/cloud"
	"github.com/sluice/sluice/pkg/sluice"
)

const finalizer = "storage.example.com/bucket"

// +kubebuilder:rbac:groups=storage.example.com,resources=buckets,verbs=get;list;watch;update
// +kubebuilder:rbac:groups=storage.example.com,resources=buckets/status,verbs=update

// What Sluice needs:
// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencypolicies,verbs=list;watch
// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencyreports,verbs=create;patch;delete;list;watch,namespace=system

// BucketReconciler keeps the cloud's buckets equal to the cluster's.
type BucketReconciler struct {
	client.Client
	Cloud *cloud.Client
	// PollInterval is how often to check that a bucket still exists. Zero is never.
	PollInterval time.Duration
}

// SluiceOptions are for sluice.NewManager. Policies work without them.
var SluiceOptions = sluice.ForController("bucket",
	// A write from a stale cache is retried without being logged as an error.
	sluice.WithDefaults(v1alpha1.Limits{Backoff: &v1alpha1.Backoff{QuietConflicts: ptr.To(true)}}),
	// Under a policy with tenancy: {by: Operator}, accounts take turns and are throttled apart.
	sluice.WithTenant(func(object client.Object) string { return object.(*storagev1.Bucket).Spec.Account }),
)

// SetupWithManager adds the controller to a manager.
func (r *BucketReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&storagev1.Bucket{}).
		Named("bucket").
		Complete(r)
}

// Reconcile never waits for a write to the cloud, and never polls for its end: Sluice queues the bucket
// again when a slot is free, when the write ends and when its backoff is over.
func (r *BucketReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	bucket := &storagev1.Bucket{}
	if err := r.Get(ctx, req.NamespacedName, bucket); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !bucket.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, r.remove(ctx, bucket)
	}
	if controllerutil.AddFinalizer(bucket, finalizer) {
		if err := r.Update(ctx, bucket); err != nil {
			return ctrl.Result{}, err
		}
	}
	if err := r.provision(ctx, bucket); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: r.PollInterval}, nil
}

func (r *BucketReconciler) provision(ctx context.Context, bucket *storagev1.Bucket) error {
	remote := inCloud(bucket)
	exists, err := r.Cloud.Exists(ctx, remote)
	if err != nil || (exists && isReady(bucket)) {
		return err
	}

	// The function outlives this reconcile, so it uses remote, a copy, and never bucket.
	call := sluice.Async(ctx, bucket, "put", func(ctx context.Context) (string, error) {
		return r.Cloud.Put(ctx, remote)
	})
	switch call.State {
	case sluice.Succeeded:
		// The spec may have changed while the call ran, so name the generation that it wrote.
		bucket.Status.URL = call.Value
		return r.setReady(ctx, bucket, metav1.Condition{Status: metav1.ConditionTrue, Reason: "Provisioned", ObservedGeneration: call.Generation})
	case sluice.Failed:
		return r.setNotReady(ctx, bucket, "Failed", call.Err.Error())
	default: // Waiting or Running
		return r.setNotReady(ctx, bucket, "Provisioning", "")
	}
}

func (r *BucketReconciler) remove(ctx context.Context, bucket *storagev1.Bucket) error {
	if !controllerutil.ContainsFinalizer(bucket, finalizer) {
		return nil
	}
	remote := inCloud(bucket)
	call := sluice.Async(ctx, bucket, "delete", func(ctx context.Context) (struct{}, error) {
		return struct{}{}, r.Cloud.Delete(ctx, remote)
	})
	switch call.State {
	case sluice.Succeeded:
		controllerutil.RemoveFinalizer(bucket, finalizer)
		return client.IgnoreNotFound(r.Update(ctx, bucket))
	case sluice.Failed:
		return r.setNotReady(ctx, bucket, "Failed", call.Err.Error())
	default:
		return r.setNotReady(ctx, bucket, "Deleting", "")
	}
}

func (r *BucketReconciler) setNotReady(ctx context.Context, bucket *storagev1.Bucket, reason, message string) error {
	return r.setReady(ctx, bucket, metav1.Condition{
		Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: bucket.Generation,
	})
}

// setReady writes the status if the condition has changed.
func (r *BucketReconciler) setReady(ctx context.Context, bucket *storagev1.Bucket, ready metav1.Condition) error {
	ready.Type = storagev1.ConditionReady
	if !meta.SetStatusCondition(&bucket.Status.Conditions, ready) {
		return nil
	}
	return client.IgnoreNotFound(r.Status().Update(ctx, bucket))
}

func isReady(bucket *storagev1.Bucket) bool {
	ready := meta.FindStatusCondition(bucket.Status.Conditions, storagev1.ConditionReady)
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == bucket.Generation
}

func inCloud(bucket *storagev1.Bucket) cloud.Bucket {
	return cloud.Bucket{
		Account: bucket.Spec.Account, Namespace: bucket.Namespace, Name: bucket.Name,
		Generation: bucket.Generation, QuotaGiB: bucket.Spec.QuotaGiB,
	}
}
