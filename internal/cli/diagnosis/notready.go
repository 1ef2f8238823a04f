package diagnosis

import (
	"fmt"

	"k8s.io/utils/ptr"
)

func (d *Diagnosis) mostlyNotReady() bool {
	notReady := d.evidence.NotReady
	return notReady != nil && !d.pool.isAsync() && notReady.count(notReady.Rate) >= fewestFailures && 2*notReady.Rate > d.reconciles.ended.Rate
}

func (d *Diagnosis) describeNotReady() string {
	all := d.reconciles.ended
	count := min(all.count(d.evidence.NotReady.Rate), all.count(all.Rate))
	return fmt.Sprintf("%d of its last %d reconciles found their object not ready, and will try again", count, all.count(all.Rate))
}

// adviseOnNotReady cannot tell objects that are stuck from those that are on their way, so it slows
// neither down while more workers would do.
func (d *Diagnosis) adviseOnNotReady() *Advice {
	if !d.mostlyNotReady() {
		return nil
	}
	advice := &Advice{
		Diagnosis: d.describeNotReady() + ".",
		Fix:       "Read their Ready or Synced condition. If they are stuck, more workers would not help, and backoff.retryRate slows the retries.",
	}
	if !d.Behind() || !d.full {
		return advice
	}
	if ptr.Deref(d.evidence.Arrivals, 0) == 0 {
		advice.Fix += " If they are only being created, more workers would help."
		return advice
	}
	advice.Diagnosis += " New work waits behind them."
	advice.Fix = "Read their Ready or Synced condition."
	limit := d.nextStep(d.need().total() + d.pool.hung)
	if limit <= d.pool.limit && d.atCeiling() {
		return d.withRetryRate(d.evidence.NotReady, advice)
	}
	if limit <= d.pool.limit || d.adviseOnLastStep() != nil {
		return advice
	}
	advice.Fix += " Meanwhile, add workers, " + ifSafe + "."
	return d.withLimit(limit, advice)
}
