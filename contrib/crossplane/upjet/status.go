package upjet

import (
	"context"
	"fmt"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/providerconfig"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjresource "github.com/crossplane/upjet/v2/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Crossplane's condition types moved to another module between the supported versions, so this
// package never names them. A constant gets its type from max, whose second argument is the greater.

// TypeWaiting is the ConditionType "Waiting". A managed resource has that condition once a create,
// update or delete has been due but could not start. A resource that has never waited does not.
const TypeWaiting = max(providerconfig.TypeTerminating, "Waiting")

// The ConditionReasons of [TypeWaiting].
const (
	// ReasonAsyncSlot means that no async slot is free for the resource. Synced is then False, with
	// this reason too.
	ReasonAsyncSlot = max(tjresource.ReasonApplyFailure, "AsyncSlot")
	// ReasonRetry means that the last call failed, and the next waits for its backoff or a slot.
	ReasonRetry = max(tjresource.ReasonApplyFailure, "Retry")
	// ReasonNotWaiting means that the call has started, or is no longer needed.
	ReasonNotWaiting = max(tjresource.ReasonApplyFailure, "NotWaiting")
)

// Crossplane's Synced condition, and its reason for an error.
var (
	typeSynced  = like(TypeWaiting, "Synced")
	reasonError = like(ReasonRetry, "ReconcileError")
)

// conditionTypes are those that the adapter sets.
var conditionTypes = sliceOf(TypeWaiting, tjresource.TypeLastAsyncOperation, typeSynced)

// like returns the value with the type of the example.
func like[S ~string](_ S, value string) S { return S(value) }

func sliceOf[T any](values ...T) []T { return values }

// status keeps the conditionTypes of a resource true during one reconcile.
type status struct {
	mg resource.Managed
	// version is the resourceVersion before the managed reconciler's closing writes.
	version string
	// stored has the conditions from before the reconcile.
	stored resource.Managed
	// shown has the conditions that the adapter has set since.
	shown resource.Conditioned
	// skipped means that the managed reconciler writes no status this time.
	skipped bool
}

func newStatus(mg resource.Managed, blank func() resource.Managed) *status {
	s := &status{mg: mg, version: mg.GetResourceVersion(), stored: blank(), shown: blank()}
	copyConditions(s.stored, mg)
	return s
}

func copyConditions(to, from resource.Conditioned) {
	for _, of := range conditionTypes {
		if condition := from.GetCondition(of); condition.Reason != "" {
			to.SetConditions(condition)
		}
	}
}

func (s *status) showOutcome(err error) {
	s.shown.SetConditions(tjresource.LastAsyncOperationCondition(err))
	s.apply()
}

// showWaiting also sets Synced, which would otherwise say that the change has been made.
func (s *status) showWaiting(message string) {
	s.show(string(TypeWaiting), corev1.ConditionTrue, string(ReasonAsyncSlot), message)
	s.show(string(typeSynced), corev1.ConditionFalse, string(ReasonAsyncSlot), message)
}

// showRetrying leaves Synced to show the failure.
func (s *status) showRetrying(change change) {
	message := fmt.Sprintf("The %s waits for its backoff to end, and for an async slot", change)
	s.show(string(TypeWaiting), corev1.ConditionTrue, string(ReasonRetry), message)
}

func (s *status) showNotWaiting() {
	if s.mg.GetCondition(TypeWaiting).Reason != "" {
		s.show(string(TypeWaiting), corev1.ConditionFalse, string(ReasonNotWaiting), "")
	}
}

func (s *status) show(conditionType string, status corev1.ConditionStatus, reason, message string) {
	condition := s.mg.GetCondition(like(TypeWaiting, conditionType))
	if condition.Status != status {
		condition.LastTransitionTime = metav1.Now()
	}
	condition.Status = status
	condition.Reason = like(condition.Reason, reason)
	condition.Message = message
	condition.ObservedGeneration = s.mg.GetGeneration()
	s.shown.SetConditions(condition)
	s.mg.SetConditions(condition)
}

// apply puts the shown conditions on the resource again. The managed reconciler drops them whenever
// it saves a finalizer, an annotation or the spec, since the response replaces the status in memory.
func (s *status) apply() {
	// An error matters more than a wait.
	if synced := s.mg.GetCondition(typeSynced); synced.Reason == reasonError && s.shown.GetCondition(typeSynced).Reason != "" {
		s.shown.SetConditions(synced)
	}
	copyConditions(s.mg, s.shown)
}

func (s *status) noteSkipped() {
	s.skipped = true
}

func (s *status) noteVersion() {
	s.version = s.mg.GetResourceVersion()
}

func (s *status) written() bool {
	return s.mg.GetResourceVersion() != s.version
}

func (s *status) successWasStored() bool {
	return showsSuccess(s.stored)
}

func showsSuccess(mg resource.Managed) bool {
	return mg.GetCondition(tjresource.TypeLastAsyncOperation).Equal(tjresource.LastAsyncOperationCondition(nil))
}

// wasCurrent tells whether the resource had every shown condition before the reconcile.
func (s *status) wasCurrent() bool {
	return s.allShownIn(s.stored)
}

func (s *status) allShownIn(conditions resource.Conditioned) bool {
	for _, of := range conditionTypes {
		if shown := s.shown.GetCondition(of); shown.Reason != "" && !conditions.GetCondition(of).Equal(shown) {
			return false
		}
	}
	return true
}

// restore writes the shown conditions unless the managed reconciler has. It has not if it skipped
// its write, or if the controller is built without [Governor.Manager].
func (s *status) restore(ctx context.Context, kube client.Client) error {
	onServer := s.mg
	if s.skipped {
		onServer = s.stored
	}
	gone := meta.WasDeleted(s.mg) && len(s.mg.GetFinalizers()) == 0
	if gone || s.allShownIn(onServer) {
		return nil
	}
	s.apply()
	return client.IgnoreNotFound(kube.Status().Update(ctx, s.mg))
}
