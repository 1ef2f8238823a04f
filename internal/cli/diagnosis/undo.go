package diagnosis

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// recoveryTime is how long an overloaded service may take to work off what has piled up.
const recoveryTime Seconds = 60

// edit is a change of one setting, in words. An empty value is none.
type edit struct {
	setting  v1alpha1.Setting
	from, to string
}

// edits returns what the last change did to the controller's own limits.
func (d *Diagnosis) edits() []edit {
	var edits []edit
	for _, value := range valuesInForce(d.evidence.Before.Limits) {
		edits = append(edits, edit{setting: value.Setting, from: value.Text})
	}
	for _, value := range valuesInForce(d.settings.Limits) {
		if i := slices.IndexFunc(edits, func(e edit) bool { return e.setting == value.Setting }); i >= 0 {
			edits[i].to = value.Text
		} else {
			edits = append(edits, edit{setting: value.Setting, to: value.Text})
		}
	}
	return slices.DeleteFunc(edits, func(e edit) bool { return e.from == e.to })
}

// valuesInForce leaves out the maxConcurrentReconciles that a report gives beside autoConcurrency.
func valuesInForce(limits v1alpha1.Limits) []policy.Value {
	if limits.AutoConcurrency != nil {
		limits.MaxConcurrentReconciles = nil
	}
	return policy.Values(&limits)
}

func (e edit) String() string {
	switch {
	case e.from == "":
		return fmt.Sprintf("%s was set (%s)", e.setting, e.to)
	case e.to == "":
		return fmt.Sprintf("%s was removed", e.setting)
	default:
		return fmt.Sprintf("%s went from %s to %s", e.setting, e.from, e.to)
	}
}

// onlyResized is true if the last change was to the full limit alone, so that its effect is that limit's.
func (d *Diagnosis) onlyResized() bool {
	return !slices.ContainsFunc(d.edits(), func(e edit) bool { return e.setting != d.pool.setting })
}

// resized returns the factor by which the last change multiplied the work that gets on at once. It
// is 1 if that says nothing.
func (d *Diagnosis) resized() float64 {
	now, then := d.pool.running-d.pool.hung, d.pool.before.running-d.pool.before.hung
	if now <= 0 || then <= 0 || !d.onlyResized() {
		return 1
	}
	return float64(now) / float64(then)
}

// adviseToUndo is for a change that made things worse, or a cut that did not end the failures.
func (d *Diagnosis) adviseToUndo() *Advice {
	p, before := &d.pool, d.pool.before
	if before == nil || len(d.undo()) == 0 || d.caughtUp() {
		return nil
	}
	advice := &Advice{Fix: "Undo the last change.", Changes: d.undo()}
	failing := p.ended.mostlyFailed() && !d.failuresFollowObjects()
	workedBefore := before.ended.done() > before.ended.Errors
	resized := d.budget == nil && d.onlyResized()
	switch {
	case failing && resized && workedBefore && p.limit > before.limit:
		advice.Diagnosis = fmt.Sprintf("%s. With a limit of %d most succeeded, so %d seem to overload something.", d.Trouble(), before.limit, p.limit)
	case failing && resized && before.ended.mostlyFailed() && p.limit < before.limit:
		if d.evidence.Before.Age < recoveryTime {
			return &Advice{Diagnosis: d.Trouble() + ". An overloaded service needs time to work off what has piled up.", Fix: tryAgain}
		}
		advice.Diagnosis = d.Trouble() + ". The lower limit has not ended that, so the load is not the cause."
		advice.Fix += " " + readTheLog
	case d.mostlyTimeOut() && workedBefore && before.ended.TimedOut == 0:
		advice.Diagnosis = d.Trouble() + ". Before the last change, it cancelled none."
	case d.verdict() == Worse && d.Behind() && d.readyKeysWait() && !failing && d.Cause != Hanging &&
		before.ended.count(before.ended.done()) >= fewestSamples:
		advice.Diagnosis = "It gets less done since the last change, and is behind."
	default:
		return nil
	}
	return advice
}

// undo returns the changes that bring back the limits from before the last change.
func (d *Diagnosis) undo() []Change {
	before, edits := &d.evidence.Before.Limits, d.edits()
	var changes []Change
	add := func(setting v1alpha1.Setting) {
		if change := (Change{Setting: setting, Value: FlagValue(before, setting)}); !slices.Contains(changes, change) {
			changes = append(changes, change)
		}
	}
	for _, e := range edits {
		// A fixed limit and autoConcurrency replace each other, so only the one that was in force is set.
		replaced := e.from == "" && slices.ContainsFunc(edits, func(other edit) bool {
			return other.from != "" && policy.SameSetting(other.setting, e.setting)
		})
		if replaced || e.setting == v1alpha1.SettingPaused {
			continue
		}
		add(e.setting)
		if e.setting == v1alpha1.SettingBaseDelay && e.from != "" {
			// A policy cannot have that without this.
			add(v1alpha1.SettingMaxDelay)
		}
	}
	return changes
}
