package edit

import (
	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/plugin"
)

// warnOfShortRequeues names the controllers in which a new polling would change nothing.
func warnOfShortRequeues(s *plugin.Selection, p *plan, polling *v1alpha1.Polling) {
	if polling == nil {
		return
	}
	for _, g := range s.Controllers(s.Target) {
		if note := g.Diagnosis().PollingNote(polling); note != "" {
			p.warn("%s: %s", g, note)
		}
	}
}
