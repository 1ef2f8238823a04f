package promises

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// orderedInformer tells a new handler of the objects that it already has in the order of their names.
// client-go uses the order of a map, which no seed decides.
type orderedInformer struct {
	toolscache.SharedIndexInformer
}

func newOrderedInformer(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	return orderedInformer{toolscache.NewSharedIndexInformer(source, example, resync, indexers)}
}

func (i orderedInformer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	addAll := sync.OnceFunc(func() {
		objects := i.GetStore().List()
		slices.SortFunc(objects, func(a, b any) int { return cmp.Compare(a.(client.Object).GetName(), b.(client.Object).GetName()) })
		for _, object := range objects {
			handler.OnAdd(object, true)
		}
	})
	return i.SharedIndexInformer.AddEventHandlerWithOptions(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, isInInitialList bool) {
			if isInInitialList {
				addAll()
			} else {
				handler.OnAdd(object, false)
			}
		},
		UpdateFunc: handler.OnUpdate,
		DeleteFunc: handler.OnDelete,
	}, options)
}
