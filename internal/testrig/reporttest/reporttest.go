// Package reporttest makes reports for tests of the operator that need more processes, or odder
// ones, than could really run.
package reporttest

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// Controller is one that is named after its kind, watches v1 and has one worker in its code.
func Controller(group, kind string) v1alpha1.ControllerReport {
	return v1alpha1.ControllerReport{
		Name: strings.ToLower(kind), Group: group, Version: "v1", Kind: kind,
		Defaults: v1alpha1.ReportedLimits{Limits: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](1)}},
	}
}

// Spec is the account of a healthy process that has applied the policies to the controllers.
func Spec(operator string, policies []*policy.Policy, controllers ...v1alpha1.ControllerReport) v1alpha1.ConcurrencyReportSpec {
	spec := v1alpha1.ConcurrencyReportSpec{
		Operator: operator, Role: v1alpha1.RoleLeader, ReportedAt: metav1.Now(),
		PolicyWatch: v1alpha1.PolicyWatch{State: v1alpha1.WatchWatching},
		Controllers: slices.Clone(controllers),
	}
	applied, budgets := map[*policy.Policy]bool{}, map[*policy.Policy]bool{}
	for i := range spec.Controllers {
		report := &spec.Controllers[i]
		controller := policy.ControllerOf(operator, report)
		resolution := policy.Resolve(policies, &controller, time.Now())
		report.Limits.Limits, report.Sources = resolution.Limits, resolution.Sources()
		for _, p := range resolution.Matched {
			applied[p] = true
		}
		for _, decision := range resolution.Budgets {
			budgets[decision.Winner] = decision.Budget != nil
		}
	}
	for _, p := range policies {
		if applied[p] {
			spec.Policies = append(spec.Policies, v1alpha1.AppliedPolicy{PolicyVersion: p.PolicyVersion})
		}
		if budgets[p] {
			spec.Budgets = append(spec.Budgets, v1alpha1.BudgetReport{Policy: p.Name, Scope: policy.ScopeOf(p.Spec.Budget)})
		}
	}
	return spec
}
