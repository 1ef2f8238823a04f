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

	ctx, cancel := context.WithTimeout(ctx, namespaceTimeout)
	defer cancel()
	names := target.Objects.Namespaces
	errs := make([]error, len(names))
	workqueue.ParallelizeUntil(ctx, namespaceReaders, len(names), func(i int) {
		_, errs[i] = v.namespaces.Get(ctx, names[i], metav1.GetOptions{})
	})
	var warnings []string
	for i, err := range errs {
		if apierrors.IsNotFound(err) && len(warnings) < maxNamed {
			warnings = append(warnings, fmt.Sprintf(
				"spec.target.objects.namespaces: %q does not exist, so the policy selects nothing there now; check its spelling", names[i]))
		}
	}
	return warnings
}
