package upjet

import (
	"maps"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

// needsReconcile is false for the annotations that record a running create. A reconcile for those
// would use the provider's rate only to find the call running, and the call's end queues the key.
func (g *Governor) needsReconcile(e event.UpdateEvent) bool {
	running, _ := g.ledger.lookUp(client.ObjectKeyFromObject(e.ObjectNew))
	// For the CLI client, that reconcile is the one that shows the call as ongoing.
	if running == nil || running.uid != e.ObjectNew.GetUID() || running.cli {
		return true
	}
	return !onlyRecordChanged(e.ObjectOld, e.ObjectNew)
}

func onlyRecordChanged(before, after client.Object) bool {
	if before.GetGeneration() != after.GetGeneration() || !maps.Equal(before.GetLabels(), after.GetLabels()) {
		return false
	}
	if maps.Equal(before.GetAnnotations(), after.GetAnnotations()) {
		return false
	}
	return maps.Equal(otherAnnotations(before), otherAnnotations(after))
}

// otherAnnotations leaves out those that record a create.
func otherAnnotations(obj client.Object) map[string]string {
	annotations := maps.Clone(obj.GetAnnotations())
	delete(annotations, meta.AnnotationKeyExternalCreateSucceeded)
	delete(annotations, meta.AnnotationKeyExternalName)
	return annotations
}
