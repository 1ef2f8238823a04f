package metrics

import "testing"

func TestTheGaugeOfWorkersShowsTheLimitThatAdaptiveHasLowered(t *testing.T) {
	name := newName()
	sample := busy()
	sample.Load.AdaptiveReconciles = 2
	publish(t, name, sample)
	expectSeries(t, name, map[string]float64{
		"controller_runtime_max_concurrent_reconciles{}": 2,
		"sluice_limit{max_concurrent_reconciles,op}":     8,
		"sluice_limit{adaptive_reconciles,op}":           2,
	})
}
