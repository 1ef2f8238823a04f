package sluice

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/internal/host/governed"
)

// Builder builds a governed controller whose keys are a reconcile.Request.
type Builder = TypedBuilder[reconcile.Request]

// TypedBuilder builds a governed controller. Its methods are those of [builder.TypedBuilder], which
// documents them, and [TypedBuilder.Governs].
type TypedBuilder[request comparable] struct {
	stock *builder.TypedBuilder[request]
	mgr   manager.Manager
	opts  []Option

	name      string
	options   controller.TypedOptions[request]
	forObject client.Object
	governs   client.Object
	watched   []watched
}

// watched is a kind that the controller has the manager's cache hold.
type watched struct {
	object       client.Object
	onlyMetadata bool
}

// NewControllerManagedBy is controller-runtime's function of that name, for a controller that
// follows the ConcurrencyPolicies for its kind.
func NewControllerManagedBy(mgr manager.Manager, opts ...Option) *Builder {
	return TypedControllerManagedBy[reconcile.Request](mgr, opts...)
}

// TypedControllerManagedBy is [NewControllerManagedBy] for any type of key.
func TypedControllerManagedBy[request comparable](mgr manager.Manager, opts ...Option) *TypedBuilder[request] {
	return &TypedBuilder[request]{stock: builder.TypedControllerManagedBy[request](mgr), mgr: mgr, opts: opts}
}

// For sets the kind that is reconciled, which is also the one that policies are matched by.
func (b *TypedBuilder[request]) For(object client.Object, opts ...builder.ForOption) *TypedBuilder[request] {
	b.stock.For(object, opts...)
	b.forObject = object
	return b.watching(object, hasOnlyMetadata(opts))
}

// Governs sets the kind that policies are matched by, for a controller that is built without For.
// It starts no watch.
func (b *TypedBuilder[request]) Governs(object client.Object) *TypedBuilder[request] {
	b.governs = object
	return b
}

// Owns reconciles the owner of each object of this kind that changes.
func (b *TypedBuilder[request]) Owns(object client.Object, opts ...builder.OwnsOption) *TypedBuilder[request] {
	b.stock.Owns(object, opts...)
	return b
}

// Watches passes the events of a kind to a handler.
func (b *TypedBuilder[request]) Watches(
	object client.Object, eventHandler handler.TypedEventHandler[client.Object, request], opts ...builder.WatchesOption,
) *TypedBuilder[request] {
	b.stock.Watches(object, eventHandler, opts...)
	return b.watching(object, hasOnlyMetadata(opts))
}

// WatchesMetadata is Watches with a cache that holds only the objects' metadata.
func (b *TypedBuilder[request]) WatchesMetadata(
	object client.Object, eventHandler handler.TypedEventHandler[client.Object, request], opts ...builder.WatchesOption,
) *TypedBuilder[request] {
	b.stock.WatchesMetadata(object, eventHandler, opts...)
	return b.watching(object, true)
}

// WatchesRawSource adds a source of keys.
func (b *TypedBuilder[request]) WatchesRawSource(src source.TypedSource[request]) *TypedBuilder[request] {
	b.stock.WatchesRawSource(src)
	return b
}

// WithEventFilter filters the events of every watch but the raw sources.
func (b *TypedBuilder[request]) WithEventFilter(p predicate.Predicate) *TypedBuilder[request] {
	b.stock.WithEventFilter(p)
	return b
}

// WithOptions replaces the controller's options, which give the values that hold without a policy.
// NewQueue must be nil.
func (b *TypedBuilder[request]) WithOptions(options controller.TypedOptions[request]) *TypedBuilder[request] {
	b.options = options
	return b
}

// WithLogConstructor replaces the option of that name.
func (b *TypedBuilder[request]) WithLogConstructor(logConstructor func(*request) logr.Logger) *TypedBuilder[request] {
	b.options.LogConstructor = logConstructor
	return b
}

// Named sets the controller's name, which a policy's target.controller matches. It defaults to the
// kind given to For or Governs, in lower case.
func (b *TypedBuilder[request]) Named(name string) *TypedBuilder[request] {
	b.name = name
	return b
}

// Complete builds the controller and adds it to the manager.
func (b *TypedBuilder[request]) Complete(r reconcile.TypedReconciler[request]) error {
	_, err := b.Build(r)
	return err
}

// Build is Complete, and also returns the controller.
func (b *TypedBuilder[request]) Build(r reconcile.TypedReconciler[request]) (controller.TypedController[request], error) {
	spec, name, err := b.spec(r)
	if err != nil {
		return nil, err
	}
	c, err := governed.New(b.mgr, spec)
	if err != nil {
		return nil, err
	}
	options := b.options
	options.NewQueue = c.NewQueue
	options.MaxConcurrentReconciles = spec.Workers
	options.LogConstructor = spec.Options.LogConstructor
	built, err := b.stock.Named(name).WithOptions(options).Build(c)
	if err != nil {
		c.Release()
		return nil, err
	}
	c.Join(name)
	return built, nil
}

func (b *TypedBuilder[request]) spec(r reconcile.TypedReconciler[request]) (spec governed.Spec[request], name string, err error) {
	if b.mgr == nil {
		return spec, "", errNoManager
	}
	options := b.options
	var forKind *schema.GroupVersionKind
	if b.forObject != nil {
		kind, err := kindOf(b.mgr, b.forObject)
		if err != nil {
			return spec, "", err
		}
		forKind = &kind
		options = withKindConcurrency(b.mgr, kind, options)
	}
	kind, err := b.governedKind(forKind)
	if err != nil {
		return spec, "", err
	}

	name = cmp.Or(b.name, strings.ToLower(cmp.Or(forKind, &kind).Kind))
	if options.LogConstructor == nil {
		options.LogConstructor = governed.DefaultLogConstructor[request](b.mgr.GetLogger(), name, forKind)
	}
	spec, err = specOf(b.mgr, kind, options, r, b.opts)
	spec.Workers = 1
	spec.Assembled = true
	if prototype := b.cached(kind); prototype != nil {
		spec.Objects = &governed.Objects{Cache: b.mgr.GetCache(), Prototype: prototype, Watched: true, OwnKeys: forKind != nil && *forKind == kind}
	}
	return spec, name, err
}

func (b *TypedBuilder[request]) governedKind(forKind *schema.GroupVersionKind) (schema.GroupVersionKind, error) {
	switch {
	case b.governs != nil:
		return kindOf(b.mgr, b.governs)
	case forKind != nil:
		return *forKind, nil
	default:
		return schema.GroupVersionKind{}, errors.New("sluice: no kind to match policies by: call For, or Governs for a controller without it")
	}
}

// cached returns an empty object in the form in which the controller watches the kind, or nil.
func (b *TypedBuilder[request]) cached(kind schema.GroupVersionKind) client.Object {
	for _, w := range b.watched {
		if watchedKind, err := kindOf(b.mgr, w.object); err != nil || watchedKind != kind {
			continue
		}
		if w.onlyMetadata {
			metadata := &metav1.PartialObjectMetadata{}
			metadata.SetGroupVersionKind(kind)
			return metadata
		}
		object, _ := w.object.DeepCopyObject().(client.Object)
		return object
	}
	return nil
}

func (b *TypedBuilder[request]) watching(object client.Object, onlyMetadata bool) *TypedBuilder[request] {
	b.watched = append(b.watched, watched{object, onlyMetadata})
	return b
}

func hasOnlyMetadata[O any](opts []O) bool {
	return slices.ContainsFunc(opts, func(option O) bool { return any(option) == any(builder.OnlyMetadata) })
}
