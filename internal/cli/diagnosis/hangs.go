package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// surelyHung is the age from which a timeout is worth its risk. Health checks, Helm and Terraform
	// take minutes when all is well.
	surelyHung Seconds = 600
	// enoughHung is how many may hang, with none succeeding, before no more workers are tried.
	enoughHung = 64
	// cancelTime is how long a reconcile may take to return once its context is cancelled.
	cancelTime = 10 * time.Second
)

// mostlyHang is false for work that only waits a long time for its turn at the API client.
func (d *Diagnosis) mostlyHang(p *pool) bool {
	return p.hung > p.running/2 && max(d.waitingRequests(), float64(d.heldRequests)) <= float64(p.running)/2
}

func describeHanging(p *pool) string {
	if p.isAsync() {
		return fmt.Sprintf("%d of its %d async calls run on past their timeout", p.hung, p.running)
	}
	return fmt.Sprintf("%d of its %d reconciles seem to hang: %s has run for %s",
		p.hung, max(p.running, p.hung), cmp.Or(p.longest.Key, "one"), p.longest.Age)
}

// adviseOnHanging prefers more workers to a timeout. A long reconcile may be healthy, and under a
// timeout it would never end.
func (d *Diagnosis) adviseOnHanging() *Advice {
	p := &d.pool
	if !d.mostlyHang(p) {
		return nil
	}
	advice := &Advice{Diagnosis: describeHanging(p) + ".", Fix: "Find out what they wait for, in the operator's log or a goroutine dump."}
	timeout := policy.DurationOr(d.settings.Limits.ReconcileTimeout, math.MaxInt64)
	outlived := p.isAsync() || p.longest.Age.duration()-cancelTime > timeout
	if outlived {
		advice.Diagnosis += " The timeout has not freed them, so what they wait for ignores its context."
	} else {
		advice.Diagnosis += " They may only be slow."
	}
	if !d.full || d.ready.count() == 0 {
		return advice
	}

	limit := d.limitBesideHung()
	filledAgain := p.before != nil && p.before.hung > 0 && p.hung > p.before.running
	mayTimeOut := d.evidence.Settings != nil && !outlived && timeout > surelyHung.duration()
	switch {
	case (filledAgain || limit <= p.limit) && mayTimeOut && p.longest.Age >= surelyHung:
		value := durationText(max(surelyHung/2, hungInMeans*p.ended.Mean).duration())
		advice.Fix = fmt.Sprintf("More workers would not do. Cancel and retry each reconcile after %s, unless a healthy one can take that long.", value)
		advice.Changes = []Change{{Setting: v1alpha1.SettingReconcileTimeout, Value: value}}
	case limit > p.limit:
		advice.Fix += " Meanwhile, make room for the keys that wait behind them, " + p.condition() + "."
		return d.withLimit(limit, advice)
	case mayTimeOut:
		advice.Fix += " More workers would not do. If no healthy reconcile takes this long, set reconcileTimeout."
	}
	return advice
}

// limitBesideHung returns a limit that leaves room beside the hung work, or the present one if none would.
func (d *Diagnosis) limitBesideHung() int32 {
	p := &d.pool
	switch {
	case p.hung >= enoughHung && p.ended.done() == 0:
		return p.limit
	case p.before != nil && p.before.hung > 0:
		// The last step was too small.
		return d.nextStep(mostWorkers)
	}
	return d.nextStep(2 * min(p.limit, mostWorkers))
}
