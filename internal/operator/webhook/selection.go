package webhook

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

const (
	namespaceReaders = 10
	// namespaceTimeout leaves time to answer the API server.
	namespaceTimeout = time.Second
)

var namespacesResource = corev1.SchemeGroupVersion.WithResource("namespaces")

// selectionWarnings name the namespaces in which a target can select nothing. The operator may not
// read the objects themselves. A warning is not worth a complaint that a request failed.
func (v *validator) selectionWarnings(ctx context.Context, target *v1alpha1.Target) []string {
	if target.Objects == nil || target.Objects.Namespaces == nil {
		return nil
	}
	if served, err := v.catalogs.get(ctx, time.Minute); err == nil && served.clusterScoped(target) {
		return []string{"spec.target.objects.namespaces: objects of this kind have no namespace, so none is selected; " +
			"select them with names or selector"}
	}
	var warnings []string
	for _, name := range v.missingNamespaces(ctx, target.Objects.Namespaces) {
		warnings = append(warnings, fmt.Sprintf(
			"spec.target.objects.namespaces: %q does not exist, so the policy selects nothing there now; check its spelling", name))
	}
	return warnings
}

// tenantWarnings name the exceptions that are for no tenant, unless the policy has tenants that are not namespaces.
func (v *validator) tenantWarnings(ctx context.Context, spec *v1alpha1.ConcurrencyPolicySpec) []string {
	if spec.Budget == nil || (spec.Tenancy != nil && spec.Tenancy.By != v1alpha1.TenantByNamespace) {
		return nil
	}
	var tenants, warnings []string
	for _, exception := range policy.ExceptionsOf(spec.Budget) {
		tenants = append(tenants, exception.Tenant)
	}
	for _, name := range v.missingNamespaces(ctx, tenants) {
		warnings = append(warnings, fmt.Sprintf(
			"spec.budget.exceptions: %q is no namespace; check its spelling, unless another policy or the code sets tenancy", name))
	}
	return warnings
}

// missingNamespaces returns the first few that are known not to exist.
func (v *validator) missingNamespaces(ctx context.Context, names []string) (missing []string) {
	ctx, cancel := context.WithTimeout(ctx, namespaceTimeout)
	defer cancel()
	errs := make([]error, len(names))
	workqueue.ParallelizeUntil(ctx, namespaceReaders, len(names), func(i int) {
		_, errs[i] = v.namespaces.Get(ctx, names[i], metav1.GetOptions{})
	})
	for i, err := range errs {
		if apierrors.IsNotFound(err) && len(missing) < maxNamed {
			missing = append(missing, names[i])
		}
	}
	return missing
}
