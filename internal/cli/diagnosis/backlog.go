package diagnosis

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// behindAfter is how long a key may wait, or the queue take to clear, in a controller that keeps up.
	behindAfter Seconds = 10
	// noticeableWait is the least for which ready keys count as held up by other work.
	noticeableWait Seconds = 1
)

// backlog is the waiting keys, sorted by what their wait says of the controller.
type backlog struct {
	// ready would start if the controller's limits had room.
	ready keyGroups
	// deferred wait for a retry, for their tenant's budget or for pacing, and let ready keys pass.
	deferred keyGroups
	// selected are held on purpose, by policies with target.objects. The largest group is first.
	selected keyGroups
	// scheduled counts the keys that have asked for a later run.
	scheduled int64
	// heldRequests is how many requests wait for apiRateLimit right now.
	heldRequests int32
}

// keyGroups are keys that wait for several reasons.
type keyGroups []v1alpha1.WaitingKeys

func (groups keyGroups) count() int64 {
	var count int64
	for _, keys := range groups {
		count += int64(keys.Count)
	}
	return count
}

// largest returns the zero value if there is none.
func (groups keyGroups) largest() v1alpha1.WaitingKeys {
	if len(groups) == 0 {
		return v1alpha1.WaitingKeys{}
	}
	return slices.MaxFunc(groups, func(a, b v1alpha1.WaitingKeys) int { return cmp.Compare(a.Count, b.Count) })
}

func backlogOf(e *Evidence, budgets []v1alpha1.BudgetReport) backlog {
	var b backlog
	if e.Queued > 0 {
		b.ready = keyGroups{{Reason: v1alpha1.WaitConcurrency, Count: int32(min(e.Queued, math.MaxInt32))}}
	}
	for _, keys := range e.Waiting {
		isBudget := slices.ContainsFunc(budgets, func(b v1alpha1.BudgetReport) bool { return b.Policy == keys.Budget })
		switch {
		case keys.Reason == v1alpha1.WaitOwnReconcile:
			// That is no sign of falling behind.
		case keys.Reason == v1alpha1.WaitScheduled:
			b.scheduled += int64(keys.Count)
		case keys.Reason == v1alpha1.WaitAPIRateLimit:
			b.heldRequests = keys.Count
		case keys.Budget != "" && !isBudget:
			b.selected = append(b.selected, keys)
		case isRetry(keys.Reason), isPacing(keys.Reason), isForTenants(budgetBehind(budgets, keys)):
			b.deferred = append(b.deferred, keys)
		default:
			b.ready = append(b.ready, keys)
		}
	}
	slices.SortStableFunc(b.selected, func(a, b v1alpha1.WaitingKeys) int { return cmp.Compare(b.Count, a.Count) })
	return b
}

func isRetry(reason v1alpha1.WaitReason) bool {
	return reason == v1alpha1.WaitBackoff || reason == v1alpha1.WaitBusy || reason == v1alpha1.WaitSpecChange || reason == v1alpha1.WaitRetryRate
}

func isPacing(reason v1alpha1.WaitReason) bool {
	return reason == v1alpha1.WaitDebounce || reason == v1alpha1.WaitMinInterval
}

func isForTenants(budget *v1alpha1.BudgetReport) bool {
	return budget != nil && budget.Scope == v1alpha1.ScopeTenant
}

// budgetBehind returns the budget that holds back the keys, or nil.
func budgetBehind(budgets []v1alpha1.BudgetReport, keys v1alpha1.WaitingKeys) *v1alpha1.BudgetReport {
	i := slices.IndexFunc(budgets, func(b v1alpha1.BudgetReport) bool { return b.Policy == keys.Budget && b.Waiting > 0 })
	if keys.Reason != v1alpha1.WaitBudget || i < 0 {
		return nil
	}
	return &budgets[i]
}

// mostTelling returns the keys whose wait says most. Many deferred keys must not hide a queue.
func (d *Diagnosis) mostTelling() v1alpha1.WaitingKeys {
	if d.reconciles.hasRates && float64(d.ready.count()) > float64(d.reconciles.ended.Rate)*float64(noticeableWait) {
		return d.ready.largest()
	}
	return slices.Concat(d.ready, d.deferred).largest()
}

// awaitedPool returns the pool that the most telling keys wait for, or false if they wait for something else.
func (d *Diagnosis) awaitedPool() (pool, bool) {
	reconciles := d.reconciles
	async := d.async
	switch d.most.Reason {
	case v1alpha1.WaitConcurrency:
		if d.evidence.Queued > 0 && reconciles.limit == 0 {
			// Keys wait only while every worker is busy.
			reconciles.limit = reconciles.running
		}
		return reconciles, true
	case v1alpha1.WaitAsyncSlot:
		return async, true
	case v1alpha1.WaitAdaptive:
		if reconciles.running >= reconciles.limit {
			return reconciles, true
		}
		return async, true
	}
	if d.budget == nil || isForTenants(d.budget) {
		return reconciles, false
	}
	sums := &d.budget.Limits
	reconciles.limit = ptr.Deref(sums.MaxConcurrentReconciles, 0)
	async.limit = ptr.Deref(sums.MaxInFlightAsync, 0)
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

// Waiting counts the keys that wait and would rather run.
func (d *Diagnosis) Waiting() int64 {
	return d.ready.count() + d.deferred.count() + d.selected.count()
}

// Behind is false for a burst that will soon be gone, and for keys that are paced on purpose.
func (d *Diagnosis) Behind() bool {
	switch {
	case d.most.Count == 0, d.Cause == Standby, isPacing(d.most.Reason):
		return false
	case d.Cause == Paused:
		return true
	case slices.Contains(d.deferred, d.most):
		return d.takesLong(d.deferred.count()) || d.evidence.LongestWaiting.Age >= behindAfter
	}
	// The key that has waited longest may be one that is held on purpose.
	heldOnPurpose := len(d.selected) > 0 || slices.ContainsFunc(d.deferred, func(keys v1alpha1.WaitingKeys) bool {
		return keys.Reason == v1alpha1.WaitRetryRate || keys.Reason == v1alpha1.WaitBudget
	})
	return d.takesLong(d.ready.count()) || (!heldOnPurpose && d.evidence.LongestWaiting.Age >= behindAfter)
}

func (d *Diagnosis) takesLong(keys int64) bool {
	if !d.pool.hasRates && d.evidence.Settings == nil {
		// One reading may just have caught a few keys on their way.
		return keys >= fewestFlooding
	}
	return float64(keys) >= float64(d.pool.ended.Rate)*float64(behindAfter)
}

// readyKeysWait is true if the most telling keys would start if a limit had room, and wait noticeably.
func (d *Diagnosis) readyKeysWait() bool {
	return slices.Contains(d.ready, d.most) && float64(d.ready.count()) > float64(d.pool.ended.Rate)*float64(noticeableWait)
}
