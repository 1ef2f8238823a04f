package crossplane

import (
	"encoding/json"
	"testing"

	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource/fake"
	. "github.com/onsi/gomega"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
)

func TestEachProviderConfigIsATenantOfItsOwn(t *testing.T) {
	// The references' types are in a different package in each supported version.
	decode := func(reference string, into any) {
		NewWithT(t).Expect(json.Unmarshal([]byte(reference), into)).To(Succeed())
	}
	namespaced := func(namespace, kind string) client.Object {
		mg := &fake.ModernManaged{}
		mg.SetNamespace(namespace)
		decode(`{"kind": "`+kind+`", "name": "prod"}`, &mg.TypedProviderConfigReferencer.Ref)
		return mg
	}
	clusterScoped := &fake.LegacyManaged{}
	decode(`{"name": "prod"}`, &clusterScoped.LegacyProviderConfigReferencer.Ref)

	for obj, tenant := range map[client.Object]string{
		namespaced("a", "ProviderConfig"):        "ProviderConfig/a/prod",
		namespaced("b", "ProviderConfig"):        "ProviderConfig/b/prod",
		namespaced("a", "ClusterProviderConfig"): "ClusterProviderConfig/prod",
		namespaced("b", "ClusterProviderConfig"): "ClusterProviderConfig/prod",
		clusterScoped:                            "ProviderConfig/prod",
		&fake.ModernManaged{}:                    "",
		&fake.LegacyManaged{}:                    "",
		&corev1.Secret{}:                         "",
	} {
		NewWithT(t).Expect(providerConfigOf(obj)).To(Equal(tenant))
	}
}

func TestOnlyAnExactRateBecomesABudget(t *testing.T) {
	g := NewWithT(t)
	g.Expect(rateOf(ratelimiter.NewGlobal(10))).To(Equal(&v1alpha1.Rate{Count: 10, Burst: ptr.To(int32(100))}))
	g.Expect(rateOf(ratelimiter.NewGlobal(200_000))).To(Equal(&v1alpha1.Rate{Count: 200_000, Burst: ptr.To(int32(maxRateCount))}))
	for _, limiter := range []ratelimiter.RateLimiter{
		nil,
		ratelimiter.NewGlobal(0),
		&ratelimiter.BucketRateLimiter{Limiter: rate.NewLimiter(1.5, 1)},
		&ratelimiter.BucketRateLimiter{Limiter: rate.NewLimiter(rate.Inf, 1)},
		workqueue.DefaultTypedControllerRateLimiter[string](),
	} {
		g.Expect(rateOf(limiter)).To(BeNil())
	}
}
