package crossplane

import (
	"fmt"
	"math"
	"sync"

	"github.com/crossplane/crossplane-runtime/v2/pkg/controller"
	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// maxReconciles is the most that a policy can ask for. As a ceiling it holds nothing back, and says
// that the managed reconciler is safe to run concurrently.
const maxReconciles = 10_000

// NewControllerManagedBy returns Sluice's builder with these defaults, which opts may replace:
//
//   - A resource's ProviderConfig is its tenant for tenancy.by: Operator.
//   - The rate and burst of o.GlobalRateLimiter, which providers take from --max-reconcile-rate,
//     become one budget over the manager's controllers that are given that same limiter.
//   - Any policy may raise the controller, even if it starts with one worker.
//
// Sluice logs through o.Logger, unless the manager is already set up. If you call sluice.Setup,
// give it a Logger.
func NewControllerManagedBy(mgr manager.Manager, o controller.Options, opts ...sluice.Option) *sluice.Builder {
	logThrough(mgr, o.Logger)
	defaults := []sluice.Option{sluice.WithTenant(providerConfigOf), sluice.WithCeiling(maxReconciles)}
	if rate := rateOf(o.GlobalRateLimiter); rate != nil {
		defaults = append(defaults, sluice.WithNamedBudget(budgetName(o.GlobalRateLimiter), v1alpha1.Budget{RateLimit: rate}))
	}
	return sluice.NewControllerManagedBy(mgr, append(defaults, opts...)...)
}

// providerConfigOf names a resource's tenant. The name has the config's kind and namespace in it,
// because different configs often have the same name.
func providerConfigOf(obj client.Object) string {
	switch mg := obj.(type) {
	case resource.TypedProviderConfigReferencer:
		if ref := mg.GetProviderConfigReference(); ref != nil {
			return typedProviderConfig(ref.Kind, obj.GetNamespace(), ref.Name)
		}
	case resource.ProviderConfigReferencer:
		if ref := mg.GetProviderConfigReference(); ref != nil {
			return "ProviderConfig/" + ref.Name
		}
	}
	return ""
}

func typedProviderConfig(kind, namespace, name string) string {
	if kind == "ClusterProviderConfig" {
		return kind + "/" + name
	}
	return kind + "/" + namespace + "/" + name
}

// budgetNames maps each limiter to its budget's name. It also keeps the limiter alive, so that no
// other can get its address.
var budgetNames sync.Map

// budgetName tells limiters apart by identity, since a provider's two scopes have equal ones.
func budgetName(limiter ratelimiter.RateLimiter) string {
	name, _ := budgetNames.LoadOrStore(limiter, fmt.Sprintf("%p", limiter))
	return name.(string)
}

// maxRateCount is the largest count and burst of a v1alpha1.Rate.
const maxRateCount = 1_000_000

// rateOf returns nil unless the limiter is a token bucket that a Rate states exactly.
func rateOf(limiter ratelimiter.RateLimiter) *v1alpha1.Rate {
	bucket, ok := limiter.(*ratelimiter.BucketRateLimiter)
	if !ok || bucket == nil || bucket.Limiter == nil {
		return nil
	}
	perSecond := float64(bucket.Limit())
	if perSecond < 1 || perSecond > maxRateCount || perSecond != math.Trunc(perSecond) || bucket.Burst() < 1 {
		return nil
	}
	return &v1alpha1.Rate{Count: int32(perSecond), Burst: ptr.To(int32(min(bucket.Burst(), maxRateCount)))}
}
