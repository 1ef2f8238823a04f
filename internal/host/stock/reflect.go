package stock

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	packages = "sigs.k8s.io/controller-runtime/pkg/"
	sluice   = "github.com/sluice/sluice/"
	// maxDepth ends the search in a struct that refers to itself.
	maxDepth = 12
)

// findController returns nil if a runnable neither is nor wraps a controller that Sluice has yet to
// govern. With an error, only Name and Wrapped are of use.
func findController(runnable manager.Runnable) (*Controller, error) {
	_, isController := runnable.(controller.Controller)
	switch v := find(reflect.ValueOf(runnable), "internal/controller.Controller", isController, maxDepth); {
	case v.IsValid():
		c, err := controllerOf(v)
		if c != nil {
			c.Wrapped = reflect.TypeOf(runnable) != reflect.PointerTo(v.Type())
		}
		return c, err
	case isController:
		return &Controller{Name: fmt.Sprintf("%T", runnable), Wrapped: true}, errChanged
	default:
		return nil, nil
	}
}

// controllerOf points to the fields of one of controller-runtime's controllers.
func controllerOf(v reflect.Value) (*Controller, error) {
	var name *string
	newQueue := v.FieldByName("NewQueue")
	do := v.FieldByName("Do")
	if !bind(&name, v, "Name") || newQueue.Kind() != reflect.Func || !do.IsValid() {
		return &Controller{Name: v.Type().String()}, errChanged
	}
	c := &Controller{Name: *name}
	switch maker := runtime.FuncForPC(newQueue.Pointer()).Name(); {
	case strings.HasPrefix(maker, sluice+"pkg/sluice.") || strings.HasPrefix(maker, sluice+"internal/host/governed."):
		// It is governed already.
		return nil, nil
	case !strings.HasPrefix(maker, packages+"controller."):
		return c, errOwnQueue
	case !bind(&c.do, v, "Do") && strings.HasPrefix(do.Type().Name(), "TypedReconciler["):
		return c, errOwnKeys
	case c.do != nil && canReadSources() && c.bindFields(v):
		return c, nil
	default:
		return c, errChanged
	}
}

// bindFields reports whether the controller has all the other fields that Sluice needs.
func (c *Controller) bindFields(v reflect.Value) bool {
	return bind(&c.newQueue, v, "NewQueue") && bind(&c.logConstructor, v, "LogConstructor") &&
		bind(&c.workers, v, "MaxConcurrentReconciles") && bind(&c.rateLimiter, v, "RateLimiter") &&
		bind(&c.recoverPanic, v, "RecoverPanic") && bind(&c.enableWarmup, v, "EnableWarmup") &&
		bind(&c.timeout, v, "ReconciliationTimeout") &&
		bind(&c.mu, v, "mu") && bind(&c.queue, v, "Queue") && bind(&c.sources, v, "startWatches")
}

// HasInformer reports whether a cache already has an informer for the kind, in the form of the
// object. Every method of a cache would start one that it lacks.
func HasInformer(c cache.Cache, kind schema.GroupVersionKind, object client.Object) bool {
	return hasInformer(reflect.ValueOf(c), []reflect.Value{reflect.ValueOf(kind), reflect.ValueOf(object)}, maxDepth)
}

func hasInformer(v reflect.Value, arguments []reflect.Value, depth int) bool {
	v = structOf(v)
	if !v.IsValid() || depth == 0 {
		return false
	}
	if is(v, "cache/internal.Informers") {
		peek := pointerTo(v).MethodByName("Peek")
		if !peek.IsValid() || peek.Type().NumIn() != 2 || peek.Type().NumOut() != 3 || peek.Type().Out(2).Kind() != reflect.Bool ||
			!arguments[0].Type().AssignableTo(peek.Type().In(0)) || !arguments[1].Type().AssignableTo(peek.Type().In(1)) {
			return false
		}
		return peek.Call(arguments)[2].Bool()
	}
	has := func(inner reflect.Value) bool { return hasInformer(inner, arguments, depth-1) }
	// The maps in controller-runtime's caches never change. Those of other caches are not safe to read.
	readMaps := v.Type().PkgPath() == packages+"cache"
	cacheType := reflect.TypeFor[cache.Cache]()
	for i := range v.NumField() {
		var found bool
		switch field := v.Field(i); {
		case v.Type().Field(i).Anonymous || field.Type() == cacheType:
			found = has(field)
		case !readMaps:
		case field.Type() == reflect.TypeFor[map[schema.GroupVersionKind]cache.Cache]():
			found = has(field.MapIndex(arguments[0]))
		case field.Type() == reflect.TypeFor[map[string]cache.Cache]():
			// A read in one namespace starts an informer for that namespace alone.
			found = field.Len() > 0 && !slices.ContainsFunc(field.MapKeys(), func(key reflect.Value) bool { return !has(field.MapIndex(key)) })
		}
		if found {
			return true
		}
	}
	return false
}

// find returns the struct of the named type that v is or embeds. With inFields, it also looks
// in the named fields that hold a controller.
func find(v reflect.Value, name string, inFields bool, depth int) reflect.Value {
	v = structOf(v)
	if !v.IsValid() || depth == 0 {
		return reflect.Value{}
	}
	if is(v, name) {
		return v
	}
	for i := range v.NumField() {
		if field := v.Type().Field(i); field.Anonymous || (inFields && field.Type == reflect.TypeFor[controller.Controller]()) {
			if found := find(v.Field(i), name, inFields, depth-1); found.IsValid() {
				return found
			}
		}
	}
	return reflect.Value{}
}

// structOf returns the struct that v is or points to, or else the zero Value.
func structOf(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	v = reflect.Indirect(v)
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return v
}

// is reports whether v has the named type of controller-runtime, with any type arguments.
func is(v reflect.Value, name string) bool {
	typeName, _, _ := strings.Cut(v.Type().Name(), "[")
	return v.CanAddr() && v.Type().PkgPath()+"."+typeName == packages+name
}

// bind points to a struct's field, if it has one of that name and type.
func bind[T any](pointer **T, v reflect.Value, name string) (ok bool) {
	if field := v.FieldByName(name); field.IsValid() {
		*pointer, ok = pointerTo(field).Interface().(*T)
	}
	return ok
}

// pointerTo is Addr for a value that may have been reached through an unexported field.
func pointerTo(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer())
}
