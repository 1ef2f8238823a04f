package diagnosis

import (
	"fmt"
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// harmlessWorkers is too few to overload a service.
	harmlessWorkers = 4
	// overloadCut divides the limit of a controller that overloads a service. The service must get
	// less than it can take, to work off what has piled up.
	overloadCut = 8
	// Retries that take more than crowdingShare of a limit are slowed to retryShare of it.
	crowdingShare = 0.5
	retryShare    = 1.0 / 3
	// soonestRetry is the maxDelay to suggest for keys that wait out a long backoff.
	soonestRetry = time.Minute

	readTheLog = "Find the cause in the operator's log."
)

func describeFailing(p *pool) string {
	return fmt.Sprintf("%d of its last %d %s failed", p.ended.count(p.ended.Errors), p.ended.count(p.ended.Rate), p.work)
}

// failuresFollowObjects is true if keys that have failed fail again, while the others do far better.
// Load would fail them all alike.
func (d *Diagnosis) failuresFollowObjects() bool {
	all := d.reconciles.ended
	retries := d.evidence.Retries
	if retries == nil || retries.Errors == 0 || d.pool.isAsync() {
		return false
	}
	firstDone := all.done() - retries.done()
	if all.count(firstDone) < 1 {
		return false
	}
	firstShare := firstDone / max(all.Rate-retries.Rate, firstDone)
	return firstShare >= 0.2 && retries.done()/retries.Rate <= firstShare/4
}

// retriesSucceed is true if a failure is only the first step of healthy work.
func (d *Diagnosis) retriesSucceed() bool {
	retries := ptr.Deref(d.evidence.Retries, Ended{})
	return !d.pool.isAsync() && retries.count(retries.done()) >= fewestSamples && retries.done() > 4*retries.Errors
}

// failsAlike is true if most work fails, whichever object it is for, as in an outage or an overload.
func (d *Diagnosis) failsAlike() bool {
	return d.pool.ended.mostlyFailed() && !d.failuresFollowObjects() && !d.retriesSucceed()
}

// retriesCrowdOut is true if keys wait while retries that fail take most of what the limit allows.
func (d *Diagnosis) retriesCrowdOut() bool {
	retries := d.evidence.Retries
	all := d.reconciles.ended
	if retries == nil || !retries.mostlyFailed() || d.pool.isAsync() || !d.readyKeysWait() {
		return false
	}
	if d.full {
		return retries.busy() > all.busy()*crowdingShare
	}
	return retries.Rate > all.Rate*crowdingShare
}

// failuresFollowSurge is true if a service answered when the work came all at once, then got slower,
// and then timed out. After an outage the answers stop without slowing, or after many more of them.
func (d *Diagnosis) failuresFollowSurge() bool {
	surge := d.evidence.Surge
	p := &d.pool
	return surge != nil && !p.isAsync() && p.running > harmlessWorkers &&
		surge.Succeeded >= fewestFailures && int64(surge.Succeeded) <= 2*int64(p.running) &&
		surge.Slowest >= 2*surge.Fastest && surge.Slowest >= p.ended.Mean/2
}

func (d *Diagnosis) adviseOnOverload() *Advice {
	p := &d.pool
	if d.Cause != Failing || !d.full || !d.failsAlike() || !d.failuresFollowSurge() || d.tunesItself() {
		return nil
	}
	surge := d.evidence.Surge
	return d.withLimit(max(p.limit/overloadCut, 2), &Advice{
		Diagnosis: fmt.Sprintf("%s. When %d began to run at once, the first %d succeeded, but slowed from %s to %s. So they overload something.",
			describeFailing(p), p.running, surge.Succeeded, surge.Fastest, surge.Slowest),
		Fix: "Lower the limit.",
	})
}

func (d *Diagnosis) tunesItself() bool {
	return d.budget == nil && !d.pool.isAsync() && d.settings.Limits.AutoConcurrency != nil
}

