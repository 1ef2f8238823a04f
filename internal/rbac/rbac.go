// Package rbac lists the permissions that the library needs in a governed operator. The library's
// log and the plugin's doctor are built from it, and a test holds the manual, the markers and the
// ready-made roles to it.
package rbac

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Rule is the access that the library needs to one resource of Sluice's API group.
type Rule struct {
	Resource string
	Verbs    []string
	// Namespaced is true if the rule is needed only in the namespace of the operator's report.
	Namespaced bool
	// Role is the ready-made ClusterRole that has the rule.
	Role string
}

var (
	// Policies is the rule for reading policies.
	Policies = Rule{Resource: "concurrencypolicies", Verbs: []string{"list", "watch"}, Role: "sluice-policy-reader"}
	// Reports is the rule for writing the report, reading shares of cluster budgets from it and
	// removing the reports of dead processes.
	Reports = Rule{
		Resource: "concurrencyreports", Verbs: []string{"create", "patch", "delete", "list", "watch"},
		Namespaced: true, Role: "sluice-report-writer",
	}
)

// Rules returns all the rules.
func Rules() []Rule { return []Rule{Policies, Reports} }

// Fix tells a process that lacks the rule what it needs. namespace is that of its report.
func (r Rule) Fix(namespace string) string {
	last := len(r.Verbs) - 1
	binding := "a ClusterRoleBinding"
	if r.Namespaced {
		binding = "a RoleBinding in the namespace " + namespace
	}
	return fmt.Sprintf("Give this service account %s and %s on %s.%s, such as by %s to the ClusterRole %s.",
		strings.Join(r.Verbs[:last], ", "), r.Verbs[last], r.Resource, v1alpha1.GroupVersion.Group, binding, r.Role)
}

// BindCommand returns the kubectl command that gives a service account the rule.
func (r Rule) BindCommand(namespace, serviceAccount string) string {
	binding := fmt.Sprintf("clusterrolebinding %s:%s:%s", r.Role, namespace, serviceAccount)
	if r.Namespaced {
		binding = fmt.Sprintf("rolebinding %s:%s -n %s", r.Role, serviceAccount, namespace)
	}
	return fmt.Sprintf("kubectl create %s --clusterrole %s --serviceaccount %s:%s", binding, r.Role, namespace, serviceAccount)
}
