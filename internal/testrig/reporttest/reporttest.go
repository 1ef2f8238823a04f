// Package reporttest makes reports for tests of the operator that need more processes, or odder
// ones, than could really run.
package reporttest

import (
	"maps"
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
	process := v1alpha1.ConcurrencyReport{Spec: v1alpha1.ConcurrencyReportSpec{
		Operator: operator, Role: v1alpha1.RoleLeader, ReportedAt: metav1.Now(),
		PolicyWatch: v1alpha1.PolicyWatch{State: v1alpha1.WatchWatching},
		Controllers: slices.Clone(controllers),
	}}
	Apply(&process, policies, time.Now())
	return process.Spec
}

// Apply changes a report as its process would on applying the policies. It keeps the budgets that are listed.
func Apply(process *v1alpha1.ConcurrencyReport, policies []*policy.Policy, now time.Time) {
	spec := &process.Spec
	applied, budgets := map[*policy.Policy]bool{}, map[*policy.Policy]bool{}
	for i := range spec.Controllers {
		report := &spec.Controllers[i]
		controller := policy.ControllerOf(process, report)
		resolution := policy.Resolve(policies, &controller, now)
		report.Limits.Limits = resolution.Limits
		report.Sources = resolution.Sources()
		report.ObjectSources = resolution.ObjectSources()
		for _, p := range slices.Concat(resolution.Matched, resolution.Scheduled) {
			applied[p] = true
		}
		for _, decision := range resolution.Budgets {
			budgets[decision.Winner] = decision.Budget != nil
		}
	}
	for _, listed := range spec.Budgets {
		maps.DeleteFunc(budgets, func(p *policy.Policy, _ bool) bool { return p != nil && p.Name == listed.Policy })
	}
	spec.Policies = nil
	for _, p := range policies {
		if applied[p] {
			spec.Policies = append(spec.Policies, v1alpha1.AppliedPolicy{PolicyVersion: p.PolicyVersion})
		}
		if budgets[p] {
			spec.Budgets = append(spec.Budgets, v1alpha1.BudgetReport{
				Policy: p.Name, Scope: policy.ScopeOf(p.Spec.Budget), Limits: v1alpha1.ReportedLimits{Limits: policy.BudgetLimits(p.Spec.Budget)},
			})
		}
	}
}
