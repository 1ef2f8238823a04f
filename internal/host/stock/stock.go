// Package stock reads and sets what controller-runtime's types do not offer through their interfaces.
//
// It holds all of Sluice's reflection. Each field is checked by name and type before it is used, so a
// controller-runtime whose insides have changed gives an error or "not found", and is left as it was.
package stock

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	packages = "sigs.k8s.io/controller-runtime/pkg/"
	// maxDepth ends the search in a struct that refers to itself.
	maxDepth = 12
)

// The errors of ControllerIn.
var (
	ErrOwnQueue = errors.New("it has a NewQueue of its own")
	ErrOwnKeys  = errors.New("its keys are not reconcile.Request")
	ErrUnknown  = errors.New("it is not built as controller-runtime's controllers were when this version of Sluice was made")
)

// Controller points to the fields of one of controller-runtime's controllers.
type Controller struct {
	Name string
	// QueueFunc is the name of the function in NewQueue, with its package's path.
	QueueFunc string

	Do             *reconcile.Reconciler
	NewQueue       *func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request]
	LogConstructor *func(*reconcile.Request) logr.Logger
	Workers        *int
	RecoverPanic   **bool
	EnableWarmup   **bool
	Timeout        *time.Duration

	// Mutex guards Sources. The controller holds it while it calls NewQueue or starts a source.
	Mutex *sync.Mutex
	// Sources are those that wait for the controller to start.
	Sources *[]source.Source
}

// ControllerIn returns the controller that a runnable is or wraps, or nil if there is none. With an
// error, only Name and QueueFunc may be used.
func ControllerIn(runnable manager.Runnable) (*Controller, error) {
	_, isController := runnable.(controller.Controller)
	v := find(reflect.ValueOf(runnable), "internal/controller.Controller", isController, maxDepth)
	switch {
	case v.IsValid():
		return controllerOf(v)
	case isController:
		return &Controller{Name: fmt.Sprintf("%T", runnable)}, ErrUnknown
	default:
		return nil, nil
	}
}

func controllerOf(v reflect.Value) (*Controller, error) {
	var name *string
	newQueue, do := v.FieldByName("NewQueue"), v.FieldByName("Do")
	if !bind(&name, v, "Name") || newQueue.Kind() != reflect.Func || !do.IsValid() {
		return &Controller{Name: v.Type().String()}, ErrUnknown
	}
	c := &Controller{Name: *name, QueueFunc: runtime.FuncForPC(newQueue.Pointer()).Name()}
	switch {
	case !strings.HasPrefix(c.QueueFunc, packages+"controller."):
		return c, ErrOwnQueue
	case !bind(&c.Do, v, "Do") && strings.HasPrefix(do.Type().Name(), "TypedReconciler["):
		return c, ErrOwnKeys
	case c.Do != nil && bind(&c.NewQueue, v, "NewQueue") && bind(&c.LogConstructor, v, "LogConstructor") &&
		bind(&c.Workers, v, "MaxConcurrentReconciles") && bind(&c.RecoverPanic, v, "RecoverPanic") &&
		bind(&c.EnableWarmup, v, "EnableWarmup") && bind(&c.Timeout, v, "ReconciliationTimeout") &&
		bind(&c.Mutex, v, "mu") && bind(&c.Sources, v, "startWatches"):
		return c, nil
	default:
		return c, ErrUnknown
	}
}

// Watched returns the object and the cache that were given to source.Kind, or false for any other source.
func Watched(src source.Source) (client.Object, cache.Cache, bool) {
	var from *cache.Cache
	v := find(reflect.ValueOf(src), "internal/source.Kind", false, maxDepth)
	if !v.IsValid() || !bind(&from, v, "Cache") || *from == nil {
		return nil, nil, false
	}
	field := v.FieldByName("Type")
	if !field.IsValid() || field.IsZero() {
		return nil, nil, false
	}
	object, ok := pointerTo(field).Elem().Interface().(client.Object)
	return object, *from, ok
}

// HasInformer reports whether a cache already has an informer for the kind, in the form of the
// object. Every method of a cache would start one that it lacks.
func HasInformer(c cache.Cache, kind schema.GroupVersionKind, object client.Object) bool {
	return hasInformer(reflect.ValueOf(c), []reflect.Value{reflect.ValueOf(kind), reflect.ValueOf(object)}, maxDepth)
}

func hasInformer(v reflect.Value, arguments []reflect.Value, depth int) bool {
	if v = structOf(v); !v.IsValid() || depth == 0 {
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
	readMaps, cacheType := v.Type().PkgPath() == packages+"cache", reflect.TypeFor[cache.Cache]()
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
	if v = structOf(v); !v.IsValid() || depth == 0 {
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
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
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
