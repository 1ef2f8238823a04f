// Package podspec reads what a pod's spec tells about the operator in it.
package podspec

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Flag is a flag of one of a pod's containers.
type Flag struct {
	// Name is spelled as in the pod, with its dashes.
	Name, Value string
}

// Flags returns the flags of all containers. Of a flag that a container repeats, only the last counts.
// A nil pod has none.
func Flags(pod *corev1.Pod) []Flag {
	if pod == nil {
		return nil
	}
	var all []Flag
	for _, container := range pod.Spec.Containers {
		// A shell's command line is one argument.
		words := strings.Fields(strings.Join(slices.Concat(container.Command, container.Args), " "))
		all = append(all, flagsIn(words)...)
	}
	return all
}

func flagsIn(words []string) []Flag {
	var flags []Flag
	for i, word := range words {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		name, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		flags = slices.DeleteFunc(flags, func(earlier Flag) bool { return earlier.Name == name })
		flags = append(flags, Flag{name, value})
	}
	return flags
}

// Words splits the flag's name, in lower case.
func (f Flag) Words() []string {
	return strings.FieldsFunc(strings.ToLower(f.Name), func(r rune) bool { return r == '-' || r == '_' || r == '.' })
}

// APIQPS returns the QPS that a flag gives the operator's Kubernetes client, or zero if none does.
func APIQPS(pod *corev1.Pod) float64 {
	for _, flag := range Flags(pod) {
		switch strings.Join(flag.Words(), "-") {
		case "kube-api-qps", "kube-client-qps", "client-qps":
			if qps, err := strconv.ParseFloat(flag.Value, 64); err == nil && qps > 0 {
				return qps
			}
		}
	}
	return 0
}
