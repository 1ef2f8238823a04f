package podspec_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/internal/cli/inspect/podspec"
)

func podOf(t *testing.T, manifest string) *corev1.Pod {
	pod := &corev1.Pod{}
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(manifest), pod)).To(Succeed())
	return pod
}

func TestTheLikeliestMetricsPortComesFirst(t *testing.T) {
	for manifest, want := range map[string][]int{
		`spec: {containers: [{args: ["--metrics-bind-address=:8443"]}]}`:                                      {8443, 8080},
		`spec: {containers: [{command: [sh, -c, "manager --metrics-addr [::1]:9000"]}]}`:                      {9000, 8080, 8443},
		`spec: {containers: [{args: [--metricsPort, "8090", "--metrics-bind-address=0"]}]}`:                   {8090, 8080, 8443},
		`spec: {containers: [{ports: [{containerPort: 9090}, {name: http-prom, containerPort: 81}]}]}`:        {81, 8080, 8443, 9090},
		`spec: {containers: [{ports: [{name: metrics, containerPort: 53, protocol: UDP}]}]}`:                  {8080, 8443},
		`metadata: {annotations: {prometheus.io/port: "9402"}}`:                                               {9402, 8080, 8443},
		`spec: {hostNetwork: true, containers: [{livenessProbe: {httpGet: {port: 10257}}}]}`:                  {10257},
		`spec: {containers: [{args: ["--secure-listen-address=:8443"]}, {args: ["--metrics-addr=lo:8080"]}]}`: {8080, 8443},
	} {
		NewWithT(t).Expect(podspec.MetricsPorts(podOf(t, manifest))).To(Equal(want), manifest)
	}
}

func TestOnlyAPositiveFlagGivesTheQPS(t *testing.T) {
	g := NewWithT(t)
	g.Expect(podspec.APIQPS(podOf(t, `spec: {containers: [{args: [--aws-qps=3, --kube-api-qps, "50"]}]}`))).To(Equal(50.0))
	g.Expect(podspec.APIQPS(podOf(t, `spec: {containers: [{args: [--kube-api-qps=-1]}]}`))).To(BeZero())
}
