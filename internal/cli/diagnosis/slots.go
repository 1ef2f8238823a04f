package diagnosis

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

// slots is a limit on the reconciles, or on the async calls, that run at once, and that work.
type slots struct {
	// work is the plural noun for it.
	work    string
	setting v1alpha1.Setting
	// limit is the controller's own or a budget's. running and hung are always the controller's own.
	limit, running, hung int32
	recent               v1alpha1.WorkTotals
	// runningBefore and recentBefore are from just before the last change of limits.
	runningBefore int32
	recentBefore  v1alpha1.WorkTotals
}

func reconcileSlots(c *v1alpha1.ControllerReport) slots {
	load, before := &c.Load, ptr.Deref(c.Load.BeforeChange, v1alpha1.BeforeChange{})
	return slots{
		work: "reconciles", setting: v1alpha1.SettingMaxConcurrentReconciles, limit: ReconcileLimit(c),
		running: load.Running, hung: load.Hung, recent: load.Recent.Reconciles,
		runningBefore: before.Running, recentBefore: before.Recent.Reconciles,
	}
}

func asyncSlots(c *v1alpha1.ControllerReport) slots {
	load, before := &c.Load, ptr.Deref(c.Load.BeforeChange, v1alpha1.BeforeChange{})
	return slots{
		work: "async calls", setting: v1alpha1.SettingMaxInFlightAsync, limit: AsyncLimit(c),
		running: load.AsyncInFlight, hung: load.AsyncOverdue, recent: load.Recent.Async,
		runningBefore: before.AsyncInFlight, recentBefore: before.Recent.Async,
	}
}

// ReconcileLimit returns the most reconciles that the controller's own limits let run now.
func ReconcileLimit(c *v1alpha1.ControllerReport) int32 {
	return cmp.Or(c.Load.AdaptiveReconciles, c.Load.AutoConcurrency, ptr.Deref(c.Limits.MaxConcurrentReconciles, 0))
}

// AsyncLimit is ReconcileLimit for async calls. Zero is no limit.
func AsyncLimit(c *v1alpha1.ControllerReport) int32 {
	return cmp.Or(c.Load.AdaptiveAsync, ptr.Deref(c.Limits.MaxInFlightAsync, 0))
}

func (s *slots) areAsync() bool {
	return s.setting == v1alpha1.SettingMaxInFlightAsync
}

func countOf(totals v1alpha1.WorkTotals) int64 {
	return int64(totals.Succeeded) + int64(totals.Failed)
}

// awaitedSlots returns the slots that most keys wait for, or false if they wait for something else.
func (d *Diagnosis) awaitedSlots() (slots, bool) {
	reconciles, async := reconcileSlots(d.controller), asyncSlots(d.controller)
	switch d.Most.Reason {
	case v1alpha1.WaitConcurrency:
		return reconciles, true
	case v1alpha1.WaitAsyncSlot:
		return async, true
	case v1alpha1.WaitAdaptive:
		if d.controller.Load.AdaptiveReconciles > 0 && reconciles.running >= reconciles.limit {
			return reconciles, true
		}
		return async, true
	}
	if d.budget == nil {
		return reconciles, false
	}
	sums := &d.budget.Limits
	reconciles.limit, async.limit = ptr.Deref(sums.MaxConcurrentReconciles, 0), ptr.Deref(sums.MaxInFlightAsync, 0)
	switch {
	case reconciles.limit > 0 && d.budget.Running >= reconciles.limit:
		return reconciles, true
	case async.limit > 0 && d.budget.AsyncInFlight >= async.limit:
		return async, true
	case sums.RateLimit != nil:
		return reconciles, false
	// Other processes hold the rest of a cluster's budget.
	case async.limit > 0 && (reconciles.limit == 0 || d.budget.AsyncInFlight > d.budget.Running):
		return async, true
	}
	return reconciles, reconciles.limit > 0
}

// budgetBehind returns the budget that holds back the keys, or nil.
func budgetBehind(process *v1alpha1.ConcurrencyReportSpec, keys v1alpha1.WaitingKeys) *v1alpha1.BudgetReport {
	i := slices.IndexFunc(process.Budgets, func(b v1alpha1.BudgetReport) bool { return b.Policy == keys.Budget && b.Waiting > 0 })
	if keys.Reason != v1alpha1.WaitBudget || i < 0 {
		return nil
	}
	return &process.Budgets[i]
}
