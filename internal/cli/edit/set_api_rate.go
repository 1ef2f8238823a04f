package edit

import (
	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// compareAPIRates shows the rate that a new apiRateLimit replaces. The client's own QPS is for each
// kind, so a controller may well make more requests than a number that looks like a rise.
func compareAPIRates(s *plugin.Selection, p *plan, rate *v1alpha1.Rate) {
	if rate == nil {
		return
	}
	allowed, _ := policy.RateOf(rate)
	for _, g := range s.Controllers(s.Target) {
		present := diagnosis.FiguresOf(&g.Report.Load).API.Rate
		if present == 0 {
			continue
		}
		p.note("%s in %s makes %s API requests a second now.", g.Name, cluster.ProcessName(g.Process), present)
		if allowed < float64(present) {
			p.warn("%s a second is lower than the %s that %s makes now, so its work will slow down; apiRateLimit is one limit over all kinds",
				diagnosis.Rate(allowed), present, g)
		}
	}
}
