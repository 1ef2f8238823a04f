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
	// fewestFailures keeps one or two errors in a quiet controller from counting as mostly failing.
	fewestFailures = 3
	// soonestRetry is the maxDelay to suggest for keys that wait out a long backoff.
	soonestRetry = time.Minute
	// usualRetryRate is that of client-go's default rate limiter. Twice as many errors are a storm.
	usualRetryRate = 10
	// cancelTime is how long a reconcile may take to return once its context is cancelled.
	cancelTime = 10 * time.Second
)

// Trouble says which work mostly hangs or fails, whether or not that holds keys back, or returns "".
func (d *Diagnosis) Trouble() string {
	for _, s := range []slots{d.slots, reconcileSlots(d.controller), asyncSlots(d.controller)} {
		switch {
		case d.mostlyHang(&s):
			return d.describeHanging(&s)
		case mostlyFailed(s.recent):
			return describeFailing(&s)
		}
	}
	return ""
}

// mostlyHang is false for work that only waits a long time for its turn at the API client.
func (d *Diagnosis) mostlyHang(s *slots) bool {
	return s.hung > s.running/2 && max(d.waitingRequests(), float64(d.heldRequests)) <= float64(s.running)/2
}

func mostlyFailed(totals v1alpha1.WorkTotals) bool {
	return totals.Failed >= fewestFailures && totals.Failed > totals.Succeeded
}

func (d *Diagnosis) describeHanging(s *slots) string {
	if s.areAsync() {
		return fmt.Sprintf("%d of its %d async calls run on past their timeout", s.hung, s.running)
	}
	oldest := d.Figures.LongestRunning
	return fmt.Sprintf("%d of its %d reconciles seem to hang: %s has run for %s", s.hung, s.running, oldest.Key, oldest.Age)
}

func describeFailing(s *slots) string {
	return fmt.Sprintf("%d of its last %d %s failed", s.recent.Failed, countOf(s.recent), s.work)
}

func (d *Diagnosis) adviseOnHanging() Advice {
	advice := Advice{Diagnosis: d.describeHanging(&d.slots) + ". More workers might hang as well."}
	timeout := policy.DurationOr(d.controller.Limits.ReconcileTimeout, math.MaxInt64)
	hungAfter := secondsOf(d.controller.Load.HungAfterMilliseconds).duration()
	switch {
	case d.slots.areAsync(), d.Figures.LongestRunning.Age.duration()-cancelTime > timeout:
		advice.Fix = "They ignore their context, so only a restart of the operator frees their slots."
	case timeout <= hungAfter:
		advice.Fix = "reconcileTimeout is about to cancel them. " + tryAgain
	default:
		value := durationText(hungAfter)
		advice.Fix = fmt.Sprintf("Cancel and retry each reconcile after %s. If a healthy one can take that long, choose a longer time.", value)
		advice.Change = &Change{Setting: v1alpha1.SettingReconcileTimeout, Value: value}
	}
	return advice
}

func (d *Diagnosis) adviseOnErrors(trouble string) Advice {
	advice := Advice{Diagnosis: trouble + ". More workers would not help.", Fix: "Find the cause in the operator's log."}
	backoff := ptr.Deref(d.controller.Limits.Backoff, v1alpha1.Backoff{})
	if backoff.RetryRate == nil && d.Figures.Reconciles.Errors > 2*usualRetryRate {
		advice.Fix += " Until then, slow the retries down."
		advice.Change = &Change{Setting: v1alpha1.SettingRetryRate, Value: rateText(usualRetryRate)}
	}
	return advice
}

// retrying is true if most keys wait to be tried again.
func (d *Diagnosis) retrying() bool {
	switch d.Most.Reason {
	case v1alpha1.WaitBackoff, v1alpha1.WaitBusy, v1alpha1.WaitSpecChange, v1alpha1.WaitRetryRate:
		return d.Cause == Waiting
	}
	return false
}

// adviseOnRetries is for keys that have failed, in a controller where most work no longer does.
func (d *Diagnosis) adviseOnRetries() Advice {
	backoff := ptr.Deref(d.controller.Limits.Backoff, v1alpha1.Backoff{})
	if d.Most.Reason == v1alpha1.WaitRetryRate && backoff.RetryRate != nil {
		return Advice{
			Diagnosis: "Most of its keys wait for backoff.retryRate, and most retries succeed. More workers would not help.",
			Fix:       "Double that rate.",
			Change:    &Change{Setting: v1alpha1.SettingRetryRate, Value: doubled(backoff.RetryRate)},
		}
	}
	advice := Advice{
		Diagnosis: "Most of its keys wait to be retried. More workers would not help.",
		Fix:       "The operator's log has the errors.",
	}
	if policy.DurationOr(backoff.MaxDelay, math.MaxInt64) > soonestRetry && policy.DurationOr(backoff.BaseDelay, 0) <= soonestRetry {
		advice.Fix += " If their cause is gone, shorten the wait."
		advice.Change = &Change{Setting: v1alpha1.SettingMaxDelay, Value: durationText(soonestRetry)}
	}
	return advice
}
