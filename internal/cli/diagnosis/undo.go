package diagnosis

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// recoveryTime is how long an overloaded service may take to work off what has piled up.
	recoveryTime Seconds = 60

	undoIt = "Undo the last change."
)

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

// nudged is true if the last change moved the limit too little for its effect to show through the noise.
func (d *Diagnosis) nudged() bool {
	now, then := float64(d.pool.limit), float64(d.pool.before.limit)
	return d.onlyResized() && max(now, then) < clearStep*min(now, then)
}

// autoHasNotMoved is true if the last change only set or bounded autoConcurrency, and left the limit where it was.
func (d *Diagnosis) autoHasNotMoved() bool {
	isOther := func(e edit) bool { return !policy.SameSetting(e.setting, v1alpha1.SettingAutoConcurrency) }
	edits := d.edits()
	return d.tunesItself() && d.pool.limit == d.pool.before.limit && len(edits) > 0 && !slices.ContainsFunc(edits, isOther)
}

// onlyReordered is true if the last change was to settings that decide who goes first.
func (d *Diagnosis) onlyReordered() bool {
	edits := d.edits()
	return len(edits) > 0 && !slices.ContainsFunc(edits, func(e edit) bool {
		return e.setting != v1alpha1.SettingPolling && e.setting != v1alpha1.SettingTenancy
	})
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

// adviseToUndo is for a change that made things worse.
func (d *Diagnosis) adviseToUndo() *Advice {
	before := d.pool.before
	if before == nil || len(d.undo()) == 0 || d.caughtUp() {
		return nil
	}
	var diagnosis string
	switch {
	case d.mostlyTimeOut() && before.ended.done() > before.ended.Errors && before.ended.TimedOut == 0:
		diagnosis = d.Trouble() + ". Before the last change, it cancelled none."
	case d.verdict() == Worse && d.Behind() && d.readyKeysWait() && !d.failsAlike() && d.Cause != Hanging &&
		before.ended.count(before.ended.done()) >= fewestSamples && !d.nudged():
		diagnosis = "It gets less done since the last change, and is behind."
	default:
		return nil
	}
	return &Advice{Diagnosis: diagnosis, Fix: undoIt, Changes: d.undo()}
}

// adviseOnFailuresAfterResize is for work that mostly fails since its limit was raised, or although it was cut.
func (d *Diagnosis) adviseOnFailuresAfterResize() *Advice {
	p := &d.pool
	before := d.pool.before
	if before == nil || d.budget != nil || len(d.edits()) == 0 || !d.onlyResized() || !p.ended.mostlyFailed() || d.retriesSucceed() {
		return nil
	}
	failing := d.Trouble()
	wasWell := before.hung == 0 && before.ended.done() > 10*before.ended.Errors
	switch {
	case p.limit > before.limit && (wasWell || (d.failsAlike() && before.ended.done() > before.ended.Errors)):
		diagnosis := fmt.Sprintf("%s. With a limit of %d most succeeded, so %d seem to overload something.", failing, before.limit, p.limit)
		// A service that refuses what is too much shows how much it can take.
		if served := int32(float64(p.ended.done()) * float64(before.ended.Mean)); served > before.limit && served < p.limit {
			return d.withLimit(served, &Advice{Diagnosis: diagnosis, Fix: "Lower the limit to the number that get through."})
		}
		return &Advice{Diagnosis: diagnosis, Fix: undoIt, Changes: d.undo()}
	case p.limit >= before.limit || !before.ended.mostlyFailed():
		return nil
	case d.evidence.Before.Age < recoveryTime:
		return &Advice{Diagnosis: failing + ". An overloaded service needs time to work off what has piled up.", Fix: tryAgain}
	case p.ended.done() == 0 && before.ended.done() == 0:
		// The higher limit got nothing done either, and would keep a service that is stuck from recovering.
		return &Advice{
			Diagnosis: failing + ". The lower limit has not ended that: what they call is down, or is stuck in overload.",
			Fix:       readTheLog + " If it is stuck, pause the controller until it has recovered. If it is down, undo the last change.",
		}
	case before.ended.done() > p.ended.done()*noise:
		return &Advice{Diagnosis: failing + ". The lower limit has not ended that, and gets less done.", Fix: undoIt + " " + readTheLog, Changes: d.undo()}
	}
	return nil
}

// undo returns the changes that bring back the limits from before the last change.
func (d *Diagnosis) undo() []Change {
	before := &d.evidence.Before.Limits
	edits := d.edits()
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
