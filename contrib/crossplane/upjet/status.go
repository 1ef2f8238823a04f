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
// package never names them. Below, max returns its second argument with the type of its first.

// TypeWaiting is the ConditionType "Waiting". A managed resource has that condition once a create,
// update or delete has been due but could not start. A resource that has never waited does not.
const TypeWaiting = max(providerconfig.TypeTerminating, "Waiting")

// The ConditionReasons of [TypeWaiting].
const (
	// ReasonAsyncSlot means that no async slot is free for the resource.
	ReasonAsyncSlot = max(tjresource.ReasonApplyFailure, "AsyncSlot")
	// ReasonRetry means that the last call failed, and the next waits for its backoff or a slot.
	ReasonRetry = max(tjresource.ReasonApplyFailure, "Retry")
	// ReasonNotWaiting means that the call has started, or is no longer needed.
	ReasonNotWaiting = max(tjresource.ReasonApplyFailure, "NotWaiting")
)

// conditionTypes are those that a reconcile adds to the managed reconciler's own.
var conditionTypes = sliceOf(TypeWaiting, tjresource.TypeLastAsyncOperation)

func sliceOf[T any](values ...T) []T { return values }

func setString[S ~string](field *S, value string) { *field = S(value) }

// status sees to the conditionTypes during one reconcile.
type status struct {
	mg resource.Managed
	// version is the resourceVersion before the managed reconciler's closing writes.
	version string
	// stored has the conditions from before the reconcile, and shown those that it has set.
	stored, shown resource.Conditioned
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

func (s *status) showWaiting(change change, retry bool) {
	reason, what := ReasonAsyncSlot, "an async slot"
	if retry {
		reason, what = ReasonRetry, "its backoff to end, and for an async slot"
	}
	s.setWaiting(corev1.ConditionTrue, string(reason), fmt.Sprintf("The %s waits for %s", change, what))
}

func (s *status) showWaitingForPredecessor() {
	s.setWaiting(corev1.ConditionTrue, string(ReasonAsyncSlot), "A call for a deleted resource of the same name is still running")
}

func (s *status) showNotWaiting() {
	if s.mg.GetCondition(TypeWaiting).Reason != "" {
		s.setWaiting(corev1.ConditionFalse, string(ReasonNotWaiting), "")
	}
}

func (s *status) setWaiting(status corev1.ConditionStatus, reason, message string) {
	condition := s.mg.GetCondition(TypeWaiting)
	if condition.Status != status {
		condition.LastTransitionTime = metav1.Now()
	}
	condition.Status, condition.Message, condition.ObservedGeneration = status, message, s.mg.GetGeneration()
	setString(&condition.Reason, reason)
	s.shown.SetConditions(condition)
	s.apply()
}

// apply puts the shown conditions on the resource. The managed reconciler drops them whenever it
// saves a finalizer, an annotation or the spec, since the response replaces the status in memory.
func (s *status) apply() {
	copyConditions(s.mg, s.shown)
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

func showsSuccess(mg resource.Conditioned) bool {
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

// restore writes the shown conditions if the managed reconciler dropped them, as it does in a
// controller that is built without [Governor.Manager].
func (s *status) restore(ctx context.Context, kube client.Client) error {
	if s.allShownIn(s.mg) || meta.WasDeleted(s.mg) && len(s.mg.GetFinalizers()) == 0 {
		return nil
	}
	s.apply()
	return client.IgnoreNotFound(kube.Status().Update(ctx, s.mg))
}
