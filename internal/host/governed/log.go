package governed

import (
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// DefaultLogConstructor gives the fields that controller-runtime's builder gives, which has no way
// to share its own with workers that join later. kind is nil for a controller built without For.
func DefaultLogConstructor[K comparable](base logr.Logger, name string, kind *schema.GroupVersionKind) func(*K) logr.Logger {
	base = base.WithValues("controller", name)
	if kind != nil {
		base = base.WithValues("controllerGroup", kind.Group, "controllerKind", kind.Kind)
	}
	return func(key *K) logr.Logger {
		request, _ := any(key).(*reconcile.Request)
		switch {
		case request == nil || base.GetSink() == nil:
			return base
		case kind == nil:
			return base.WithValues("namespace", request.Namespace, "name", request.Name)
		default:
			return base.WithValues(kind.Kind, klog.KRef(request.Namespace, request.Name), "namespace", request.Namespace, "name", request.Name)
		}
	}
}
