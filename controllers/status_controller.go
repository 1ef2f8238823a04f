package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/wallclock"
)

// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencypolicies/status,verbs=patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	// evaluationPause lets the reports that answer one edit be evaluated together.
	evaluationPause = 100 * time.Millisecond
	statusWriters   = 4
	maxEventNote    = 1024

	// refusalPause is the wait before a refused status is tried again. Its Event lasts about as long.
	refusalPause = time.Hour
	maxRefusals  = 1000
)

// statusReconciler writes the status of policies. One edit can change the status of any other
// policy, so a single loop evaluates them all and queues only those whose status is wrong.
type statusReconciler struct {
	client    client.Client
	events    events.EventRecorder
	inventory *inventory.Inventory

	// statuses are those of the latest evaluation.
	statuses atomic.Pointer[map[v1alpha1.PolicyVersion]*desiredStatus]
	// refusals holds the generations whose status the API server would not take.
	refusals *cache.LRUExpireCache
}

func setupStatus(mgr manager.Manager, inv *inventory.Inventory) error {
	r := &statusReconciler{
		client: mgr.GetClient(), events: mgr.GetEventRecorder("sluice"), inventory: inv, refusals: cache.NewLRUExpireCache(maxRefusals),
	}
	usePriorityQueue := true
	return builder.ControllerManagedBy(mgr).
		Named("concurrencypolicy").
		WatchesRawSource(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			go r.evaluateOnChange(ctx, queue.(priorityqueue.PriorityQueue[reconcile.Request]))
			return nil
		})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: statusWriters,
			UsePriorityQueue:        &usePriorityQueue,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](evaluationPause, 30*time.Second),
		}).
		Complete(r)
}

func (r *statusReconciler) evaluateOnChange(ctx context.Context, queue priorityqueue.PriorityQueue[reconcile.Request]) {
	alarm := wallclock.NewAlarm(time.Now)
	defer alarm.Stop()
	changes := r.inventory.Subscribe()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-alarm.Rings():
		}
		if !r.inventory.Synced() {
			continue
		}
		now := time.Now()
		policies := r.inventory.Policies()
		statuses := desiredStatuses(policies, r.inventory.Reports(), now)
		r.statuses.Store(&statuses)
		for _, stored := range policies {
			if _, changed := statuses[stored.PolicyVersion].applyTo(stored); changed {
				// Someone is waiting on the latest edit, which may have changed a thousand other statuses.
				queue.AddWithOpts(priorityqueue.AddOpts{Priority: &stored.Recency},
					reconcile.Request{NamespacedName: types.NamespacedName{Name: stored.Name}})
			}
		}
		alarm.Set(now, policy.NextChange(inventory.Valid(policies), now))
		time.Sleep(evaluationPause)
	}
}

// Reconcile writes one policy's status. Where it finds itself out of date it does nothing,
// because the change that it has missed leads to another evaluation.
func (r *statusReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	stored := r.inventory.Policy(request.Name)
	if stored == nil {
		return reconcile.Result{}, nil
	}
	desired, evaluated := (*r.statuses.Load())[stored.PolicyVersion]
	if !evaluated {
		return reconcile.Result{}, nil
	}
	status, changed := desired.applyTo(stored)
	if _, refused := r.refusals.Get(stored.PolicyVersion); refused || !changed {
		return reconcile.Result{}, nil
	}
	object := referenceTo(stored)
	switch err := r.write(ctx, object, &status); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return reconcile.Result{}, nil
	case apierrors.IsInvalid(err) && stored.Err != nil:
		// A stored field of the wrong type fails the schema's rules even in a write of the status.
		r.refusals.Add(stored.PolicyVersion, err, refusalPause)
		r.record(object, &desired.accepted)
		log.FromContext(ctx).Error(stored.Err, "The policy is too malformed to be given a status; correct it or delete it")
		return reconcile.Result{RequeueAfter: refusalPause + time.Second}, nil
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("writing the status: %w", err)
	}
	r.announce(object, stored, desired)
	return reconcile.Result{}, nil
}

func referenceTo(stored *inventory.StoredPolicy) client.Object {
	object := &metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{Name: stored.Name, UID: stored.UID, ResourceVersion: stored.ResourceVersion},
	}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ConcurrencyPolicy"))
	return object
}

// write replaces the status. It neither sends nor decodes the spec, which may be malformed.
func (r *statusReconciler) write(ctx context.Context, object client.Object, status *v1alpha1.ConcurrencyPolicyStatus) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{
		{"replace", "/metadata/resourceVersion", object.GetResourceVersion()},
		{"add", "/status", status},
	})
	if err != nil {
		return err
	}
	return r.client.Status().Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
}

// announce records an Event for a new outcome. Pending, which every edit passes through, is none.
func (r *statusReconciler) announce(object client.Object, before *inventory.StoredPolicy, after *desiredStatus) {
	condition := after.enforced
	if after.accepted.Status != metav1.ConditionTrue {
		condition = after.accepted
	}
	previous := meta.FindStatusCondition(before.Status.Conditions, condition.Type)
	if condition.Reason == v1alpha1.ReasonPending ||
		(previous != nil && previous.Reason == condition.Reason && previous.ObservedGeneration == before.Generation) {
		return
	}
	r.record(object, &condition)
}

func (r *statusReconciler) record(object client.Object, condition *metav1.Condition) {
	severity := corev1.EventTypeWarning
	if condition.Status == metav1.ConditionTrue || condition.Reason == v1alpha1.ReasonExpired {
		severity = corev1.EventTypeNormal
	}
	r.events.Eventf(object, nil, severity, condition.Reason, "Assess", "%s", clip(condition.Message, maxEventNote))
}

// clip shortens text to at most so many bytes, at the edge of a character.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const ellipsis = "..."
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
