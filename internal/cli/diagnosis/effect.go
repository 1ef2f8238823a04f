package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// shortestSpan and fewestMeans say how long to measure before judging: workers that have just
	// started have finished nothing yet.
	shortestSpan = Seconds(10)
	fewestMeans  = 3
	// noise is the factor by which a rate must move to count as another.
	noise = 1.2
)

// Verdict is what a change of limits did.
type Verdict string

// The values of Verdict.
const (
	TooEarly Verdict = "TooEarly"
	Better   Verdict = "Better"
	Same     Verdict = "Same"
	Worse    Verdict = "Worse"
)

var verdictTexts = map[Verdict]string{
	Better: "That helped",
	Same:   "That made no difference",
	Worse:  "That slowed it down",
}

// Effect is the last change of a controller's limits, and what came of it.
type Effect struct {
	Verdict Verdict `json:"verdict"`
	Text    string  `json:"text"`
}

// effect returns nil if the report holds nothing to compare with.
func (d *Diagnosis) effect() *Effect {
	change := d.controller.Load.BeforeChange
	if change == nil {
		return nil
	}
	var edits []string
	for _, e := range d.edits() {
		edits = append(edits, e.String())
	}
	what := fmt.Sprintf("%s ago, %s.", secondsOf(change.AgeMilliseconds), cmp.Or(strings.Join(edits, " and "), "a budget or a policy for some objects changed"))

	before, now := workOf(d.slots.recentBefore), workOf(d.slots.recent)
	verdict := Same
	switch {
	case d.Waiting() == 0 && d.Trouble() == "":
		// The rate falls when the work runs out, so it says nothing.
		return &Effect{Better, what + " Nothing is held back now."}
	case !d.settled():
		return &Effect{TooEarly, what + " It is too early to say what that did."}
	case now.Done > before.Done*noise:
		verdict = Better
	case before.Done > now.Done*noise:
		verdict = Worse
	}
	text := fmt.Sprintf("%s %s: successful %s went from %s/s to %s/s", what, verdictTexts[verdict], d.slots.work, before.Done, now.Done)
	if before != (Work{}) && now != (Work{}) {
		text += fmt.Sprintf(", and the time for each from %s to %s", before.Mean, now.Mean)
	}
	return &Effect{verdict, text + "."}
}

// settled is false until the figures cover enough of the time under the present limits.
func (d *Diagnosis) settled() bool {
	work := workOf(d.slots.recent)
	measured := max(work.Span, d.Figures.LongestRunning.Age)
	if change := d.controller.Load.BeforeChange; change != nil {
		measured = secondsOf(change.AgeMilliseconds)
	}
	return measured >= max(shortestSpan, fewestMeans*work.Mean)
}

// edit is a change of one setting. An empty value is none.
type edit struct {
	setting  v1alpha1.Setting
	from, to string
}

// edits returns what the last change did to the controller's own limits.
func (d *Diagnosis) edits() []edit {
	var edits []edit
	for _, value := range valuesInForce(d.controller.Load.BeforeChange.Limits.Limits) {
		edits = append(edits, edit{setting: value.Setting, from: value.Text})
	}
	for _, value := range valuesInForce(d.controller.Limits.Limits) {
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

// resized returns the factor by which the last change multiplied the work that runs at once. It is
// 1 if other settings changed too, since the effect may then be theirs.
func (d *Diagnosis) resized() float64 {
	s := &d.slots
	if s.runningBefore == 0 || s.running == 0 || slices.ContainsFunc(d.edits(), func(e edit) bool { return e.setting != s.setting }) {
		return 1
	}
	return float64(s.running) / float64(s.runningBefore)
}
