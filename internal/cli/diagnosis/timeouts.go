package diagnosis

import (
	"fmt"
	"math"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// timeoutStep multiplies a timeout that the work does not meet.
const timeoutStep = 4

// mostlyTimeOut is true if failures are the controller's trouble, and reconcileTimeout causes most of them.
func (d *Diagnosis) mostlyTimeOut() bool {
	all := d.reconciles.ended
	return 2*all.TimedOut > all.Errors && d.heedTimeout(all) && (all.mostlyFailed() || d.retriesCrowdOut())
}

// timesOutAgain is true if a retry has timed out as well. A timeout that ends a single hang does its job.
func (d *Diagnosis) timesOutAgain() bool {
	retries := ptr.Deref(d.evidence.Retries, Ended{})
	return retries.TimedOut > 0 && d.heedTimeout(retries)
}

// heedTimeout is false for reconciles that ran on long after the timeout, and so ended by themselves.
func (d *Diagnosis) heedTimeout(ended Ended) bool {
	return ended.Mean.duration()-cancelTime <= policy.DurationOr(d.settings.Limits.ReconcileTimeout, math.MaxInt64)
}

func (d *Diagnosis) describeTimeouts() string {
	all := d.reconciles.ended
	return fmt.Sprintf("%s cancelled %d of its last %d reconciles, after %s", d.withSource(v1alpha1.SettingReconcileTimeout),
		all.count(all.TimedOut), all.count(all.Rate), ptr.Deref(d.settings.Limits.ReconcileTimeout, "its time"))
}

func (d *Diagnosis) adviseOnTimeouts() *Advice {
	if !d.mostlyTimeOut() && (!d.timesOutAgain() || (d.Behind() && !isRetry(d.most.Reason))) {
		return nil
	}
	advice := &Advice{
		Diagnosis: d.describeTimeouts() + ". Work that needs longer never ends.",
		Fix:       "If it is healthy, raise the timeout. If it hangs, find out what it waits for.",
	}
	longer := timeoutStep * policy.DurationOr(d.settings.Limits.ReconcileTimeout, 0)
	if longer == 0 || longer > surelyHung.duration() {
		return d.orFewerRetries(advice)
	}
	raise := Change{Setting: v1alpha1.SettingReconcileTimeout, Value: durationText(longer)}

	// If those keys do hang, a longer timeout must not let them take the workers from the others.
	p := &d.pool
	stuck := int64(p.running) + d.deferred.count() + d.ready.count()
	switch {
	case d.mostlyTimeOut() && !d.failuresFollowObjects(), stuck < int64(p.limit):
		advice.Changes = []Change{raise}
		return advice
	case d.budget == nil && stuck < int64(min(4*min(p.limit, manyWorkers), d.mostAllowed())):
		advice.Fix += " Add workers too, so that it holds up no other work, " + ifSafe + "."
		advice.Changes = []Change{raise}
		return d.withLimit(int32(stuck)+1, advice)
	}
	return d.orFewerRetries(advice)
}
