package governed

import (
	"iter"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/host/stock"
	"github.com/sluice/sluice/internal/policy"
)

// ListObjects implements agent.ObjectLister.
func (c *Controller[K]) ListObjects() (iter.Seq[policy.Object], bool) {
	objects := c.objects.Load()
	if objects == nil {
		return nil, false
	}
	stores, found := stock.StoresOf(objects.informer())
	return func(yield func(policy.Object) bool) {
		for _, store := range stores {
			for _, item := range store.List() {
				object, ok := item.(client.Object)
				if ok && !yield(policy.Object{Namespace: object.GetNamespace(), Name: object.GetName(), Labels: object.GetLabels()}) {
					return
				}
			}
		}
	}, found
}
