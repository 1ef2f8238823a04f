package agent

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/waits"
	"github.com/sluice/sluice/internal/policy"
)

// reportedReason relies on the scheduler's names being those of the API.
func reportedReason(reason waits.Reason) v1alpha1.WaitReason {
	return v1alpha1.WaitReason(reason.String())
}

// Snapshot returns the limits in force and the load. It shares no memory with the agent.
func (a *Agent) Snapshot() v1alpha1.ConcurrencyReportSpec {
	a.mu.Lock()
	members := a.copyMembersLocked()
	applied := a.applied
	windowsAt := metav1.NewTime(a.windowsAt)
	a.mu.Unlock()

	spec := v1alpha1.ConcurrencyReportSpec{
		Operator:        a.options.Operator,
		Instance:        a.reporter.instance,
		Role:            v1alpha1.RoleStandby,
		ReportedAt:      metav1.Now(),
		PolicyWatch:     cmp.Or(applied.watch, v1alpha1.PolicyWatch{State: v1alpha1.WatchStarting}),
		SkippedPolicies: applied.skipped,
		Ungoverned:      a.ungovernedControllers(),
		ClusterBudgets:  *a.cluster.reported.Load(),
	}
	select {
	case <-a.elected:
		spec.Role = v1alpha1.RoleLeader
	default:
	}
	a.tenures.addTo(&spec)
	if hasWindows(members) {
		spec.WindowsAt = &windowsAt
	}
	inFull := a.listsInFull(members)
	addApplied(&spec, members, inFull, a.census.current(members))

	budgets := map[string]*v1alpha1.BudgetReport{}
	for i := range members {
		m := &members[i]
		load := m.load()
		report := m.report(&load)
		if selector := m.plan.needs.Selector; selector != nil && inFull {
			report.ObjectSources = selector.sources()
		}
		spec.Controllers = append(spec.Controllers, report)
		m.addToBudgets(budgets, &load)
	}
	slices.SortStableFunc(spec.Controllers, func(a, b v1alpha1.ControllerReport) int { return cmp.Compare(a.Name, b.Name) })
	for _, id := range slices.Sorted(maps.Keys(budgets)) {
		spec.Budgets = append(spec.Budgets, *budgets[id])
	}
	return *spec.DeepCopy()
}

func (m *member) report(load *limiter.Load) v1alpha1.ControllerReport {
	report := v1alpha1.ControllerReport{
		Name:        m.identity.Name,
		Group:       m.identity.Kind.Group,
		Version:     m.identity.Kind.Version,
		Kind:        m.identity.Kind.Kind,
		Ceiling:     m.identity.Ceiling,
		Defaults:    v1alpha1.ReportedLimits{Limits: m.identity.Defaults},
		Limits:      v1alpha1.ReportedLimits{Limits: m.plan.resolution.Limits},
		Sources:     m.plan.resolution.Sources(),
		Unsupported: m.plan.unsupported,
		Load: v1alpha1.Load{
			Running:            int32(load.Running),
			AsyncInFlight:      int32(load.Calls),
			AsyncOverdue:       int32(load.Overdue),
			AdaptiveReconciles: int32(load.AdaptiveReconciles),
			AdaptiveAsync:      int32(load.AdaptiveCalls),
			Waiting:            m.waiting(load),

			AutoConcurrency:       int32(load.AutoLimit),
			AutoConcurrencyReason: string(load.AutoReason),
		},
	}
	for _, kind := range m.controller.WatchedKinds() {
		report.WatchedKinds = append(report.WatchedKinds, v1alpha1.WatchedKind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind})
	}
	m.addFigures(&report.Load, load)
	return report
}

func (m *member) waiting(load *limiter.Load) []v1alpha1.WaitingKeys {
	var waiting []v1alpha1.WaitingKeys
	counts := load.Waiting
	for _, count := range load.PausedBy {
		counts[waits.Paused] -= count
	}
	for reason, count := range counts {
		if count > 0 && waits.Reason(reason) != waits.Budget {
			waiting = append(waiting, v1alpha1.WaitingKeys{Reason: reportedReason(waits.Reason(reason)), Count: int32(count)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(load.PausedBy)) {
		waiting = append(waiting, v1alpha1.WaitingKeys{Reason: v1alpha1.WaitPaused, Budget: name, Count: int32(load.PausedBy[name])})
	}
	for _, id := range slices.Sorted(maps.Keys(load.WaitingByBudget)) {
		waiting = append(waiting, v1alpha1.WaitingKeys{
			Reason: v1alpha1.WaitBudget, Budget: m.plan.budgetPolicy(id), Count: int32(load.WaitingByBudget[id]),
		})
	}
	if held := m.controller.HeldRequests(); held > 0 {
		waiting = append(waiting, v1alpha1.WaitingKeys{Reason: v1alpha1.WaitAPIRateLimit, Count: held})
	}
	return waiting
}

func (m *member) addToBudgets(budgets map[string]*v1alpha1.BudgetReport, load *limiter.Load) {
	for i, decision := range m.plan.budgets {
		id := m.plan.limits.Budgets[i].ID
		if budgets[id] == nil {
			budgets[id] = &v1alpha1.BudgetReport{
				Policy: m.plan.budgetPolicy(id),
				Scope:  decision.Key.Scope,
				Limits: v1alpha1.ReportedLimits{Limits: policy.BudgetLimits(decision.Budget)},
			}
		}
		budgets[id].Running += int32(load.Running)
		budgets[id].AsyncInFlight += int32(load.Calls)
		budgets[id].Waiting += int32(load.WaitingByBudget[id])
	}
}
