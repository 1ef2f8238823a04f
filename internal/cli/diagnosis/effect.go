package diagnosis

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"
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

// effect returns nil if there is nothing to compare with.
func (d *Diagnosis) effect() *Effect {
	if d.evidence.Before == nil {
		return nil
	}
	var edits []string
	for _, e := range d.edits() {
		edits = append(edits, e.String())
	}
	what := fmt.Sprintf("%s ago, %s.", d.evidence.Before.Age, cmp.Or(strings.Join(edits, " and "), "a budget or another limit changed"))

	verdict := d.verdict()
	switch {
	case verdict == TooEarly:
		return &Effect{verdict, what + " It is too early to say what that did."}
	case d.caughtUp() && d.Waiting() == 0:
		return &Effect{verdict, what + " Nothing is held back now." + d.doubt()}
	case d.caughtUp():
		return &Effect{verdict, what + " No key waits for a worker now." + d.doubt()}
	case verdict != Same && d.tooLittleEnded():
		return &Effect{TooEarly, what + " Too little work has ended to say what that did."}
	}
	if then, now := d.pool.before.ended.Errors, d.pool.ended.Errors; verdict == Same && then > now*noise && d.pool.before.ended.mostlyFailed() {
		return &Effect{verdict, fmt.Sprintf("%s Since then, failures went from %s/s to %s/s, and no more succeeds.", what, then, now)}
	}
	claim := verdictTexts[verdict] + ":"
	switch {
	case verdict == Better && d.doubt() != "":
		claim = "Since then,"
	case verdict == Same && d.onlyReordered():
		claim = "That changes who goes first, and not the rate:"
	}
	then, now := d.usefulRates()
	text := fmt.Sprintf("%s %s successful %s went from %s/s to %s/s", what, claim, d.pool.work, then, now)
	if before := d.pool.before.ended; before.Rate > 0 && d.pool.ended.Rate > 0 {
		text += fmt.Sprintf(", and the time for each from %s to %s", before.Mean, d.pool.ended.Mean)
	}
	text += "."
	if verdict == Better {
		text += d.doubt()
	}
	return &Effect{verdict, text}
}

// tooLittleEnded is true if chance alone could make the rates before and after the last change differ.
func (d *Diagnosis) tooLittleEnded() bool {
	then := d.pool.before.ended
	now := d.pool.ended
	return then.count(then.Rate)+now.count(now.Rate) < fewestSamples
}

// doubt withholds the credit where the trouble was of a kind that may end by itself, and has ended.
func (d *Diagnosis) doubt() string {
	before := d.pool.before
	hangsEnded := before.hung > before.running/2 && d.pool.hung < before.hung
	failuresEnded := before.ended.mostlyFailed() && before.ended.TimedOut == 0 && d.pool.ended.Errors < before.ended.Errors/10
	if hangsEnded || failuresEnded {
		return " The trouble may also have ended by itself."
	}
	return ""
}

func (d *Diagnosis) verdict() Verdict {
	then, now := d.usefulRates()
	switch {
	case d.caughtUp():
		return Better
	case !d.settled():
		return TooEarly
	case d.autoHasNotMoved():
		return Same
	case now > then*noise:
		return Better
	case then > now*noise:
		return Worse
	}
	return Same
}

// caughtUp is true if no ready key waits, and no trouble is new. The rate falls when the work runs
// out, so it then says nothing.
func (d *Diagnosis) caughtUp() bool {
	if d.Waiting() == 0 && d.Trouble() == "" {
		return true
	}
	before := d.pool.before
	troubleIsNew := d.pool.ended.mostlyFailed() && (before.ended.Errors == 0 || !d.failuresFollowObjects())
	return d.settled() && !d.readyKeysWait() && len(d.selected) == 0 && d.Cause != Paused && !troubleIsNew && !isForTenants(d.budget)
}

// usefulRates returns the successes before the last change and now, less those that only found their object not ready.
func (d *Diagnosis) usefulRates() (then, now Rate) {
	then = d.pool.before.ended.done()
	now = d.pool.ended.done()
	if !d.pool.isAsync() {
		then -= ptr.Deref(d.evidence.Before.NotReady, Ended{}).done()
		now -= ptr.Deref(d.evidence.NotReady, Ended{}).done()
	}
	return max(then, 0), max(now, 0)
}

// settled is false until the figures cover enough of the time under the present limits.
func (d *Diagnosis) settled() bool {
	measured := max(d.pool.ended.Span, d.reconciles.longest.Age)
	if d.pool.ended.Rate == 0 {
		measured = max(measured, d.evidence.LongestWaiting.Age)
	}
	if d.evidence.Before != nil {
		measured = d.evidence.Before.Age
	}
	return measured >= d.settlingTime()
}

func (d *Diagnosis) settlingTime() Seconds {
	return max(shortestSpan, fewestMeans*d.pool.ended.Mean)
}
