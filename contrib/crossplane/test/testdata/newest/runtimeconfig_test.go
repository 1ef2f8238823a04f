package provider_test

import (
	"testing"

	pkgv1beta1 "github.com/crossplane/crossplane/apis/v2/pkg/v1beta1"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// Only the newest versions bring the module that has this type.
func TestTheShippedRuntimeConfigFitsCrossplanesType(t *testing.T) {
	g := NewWithT(t)
	runtimeConfig, _ := shippedManifest(g)
	var config pkgv1beta1.DeploymentRuntimeConfig
	g.Expect(yaml.UnmarshalStrict([]byte(runtimeConfig), &config)).To(Succeed())
	g.Expect(config.GroupVersionKind()).To(Equal(pkgv1beta1.DeploymentRuntimeConfigGroupVersionKind))
	g.Expect(config.Spec.DeploymentTemplate.Spec.Template.Spec.Containers[0].Env).To(ConsistOf(corev1.EnvVar{Name: "SLUICE_OPERATOR", Value: shippedName}))
	g.Expect(config.Spec.ServiceAccountTemplate.Metadata.Name).To(HaveValue(Equal(shippedName)))
}
