package upjet

import (
	"maps"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

// needsReconcile is false for the annotation that the managed reconciler writes as it starts a
// create. A reconcile for that would spend a token to find the call running, whose end queues the key.
func (g *Governor) needsReconcile(e event.UpdateEvent) bool {
	running, _ := g.ledger.lookUp(client.ObjectKeyFromObject(e.ObjectNew))
	// For the CLI client, that reconcile is the one that shows the call as ongoing.
	if running == nil || running.uid != e.ObjectNew.GetUID() || running.cli {
		return true
	}
	return !onlyCreateAnnotationChanged(e.ObjectOld, e.ObjectNew)
}

func onlyCreateAnnotationChanged(before, after client.Object) bool {
	const key = meta.AnnotationKeyExternalCreateSucceeded
	others := func(obj client.Object) map[string]string {
		annotations := maps.Clone(obj.GetAnnotations())
		delete(annotations, key)
		return annotations
	}
	return before.GetAnnotations()[key] != after.GetAnnotations()[key] && maps.Equal(others(before), others(after)) &&
		before.GetGeneration() == after.GetGeneration() && maps.Equal(before.GetLabels(), after.GetLabels())
}
