package diagnosis

import (
	"fmt"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// clearStep and fewestSamples are the least that it takes to see what a step did through the noise.
	clearStep     = 1.5
	fewestSamples = 10
	// worthwhileShare is how much of a step's factor must come back as successes for it to pay.
	worthwhileShare = 0.25

	ifSafe = "if the reconciler is safe to run for several objects at once"
)

// adviseOnFullPool is for work that is healthy and fills its limit.
func (d *Diagnosis) adviseOnFullPool() *Advice {
	p := &d.pool
	full := d.describeFull()
	switch {
	case !p.hasRates:
		return &Advice{
			Diagnosis: full + " How fast they end is unknown.",
			Fix:       "Look for errors and client-side throttling in the operator's log. If there are none, raise the limit.",
		}
	case !d.settled():
		return &Advice{Diagnosis: full + " They have not been measured for long enough.", Fix: tryAgain, MeasureFor: d.settlingTime()}
	case p.running > 0 && p.ended.done() == 0:
		return &Advice{Diagnosis: full + " None has succeeded lately, so there is nothing to go by.", Fix: tryAgain, MeasureFor: max(d.settlingTime(), 2*p.ended.Span)}
	}
	if advice := d.adviseOnLastStep(); advice != nil {
		return advice
	}

	n := d.need()
	wanted := n.total() + p.hung
	switch {
	case d.budget != nil:
		// The other controllers under it want slots too.
		wanted = 2 * min(p.limit, mostWorkers)
	case wanted <= p.limit && d.staysBehind():
		wanted = wholeWorkers(clearStep * float64(p.limit+1))
	case wanted <= p.limit:
		return &Advice{
			Diagnosis: full + " That is enough for the work that arrives, so it is catching up.",
			Fix:       "Let it work off the backlog.",
		}
	}
	limit := d.nextStep(wanted)
	if d.evidence.Settings == nil {
		// Each step would cost a restart. But one resync looks like a great steady need, so that has a bound.
		limit = max(limit, min(n.steady(), manyWorkers))
	}
	return d.adviseToRaise(full+d.describeHealth()+describeNeed(n, p), limit)
}

// staysBehind is true if keys still wait long, though a limit that is enough would have caught up by now.
func (d *Diagnosis) staysBehind() bool {
	before := d.evidence.Before
	return d.evidence.LongestWaiting.Age >= behindAfter && before != nil && before.Age >= 2*slowClearing && len(d.selected) == 0
}

func (d *Diagnosis) describeFull() string {
	switch {
	case d.budget != nil:
		return fmt.Sprintf("A budget for %s is used up.", d.pool.work)
	case d.evidence.Settings == nil && !d.pool.isAsync():
		return "All its workers are busy."
	}
	return fmt.Sprintf("Its limit on %s is reached.", d.pool.work)
}

func (d *Diagnosis) describeHealth() string {
	if !d.pool.hasErrors {
		return " More at once should help, unless they fail."
	}
	return " They succeed, so more at once should help."
}

// describeNeed says nothing if only the backlog needs more, or if keys requeue themselves at once, which has no end.
func describeNeed(n need, p *pool) string {
	steady := n.steady()
	if steady <= p.limit || (n.polling > float64(manyWorkers) && steady > 4*p.limit) {
		return ""
	}
	// A key that waits cannot arrive again, so only requeues give the whole need.
	bound := "at least"
	if n.polling > n.arriving {
		bound = "about"
	}
	return fmt.Sprintf(" The work that keeps arriving needs %s %d, apart from the backlog.", bound, steady)
}

