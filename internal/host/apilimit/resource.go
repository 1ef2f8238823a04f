package apilimit

import "strings"

// resource is what a request is for. Its name is empty for discovery.
type resource struct{ group, name string }

var leases = resource{"coordination.k8s.io", "leases"}

// resourceOf reads /api/v1/… and /apis/group/version/…, after any prefix that a proxy adds.
func resourceOf(path string) resource {
	var target resource
	parts := strings.Split(path, "/")
	for len(parts) > 0 && parts[0] != "api" && parts[0] != "apis" {
		parts = parts[1:]
	}
	if len(parts) > 1 && parts[0] == "apis" {
		target.group = parts[1]
		parts = parts[1:]
	}
	switch {
	case len(parts) > 4 && parts[2] == "namespaces":
		target.name = parts[4]
	case len(parts) > 2:
		target.name = parts[2]
	}
	return target
}
