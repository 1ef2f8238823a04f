package stock

import (
	"context"
	"reflect"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

func newController[K comparable](g *WithT, options controller.TypedOptions[K]) controller.TypedController[K] {
	options.SkipNameValidation = ptr.To(true)
	options.Reconciler = reconcile.TypedFunc[K](nil)
	c, err := controller.NewTypedUnmanaged("name", options)
	g.Expect(err).NotTo(HaveOccurred())
	return c
}

type (
	// embedding wraps a controller.
	embedding struct{ controller.Controller }
	// embeddingTwice wraps a wrapper.
	embeddingTwice struct{ *embedding }
	// embeddingRunnable wraps a controller, and shows only its Start.
	embeddingRunnable struct{ manager.Runnable }
	// delegating is a controller that has another in a named field.
	delegating struct {
		controller.Controller
		inner controller.Controller
	}
	// holding is no controller, and may never start the one that it has.
	holding struct {
		manager.Runnable
		inner controller.Controller
	}
)

func TestAControllerIsFoundInsideWhatWrapsIt(t *testing.T) {
	g := NewWithT(t)
	c := newController(g, controller.Options{})
	for _, runnable := range []manager.Runnable{
		c, embedding{c}, &embedding{c}, embeddingTwice{&embedding{c}}, embeddingRunnable{c}, &delegating{inner: c},
	} {
		g.Expect(ControllerIn(runnable)).To(HaveField("Name", "name"), "%T", runnable)
	}
}

func TestOtherRunnablesHaveNoController(t *testing.T) {
	g := NewWithT(t)
	endless := &embeddingRunnable{}
	endless.Runnable = endless
	for _, runnable := range []manager.Runnable{
		nil, manager.RunnableFunc(nil), (*embeddingRunnable)(nil), embeddingRunnable{}, endless, holding{inner: newController(g, controller.Options{})},
	} {
		g.Expect(ControllerIn(runnable)).To(BeNil(), "%T", runnable)
	}
}

func TestAControllerThatCannotBeGovernedHasANameAndAReason(t *testing.T) {
	g := NewWithT(t)
	started := newController(g, controller.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g.Expect(started.Start(ctx)).To(Succeed())
	ownQueue := newController(g, controller.Options{
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			panic("only the controller may call it")
		},
	})
	for _, c := range []struct {
		runnable manager.Runnable
		name     string
		reason   error
	}{
		{ownQueue, "name", errOwnQueue},
		{newController(g, controller.TypedOptions[string]{}), "name", errOwnKeys},
		{embeddingRunnable{newController(g, controller.TypedOptions[int]{})}, "name", errOwnKeys},
		{started, "name", errStarted},
		{embedding{}, "stock.embedding", errChanged},
	} {
		found, err := ControllerIn(c.runnable)
		g.Expect(err).To(MatchError(c.reason))
		g.Expect(found.Name).To(Equal(c.name))
	}
}

// lookAlike returns a struct with the fields of a real controller, after an edit of the one so named.
func lookAlike(original reflect.Value, name string, edit func(*reflect.StructField)) reflect.Value {
	fields := make([]reflect.StructField, original.NumField())
	for i := range fields {
		fields[i] = original.Type().Field(i)
		if fields[i].Name == name {
			edit(&fields[i])
		}
	}
	copied := reflect.New(reflect.StructOf(fields)).Elem()
	for i, field := range fields {
		if field.IsExported() && field.Type == original.Field(i).Type() {
			copied.Field(i).Set(original.Field(i))
		}
	}
	return copied
}

func TestAControllerWithAFieldRenamedOrRetypedIsRefused(t *testing.T) {
	g := NewWithT(t)
	original := reflect.ValueOf(newController(g, controller.Options{})).Elem()
	g.Expect(controllerOf(lookAlike(original, "", nil))).To(HaveField("Name", "name"))
	for _, name := range []string{
		"Name", "Do", "NewQueue", "LogConstructor", "MaxConcurrentReconciles", "RateLimiter", "RecoverPanic", "EnableWarmup",
		"ReconciliationTimeout", "mu", "Queue", "startWatches",
	} {
		for _, edit := range []func(*reflect.StructField){
			func(field *reflect.StructField) { field.Name += "2" },
			func(field *reflect.StructField) { field.Type = reflect.TypeFor[float32]() },
		} {
			_, err := controllerOf(lookAlike(original, name, edit))
			g.Expect(err).To(MatchError(errChanged), name)
		}
	}
}

func TestOptionsAreThoseThatTheControllerWasGiven(t *testing.T) {
	g := NewWithT(t)
	for _, priorities := range []bool{true, false} {
		given := controller.Options{
			MaxConcurrentReconciles: 3, RecoverPanic: ptr.To(false), EnableWarmup: ptr.To(true), ReconciliationTimeout: 7, UsePriorityQueue: &priorities,
		}
		c, err := ControllerIn(newController(g, given))
		g.Expect(err).NotTo(HaveOccurred())
		read := c.Options()
		g.Expect(read.LogConstructor).NotTo(BeNil())
		read.Reconciler = nil
		read.LogConstructor = nil
		g.Expect(read).To(Equal(given))
	}
}

type (
	// someCache is a cache that is never used.
	someCache struct{ cache.Cache }
	// embeddingSource wraps a source.
	embeddingSource struct{ source.SyncingSource }
)

func TestOnlyAKindSourceWatchesAnObject(t *testing.T) {
	g := NewWithT(t)
	pod := &corev1.Pod{}
	from := &someCache{}
	typed := source.Kind(from, pod, &handler.TypedEnqueueRequestForObject[*corev1.Pod]{})
	for _, src := range []source.Source{typed, source.Kind[client.Object](from, pod, handler.Funcs{}), embeddingSource{typed}} {
		watch, ok := WatchOf(src)
		g.Expect(ok).To(BeTrue())
		g.Expect(watch.Object).To(BeIdenticalTo(pod))
		g.Expect(watch.Cache).To(BeIdenticalTo(from))
	}
	for _, src := range []source.Source{
		nil, source.Func(nil), &source.Informer{}, source.Kind[client.Object](nil, pod, nil), source.Kind[client.Object](from, nil, nil),
		source.Kind[client.Object](from, (*corev1.Pod)(nil), nil),
	} {
		_, ok := WatchOf(src)
		g.Expect(ok).To(BeFalse(), "%#v", src)
	}
}

func TestASourceWithAFieldRenamedOrRetypedIsNotRead(t *testing.T) {
	g := NewWithT(t)
	original := reflect.ValueOf(sampleSource).Elem()
	read := func(v reflect.Value) bool {
		watch, ok := watchIn(v)
		return ok && watch.OwnKeys
	}
	g.Expect(read(lookAlike(original, "", nil))).To(BeTrue())
	for _, name := range []string{"Type", "Cache", "Handler"} {
		g.Expect(read(lookAlike(original, name, func(field *reflect.StructField) { field.Name += "2" }))).To(BeFalse(), name)
		g.Expect(read(lookAlike(original, name, func(field *reflect.StructField) { field.Type = reflect.TypeFor[int]() }))).To(BeFalse(), name)
	}
}

func TestNoControllerIsGovernedIfSourcesCannotBeRead(t *testing.T) {
	g := NewWithT(t)
	sample := sampleSource
	defer func() { sampleSource = sample }()
	sampleSource = source.Func(nil)
	found, err := ControllerIn(newController(g, controller.Options{}))
	g.Expect(err).To(MatchError(errChanged))
	g.Expect(found.Name).To(Equal("name"))
}