// adviseOnLastStep returns nil unless the last change showed that more at once do not help.
func (d *Diagnosis) adviseOnLastStep() *Advice {
	p := &d.pool
	before := d.pool.before
	if before == nil {
		return nil
	}
	factor := d.resized()
	now, then := p.ended.done(), before.ended.done()
	compared := fmt.Sprintf("%d %s at once get %s/s done, and %d got %s/s.", p.running, p.work, now, before.running, then)
	switch {
	case d.budget == nil && p.limit < before.limit && before.ended.mostlyFailed():
		return &Advice{
			Diagnosis: fmt.Sprintf("%s They succeed now. With a limit of %d, most failed.", d.describeFull(), before.limit),
			Fix:       "If it must go faster, raise the limit in small steps, and run advise after each.",
		}
	case min(p.ended.count(p.ended.Rate), before.ended.count(before.ended.Rate)) < fewestSamples:
	case factor >= clearStep && float64(now) < float64(then)*(1+worthwhileShare*(factor-1)):
		// This many would do the same work, if each took no longer than it did before.
		enough := before.running
		if now > then*noise {
			enough = max(enough, p.hung+wholeWorkers(float64(now)*float64(before.ended.Mean)*headroom))
		}
		if float64(p.running) >= clearStep*float64(enough) {
			return d.withLimit(int32(int64(p.limit)*int64(enough)/int64(p.running)), &Advice{
				Diagnosis: compared + " More workers would not help: they only wait for something that they all call.",
				Fix:       "Lower the limit, to take that load off it.",
			})
		}
		fallthrough
	case factor <= 1/clearStep && then <= now*noise:
		return d.orPollsLast(&Advice{
			Diagnosis: compared + " More workers would not help.",
			Fix:       "To go faster, find what they all call, and give it more capacity.",
		})
	}
	return nil
}

func (d *Diagnosis) adviseToRaise(diagnosis string, limit int32) *Advice {
	advice := &Advice{Diagnosis: diagnosis}
	switch {
	case limit <= d.pool.limit:
		advice.Fix = "Raise the limit, if it can go higher."
		return advice
	case d.budget != nil:
		advice.Fix = "Raise the budget, if what it protects has room."
	case d.evidence.Settings == nil:
		advice.Fix = d.checksFirst() + fmt.Sprintf("Give it %d workers, %s.", limit, ifSafe)
	default:
		advice.Fix = "Raise the limit, " + d.pool.condition() + "."
	}
	return d.withLimit(limit, advice)
}

// condition says what only the user can know before the limit is raised.
func (p *pool) condition() string {
	if p.isAsync() {
		return "if the operator has the memory for more calls"
	}
	return ifSafe
}

// checksFirst names what the figures hide, and more workers would make worse.
func (d *Diagnosis) checksFirst() string {
	var checks string
	if !d.pool.hasErrors {
		checks += "Whether they fail is unknown, so look for errors in the operator's log first. "
	}
	if d.evidence.API == nil {
		checks += `Whether they wait for the API client's QPS is unknown: if its requests a second are near that QPS, ` +
			`or its log has "client-side throttling", raise that QPS instead. `
	}
	return checks
}

// withLimit adds a new value of the full limit to the advice.
func (d *Diagnosis) withLimit(limit int32, advice *Advice) *Advice {
	limit = max(limit, 1)
	// An abridged report has no limits.
	if d.pool.limit == 0 || limit == d.pool.limit {
		return advice
	}
	change := Change{Setting: d.pool.setting, Value: strconv.Itoa(int(limit)), Budget: d.budget}
	if d.budget == nil && !d.pool.isAsync() {
		advice.Workers = limit
		if auto := d.settings.Limits.AutoConcurrency; auto != nil {
			change.Setting = v1alpha1.SettingAutoConcurrency
			change.Value = fmt.Sprintf("%d,%d", limit, max(auto.Max, limit))
		}
	}
	advice.Changes = append(advice.Changes, change)
	return advice
}

func (d *Diagnosis) adviseOnAutoConcurrency(bounds *v1alpha1.AutoConcurrency) *Advice {
	if limit := d.pool.limit; limit < bounds.Max || limit >= mostWorkers {
		return d.orPollsLast(&Advice{
			Diagnosis: fmt.Sprintf("autoConcurrency has chosen %d, and raises that by itself for as long as more workers help.", limit),
			Fix:       "If it stays there, find what the reconciles call, and give it more capacity.",
		})
	}
	return &Advice{
		Diagnosis: fmt.Sprintf("autoConcurrency has reached its max of %d.", bounds.Max),
		Fix:       "Let it look further.",
		Changes: []Change{{
			Setting: v1alpha1.SettingAutoConcurrency,
			Value:   fmt.Sprintf("%d,%d", ptr.Deref(bounds.Min, 1), min(2*int64(bounds.Max), mostWorkers)),
		}},
	}
}