func (d *Diagnosis) adviseOnFailures() *Advice {
	trouble := d.failingOrHanging()
	switch {
	case trouble == "":
		return nil
	case d.failuresFollowObjects() && d.retriesCrowdOut():
		return d.orFewerRetries(&Advice{
			Diagnosis: trouble + ". The same objects fail again and again, and their retries hold up the others, which succeed.",
			Fix:       readTheLog,
		})
	case (d.failuresFollowObjects() || d.retriesSucceed()) && d.Behind() && !isRetry(d.most.Reason):
		// Healthy work is behind, and would be without the failures.
		return nil
	case d.retriesSucceed():
		return &Advice{Diagnosis: trouble + ", but their retries succeed.", Fix: readTheLog}
	case d.failuresFollowObjects():
		return &Advice{Diagnosis: trouble + ". The same objects fail again and again, while the others succeed.", Fix: readTheLog}
	case d.Cause == Failing && d.full && d.pool.running > harmlessWorkers && !d.tunesItself():
		return &Advice{
			Diagnosis: trouble + ". Nothing shows whether the load causes that, and more workers would not help.",
			Fix:       readTheLog + " If it shows timeouts or refusals from a service that is up, try fewer workers.",
		}
	}
	return &Advice{Diagnosis: trouble + ". More workers would not help.", Fix: readTheLog}
}

// orFewerRetries makes room for the healthy work, if retries that fail are in its way.
func (d *Diagnosis) orFewerRetries(advice *Advice) *Advice {
	if !d.failuresFollowObjects() || !d.retriesCrowdOut() {
		return advice
	}
	retries := d.evidence.Retries
	all := d.reconciles.ended
	// A healthy object that has failed once would wait behind all the broken ones.
	healthyRetry := retries.done() > all.done()/10
	limit := d.nextStep(mostWorkers)
	if healthyRetry && d.full && limit > d.pool.limit {
		advice.Fix += " Meanwhile, add workers, " + ifSafe + "."
		return d.withLimit(limit, advice)
	}
	if healthyRetry {
		return advice
	}
	return d.withRetryRate(retries, advice)
}

// withRetryRate leaves some retries a third of what the limit allows.
func (d *Diagnosis) withRetryRate(retries *Ended, advice *Advice) *Advice {
	all := d.reconciles.ended
	rate := float64(all.Rate) * retryShare
	if d.full && retries.Mean > 0 {
		rate = all.busy() * retryShare / float64(retries.Mean)
	}
	if present := ptr.Deref(d.settings.Limits.Backoff, v1alpha1.Backoff{}).RetryRate; present != nil {
		if perSecond, _ := policy.RateOf(present); perSecond <= rate*noise {
			return advice
		}
	}
	advice.Fix += " Meanwhile, slow the retries down."
	advice.Changes = []Change{{Setting: v1alpha1.SettingRetryRate, Value: rateText(rate)}}
	return advice
}

// adviseOnRetries is for keys that have failed, in a controller where most work no longer does.
func (d *Diagnosis) adviseOnRetries() *Advice {
	if !d.Behind() || !isRetry(d.most.Reason) {
		return nil
	}
	advice := &Advice{Diagnosis: "Most of its keys wait to be retried. More workers would not help.", Fix: readTheLog}
	// Sooner retries would take workers from healthy work, if they failed again.
	retries := ptr.Deref(d.evidence.Retries, Ended{})
	if retries.done() <= retries.Errors {
		advice.Fix += " If that is gone, backoff.maxDelay and backoff.retryRate decide how soon they are retried."
		return advice
	}

	advice.Diagnosis = "Most of its keys wait to be retried, and most retries succeed. More workers would not help."
	switch backoff := ptr.Deref(d.settings.Limits.Backoff, v1alpha1.Backoff{}); {
	case d.most.Reason == v1alpha1.WaitRetryRate && backoff.RetryRate != nil:
		advice.Fix = "Double backoff.retryRate."
		advice.Changes = []Change{{Setting: v1alpha1.SettingRetryRate, Value: doubled(backoff.RetryRate)}}
	case policy.DurationOr(backoff.MaxDelay, math.MaxInt64) > soonestRetry && policy.DurationOr(backoff.BaseDelay, 0) <= soonestRetry:
		advice.Fix = "Shorten the wait."
		advice.Changes = []Change{{Setting: v1alpha1.SettingMaxDelay, Value: durationText(soonestRetry)}}
	}
	return advice
}
