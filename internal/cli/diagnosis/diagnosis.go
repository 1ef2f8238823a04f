// Package diagnosis says what holds a controller back, and what to do about it. It is a pure
// function of one report, so that top, advise and doctor cannot disagree.
//
// A report says what keys wait for, which is mostly a full limit. But work that hangs, fails slowly
// or waits for the API client fills any limit, and raising it is then useless or harmful. So a full
// limit is the cause only if the work that fills it does none of those.
package diagnosis

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

// behindAfter is how long a key may wait, or the queue take to clear, in a controller that keeps up.
const behindAfter Seconds = 10

// Cause is what holds a controller back.
type Cause string

// The values of Cause.
const (
	// None means that nothing does.
	None Cause = "None"
	// Standby means that the process does not hold its lease.
	Standby Cause = "Standby"
	// Paused means that a policy pauses the whole controller.
	Paused Cause = "Paused"
	// Hanging means that most of the running work has run for far too long.
	Hanging Cause = "Hanging"
	// Failing means that most of the work fails.
	Failing Cause = "Failing"
	// ClientQPS means that the work waits for the limit in the operator's own rest.Config.
	ClientQPS Cause = "ClientQPS"
	// APIRateLimit means that the work waits for that setting.
	APIRateLimit Cause = "APIRateLimit"
	// Ceiling means that all the workers that the code allows are busy.
	Ceiling Cause = "Ceiling"
	// Waiting means that the cause is just what most keys wait for.
	Waiting Cause = "Waiting"
)

// Diagnosis is the state of one controller in one process.
type Diagnosis struct {
	Cause Cause
	// Selected are the keys that policies with target.objects hold, the largest group first. They
	// are held on purpose, so they must not hide the cause for the other keys.
	Selected []v1alpha1.WaitingKeys
	// Most is the largest group of those others.
	Most    v1alpha1.WaitingKeys
	Figures Figures

	// heldBack counts the keys that wait and would rather run, less Selected.
	heldBack int64

	controller *v1alpha1.ControllerReport
	// budget is the one that most keys wait for, or nil.
	budget *v1alpha1.BudgetReport
	// slots are those that most keys wait for if full is true, and otherwise the reconciles.
	slots slots
	full  bool
	// heldRequests is how many requests wait for apiRateLimit right now.
	heldRequests int32
}

// Of diagnoses one of a process's controllers.
func Of(process *v1alpha1.ConcurrencyReportSpec, controller *v1alpha1.ControllerReport) *Diagnosis {
	d := &Diagnosis{Figures: FiguresOf(&controller.Load), controller: controller}
	for _, keys := range controller.Load.Waiting {
		switch {
		case keys.Reason == v1alpha1.WaitScheduled, keys.Reason == v1alpha1.WaitOwnReconcile:
			// These are no sign of falling behind.
		case keys.Reason == v1alpha1.WaitAPIRateLimit:
			d.heldRequests = keys.Count
		case slices.ContainsFunc(controller.ObjectSources, func(s v1alpha1.LimitSource) bool { return s.Policy == keys.Budget }):
			d.Selected = append(d.Selected, keys)
		default:
			d.heldBack += int64(keys.Count)
			if keys.Count > d.Most.Count {
				d.Most = keys
			}
		}
	}
	slices.SortStableFunc(d.Selected, func(a, b v1alpha1.WaitingKeys) int { return cmp.Compare(b.Count, a.Count) })
	d.budget = budgetBehind(process, d.Most)
	d.slots, d.full = d.awaitedSlots()
	d.Cause = d.cause(process.Role)
	return d
}

func (d *Diagnosis) cause(role v1alpha1.Role) Cause {
	c := d.controller
	switch {
	case ptr.Deref(c.Limits.Paused, false):
		return Paused
	case role == v1alpha1.RoleStandby && (d.heldBack == 0 || d.Most.Reason == v1alpha1.WaitStartup):
		return Standby
	case d.heldBack > 0 && !d.full:
		return Waiting
	case d.mostlyHang(&d.slots):
		return Hanging
	case mostlyFailed(d.slots.recent):
		return Failing
	case d.boundByAPIRateLimit():
		return APIRateLimit
	case d.apiWaitShare() >= apiBoundShare:
		return ClientQPS
	case d.heldBack == 0:
		return None
	case d.Most.Reason == v1alpha1.WaitConcurrency && d.slots.limit == c.Ceiling && c.Ceiling > 0:
		return Ceiling
	}
	return Waiting
}

// Waiting counts the keys that wait and would rather run.
func (d *Diagnosis) Waiting() int64 {
	waiting := d.heldBack
	for _, keys := range d.Selected {
		waiting += int64(keys.Count)
	}
	return waiting
}

// Work names what hangs or fails: "reconciles" or "async calls".
func (d *Diagnosis) Work() string {
	return d.slots.work
}

// HungKey returns the key that has hung for longest, or false if the report does not name it.
func (d *Diagnosis) HungKey() (Key, bool) {
	return d.Figures.LongestRunning, d.Cause == Hanging && !d.slots.areAsync()
}

// behind is false for a burst that will soon be gone, and for keys that are paced on purpose.
func (d *Diagnosis) behind() bool {
	switch {
	case d.heldBack == 0, d.Cause == Standby, d.Most.Reason == v1alpha1.WaitDebounce, d.Most.Reason == v1alpha1.WaitMinInterval:
		return false
	case d.Cause == Paused:
		return true
	}
	work := workOf(d.slots.recent)
	return d.Figures.LongestWaiting.Age >= behindAfter || float64(d.heldBack) >= float64(work.Done+work.Errors)*float64(behindAfter)
}
