package podspec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var (
	// metricsFlag matches the Words of a flag that gives the address or the port of the metrics.
	metricsFlag = regexp.MustCompile(`^(metrics(bind)?(addr|address|port)|diagnosticsaddress|secureport)$`)
	// metricsPortName matches a name such as metrics, http-metrics or http-prom.
	metricsPortName = regexp.MustCompile(`metrics|prom`)
)

// usualPorts are controller-runtime's default and kubebuilder's.
var usualPorts = []int{8080, 8443}

// MetricsPorts returns the ports that may serve the metrics, the likeliest first.
func MetricsPorts(pod *corev1.Pod) []int {
	var texts []string
	for _, flag := range metricsFlags(pod) {
		texts = append(texts, flag.Value[strings.LastIndex(flag.Value, ":")+1:])
	}
	texts = append(texts, pod.Annotations["prometheus.io/port"])

	var ports, others []int
	for _, text := range texts {
		port, _ := strconv.Atoi(text) // Zero is left out below.
		ports = append(ports, port)
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			switch {
			case cmp.Or(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP:
			case metricsPortName.MatchString(port.Name):
				ports = append(ports, int(port.ContainerPort))
			default:
				others = append(others, int(port.ContainerPort))
			}
		}
		// Kubernetes's own components serve their probes and their metrics on one port.
		if probe := container.LivenessProbe; probe != nil && probe.HTTPGet != nil {
			others = append(others, int(probe.HTTPGet.Port.IntVal))
		}
	}
	// On the node's network, a port that the pod does not name may be another program's.
	if !pod.Spec.HostNetwork {
		ports = append(ports, usualPorts...)
	}
	var distinct []int
	for _, port := range append(ports, others...) {
		if port > 0 && !slices.Contains(distinct, port) {
			distinct = append(distinct, port)
		}
	}
	return distinct
}

// MetricsPath returns the path of the metrics page.
func MetricsPath(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations["prometheus.io/path"], "/metrics")
}

// MetricsOff returns the flag that turns the metrics off, or "".
func MetricsOff(pod *corev1.Pod) string {
	for _, flag := range metricsFlags(pod) {
		if flag.Value == "0" {
			return fmt.Sprintf("%s=0", flag.Name)
		}
	}
	return ""
}

func metricsFlags(pod *corev1.Pod) []Flag {
	return slices.DeleteFunc(Flags(pod), func(flag Flag) bool { return !metricsFlag.MatchString(strings.Join(flag.Words(), "")) })
}
