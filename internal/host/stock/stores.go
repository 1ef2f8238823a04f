package stock

import (
	"reflect"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// StoresOf returns the stores behind an informer, or false if it is nil or they cannot be found.
// A cache over chosen namespaces has one for each.
func StoresOf(informer cache.Informer) ([]toolscache.Store, bool) {
	if shared, ok := informer.(toolscache.SharedInformer); ok {
		return []toolscache.Store{shared.GetStore()}, true
	}
	var byNamespace *map[string]cache.Informer
	v := find(reflect.ValueOf(informer), "cache.multiNamespaceInformer", false, maxDepth)
	if !v.IsValid() || !bind(&byNamespace, v, "namespaceToInformer") {
		return nil, false
	}
	var all []toolscache.Store
	for _, inner := range *byNamespace {
		stores, found := StoresOf(inner)
		if !found {
			return nil, false
		}
		all = append(all, stores...)
	}
	return all, true
}
