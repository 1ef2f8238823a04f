// Package diagnosis says what holds a controller back, and what to do about it. It is a pure function
// of [Evidence], so that top, advise, doctor and inspect cannot disagree.
//
// Keys mostly wait for a full limit. But work that hangs, fails slowly or waits for the API client
// fills any limit. So a full limit is the cause only if the work that fills it does none of those.
//
// Advice must first do no harm. It prefers a change that takes nothing from healthy work, it lowers a
// limit only on evidence that the load causes the failures, and where it cannot tell, it says what to
// look at. test/simulation/advice follows it through many incidents, and checks what comes of that.
package diagnosis

import (
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Cause is what holds a controller back.
type Cause string

// The values of Cause.
const (
	// None means that nothing does.
	None Cause = "None"
	// Unknown means that keys wait, and the figures do not show why.
	Unknown Cause = "Unknown"
	// Standby means that the process does not hold its lease.
	Standby Cause = "Standby"
	// Paused means that a policy pauses the whole controller.
	Paused Cause = "Paused"
	// Hanging means that most of the running work has run for far longer than usual.
	Hanging Cause = "Hanging"
	// Failing means that most of the work fails, or that retries which fail take most of the workers.
	Failing Cause = "Failing"
	// TimedOut is Failing, where reconcileTimeout ends that work.
	TimedOut Cause = "TimedOut"
	// NotReady means that most reconciles find their object not ready, and try again later.
	NotReady Cause = "NotReady"
	// ClientQPS means that the work waits for the limit in the operator's own rest.Config.
	ClientQPS Cause = "ClientQPS"
	// APIRateLimit means that the work waits for that setting.
	APIRateLimit Cause = "APIRateLimit"
	// Ceiling means that all the workers that the code allows are busy.
	Ceiling Cause = "Ceiling"
	// Workers means that healthy work fills a limit on how much runs at once.
	Workers Cause = "Workers"
	// Waiting means that the cause is just what the keys wait for, such as a rate or a backoff.
	Waiting Cause = "Waiting"
)

// busyShare is how much of their time workers must be busy to explain a queue.
const busyShare = 0.75

// Diagnosis is the state of one controller in one process.
type Diagnosis struct {
	Cause Cause

	evidence *Evidence
	// settings is empty where the evidence has none.
	settings Settings
	backlog
	// most are the keys whose wait says most, and budget is the one that they wait for, or nil.
	most   v1alpha1.WaitingKeys
	budget *v1alpha1.BudgetReport

	reconciles, async pool
	// pool is the one that those keys wait for if full is true, and otherwise the reconciles.
	pool pool
	full bool
}

// Of diagnoses a controller.
func Of(evidence *Evidence) *Diagnosis {
	d := &Diagnosis{
		evidence:   evidence,
		settings:   ptr.Deref(evidence.Settings, Settings{}),
		reconciles: reconcilePool(evidence),
		async:      asyncPool(evidence),
	}
	d.backlog = backlogOf(evidence, d.settings.Budgets)
	d.most = d.mostTelling()
	d.budget = budgetBehind(d.settings.Budgets, d.most)
	d.pool, d.full = d.awaitedPool()
	d.Cause = d.cause()
	return d
}

func (d *Diagnosis) cause() Cause {
	switch {
	case ptr.Deref(d.settings.Limits.Paused, false):
		return Paused
	case d.evidence.Standby && (d.most.Count == 0 || d.most.Reason == v1alpha1.WaitStartup || d.evidence.Queued > 0):
		return Standby
	case d.mostlyTimeOut() && (d.full || d.most.Count == 0 || isRetry(d.most.Reason)):
		return TimedOut
	case d.most.Count > 0 && !d.full:
		return Waiting
	case d.mostlyHang(&d.pool):
		return Hanging
	case d.failsAlike(), d.retriesCrowdOut():
		return Failing
	case d.mostlyNotReady():
		return NotReady
	}
	return d.causeForHealthyWork()
}

func (d *Diagnosis) causeForHealthyWork() Cause {
	switch {
	case d.boundByAPIRateLimit():
		return APIRateLimit
	case d.apiWaitShare() >= apiBoundShare:
		return ClientQPS
	case d.most.Count == 0:
		return None
	case d.evidence.Queued > 0 && ptr.Deref(d.evidence.Reconciles.Running, 0) < busyShare*float64(max(d.pool.limit, 1)):
		return Unknown
	case d.most.Reason == v1alpha1.WaitConcurrency && d.atCeiling():
		return Ceiling
	}
	return Workers
}

func (d *Diagnosis) atCeiling() bool {
	return d.settings.Ceiling > 0 && d.reconciles.limit >= d.settings.Ceiling
}

// Trouble says which work mostly hangs, fails or is not ready, whether or not that holds keys back,
// or returns "".
func (d *Diagnosis) Trouble() string {
	trouble := d.failingOrHanging()
	if trouble == "" && d.mostlyNotReady() {
		return d.describeNotReady()
	}
	return trouble
}

func (d *Diagnosis) failingOrHanging() string {
	if d.mostlyTimeOut() {
		return d.describeTimeouts()
	}
	for _, p := range []*pool{&d.pool, &d.reconciles, &d.async} {
		switch {
		case d.mostlyHang(p):
			return describeHanging(p)
		case p.ended.mostlyFailed():
			return describeFailing(p)
		}
	}
	if d.retriesCrowdOut() {
		return describeFailing(&d.reconciles)
	}
	return ""
}
