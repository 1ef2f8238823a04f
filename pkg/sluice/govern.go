package sluice

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/host/governed"
	"github.com/sluice/sluice/internal/policy"
)

// Govern puts a controller that is built elsewhere under the policies for the kind of obj. It is
// for a controller that [NewManager] does not reach, such as one that is never added to the manager.
//
// Build one controller from both results, as they are. Workers that join later are made from
// Govern's arguments, so set every option, LogConstructor included, and wrap the reconciler before
// the call. Using one result without the other stops the manager with an error.
//
// obj must have the form in which the controller watches its kind: typed, unstructured or metadata
// only. Tenancy and SpecChange read that informer, and are unsupported while there is none.
func Govern[request comparable](
	mgr manager.Manager, obj client.Object, options controller.TypedOptions[request],
	r reconcile.TypedReconciler[request], opts ...Option,
) (controller.TypedOptions[request], reconcile.TypedReconciler[request], error) {
	if mgr == nil {
		return options, nil, errNoManager
	}
	if obj == nil {
		return options, nil, errors.New("sluice.Govern: no kind to match policies by: pass an object of the kind that the controller reconciles")
	}
	kind, err := kindOf(mgr, obj)
	if err != nil {
		return options, nil, err
	}
	if r == nil {
		r = options.Reconciler
	}
	spec, err := specOf(mgr, kind, withKindConcurrency(mgr, kind, options), r, opts)
	if err != nil {
		return options, nil, err
	}
	prototype, _ := obj.DeepCopyObject().(client.Object)
	spec.Objects = &governed.Objects{Cache: mgr.GetCache(), Prototype: prototype}
	// Only the controller's own workers are sure to log as a stock controller would, so there are
	// as many as it would have.
	spec.Workers = spec.Options.MaxConcurrentReconciles
	c, err := governed.New(mgr, spec)
	if err != nil {
		return options, nil, err
	}

	options.NewQueue = c.NewQueue
	options.MaxConcurrentReconciles = spec.Workers
	if options.Reconciler != nil {
		options.Reconciler = c
	}
	return options, c, nil
}

func kindOf(mgr manager.Manager, obj client.Object) (schema.GroupVersionKind, error) {
	kind, err := apiutil.GVKForObject(obj, mgr.GetScheme())
	if err != nil {
		return kind, fmt.Errorf("sluice: cannot tell the kind of %T: add it to the manager's scheme, or set its apiVersion and kind: %w", obj, err)
	}
	return kind, nil
}

func withKindConcurrency[request comparable](
	mgr manager.Manager, kind schema.GroupVersionKind, options controller.TypedOptions[request],
) controller.TypedOptions[request] {
	options.MaxConcurrentReconciles = cmp.Or(options.MaxConcurrentReconciles,
		mgr.GetControllerOptions().GroupKindConcurrency[kind.GroupKind().String()])
	return options
}

// specOf works out what holds without a policy, as a stock controller would.
func specOf[request comparable](
	mgr manager.Manager, kind schema.GroupVersionKind, options controller.TypedOptions[request],
	r reconcile.TypedReconciler[request], opts []Option,
) (spec governed.Spec[request], err error) {
	if r == nil {
		return spec, errors.New("sluice: must provide a non-nil Reconciler")
	}
	if options.NewQueue != nil {
		return spec, errors.New("sluice: limits act in Sluice's own queue, so a controller cannot have another or be " +
			"governed twice: remove NewQueue from the options, and set RateLimiter or UsePriorityQueue instead")
	}
	s, err := settingsOf(opts)
	if err != nil {
		return spec, err
	}

	options.DefaultFromConfig(mgr.GetControllerOptions())
	options.Reconciler = r
	return specFrom(s, kind, options), nil
}

// specFrom takes options that have the manager's defaults filled in, and a Reconciler.
func specFrom[request comparable](s settings, kind schema.GroupVersionKind, options controller.TypedOptions[request]) governed.Spec[request] {
	options.MaxConcurrentReconciles = max(options.MaxConcurrentReconciles, 1)
	if s.defaults.MaxConcurrentReconciles == nil {
		s.defaults.MaxConcurrentReconciles = ptr.To(int32(min(options.MaxConcurrentReconciles, math.MaxInt32)))
	}
	return governed.Spec[request]{
		Identity: policy.Controller{Kind: kind, Defaults: s.defaults, DefaultBudget: s.budget, DefaultBudgetName: s.budgetName, Ceiling: s.ceiling},
		Tenant:   s.tenant,
		Options:  options,

		FreeParkedStarts: s.slotWaitCountedOnce,
	}
}
