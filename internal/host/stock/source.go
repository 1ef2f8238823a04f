package stock

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Watch is what was given to source.Kind.
type Watch struct {
	Object client.Object
	Cache  cache.Cache
	// OwnKeys is true if the handler queues the objects themselves.
	OwnKeys bool
}

// WatchOf returns false for a source that does not come from source.Kind.
func WatchOf(src source.Source) (Watch, bool) {
	v := find(reflect.ValueOf(src), "internal/source.Kind", false, maxDepth)
	if !v.IsValid() {
		return Watch{}, false
	}
	return watchIn(v)
}

func watchIn(v reflect.Value) (Watch, bool) {
	var from *cache.Cache
	field := v.FieldByName("Type")
	if !bind(&from, v, "Cache") || *from == nil || !structOf(field).IsValid() {
		return Watch{}, false
	}
	object, ok := pointerTo(field).Elem().Interface().(client.Object)
	ownKeys := find(v.FieldByName("Handler"), "handler.TypedEnqueueRequestForObject", false, maxDepth).IsValid()
	return Watch{Object: object, Cache: *from, OwnKeys: ownKeys}, ok
}

// sampleSource shows whether WatchOf works with this version of controller-runtime. A controller
// is given its sources only after Sluice has had to decide whether to govern it.
var sampleSource source.Source = source.Kind[client.Object](
	struct{ cache.Cache }{}, &metav1.PartialObjectMetadata{}, &handler.EnqueueRequestForObject{})

func canReadSources() bool {
	watch, ok := WatchOf(sampleSource)
	return ok && watch.OwnKeys
}
