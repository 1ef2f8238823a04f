package upjet

import (
	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A change is a call that needs an async slot.
type change string

const (
	changeCreate change = "create"
	changeUpdate change = "update"
	changeDelete change = "delete"
)

// changeDue returns what the managed reconciler will ask for after this observation, if anything.
// Where the supported versions differ, it expects the call: a slot that goes unused is given back.
func changeDue(mg resource.Managed, observation managed.ExternalObservation) (change, bool) {
	switch {
	case meta.WasDeleted(mg):
		// An orphaned resource is never observed, and other controllers' finalizers go first.
		return changeDelete, observation.ResourceExists && controllerFinalizers(mg) <= 1
	case !observation.ResourceExists && allows(mg, "Create"):
		return changeCreate, true
	default:
		return changeUpdate, !observation.ResourceUpToDate && allows(mg, "Update")
	}
}

// controllerFinalizers counts all but the garbage collector's, for which crossplane-runtime v2.5
// does not wait.
func controllerFinalizers(mg resource.Managed) (count int) {
	for _, finalizer := range mg.GetFinalizers() {
		if finalizer != metav1.FinalizerDeleteDependents && finalizer != metav1.FinalizerOrphanDependents {
			count++
		}
	}
	return count
}

// allows tells whether the resource's management policies allow an action. The managed reconciler
// has already refused policies that do not fit its feature flag, so the flag is not needed here.
func allows(mg resource.Managed, action string) bool {
	policies := mg.GetManagementPolicies()
	for _, policy := range policies {
		if string(policy) == action || policy == "*" {
			return true
		}
	}
	return len(policies) == 0
}
