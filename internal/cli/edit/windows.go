package edit

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// keepToPresentWindow ends a resume with the window, if only policies with windows pause the target.
// Otherwise it would cancel every later freeze too. It reports whether it did so.
func (o *editOptions) keepToPresentWindow(s *plugin.Selection, p *plan, pausers []string) bool {
	var end time.Time
	for _, pauser := range pausers {
		i := slices.IndexFunc(s.Policies, func(p *policy.Policy) bool { return cluster.SourceName(p.Name) == pauser })
		if i < 0 {
			return false
		}
		_, closing := s.Policies[i].NextWindow(s.Now)
		if closing.IsZero() {
			return false
		}
		if closing.After(end) {
			end = closing
		}
	}
	spec := &p.steps[0].next.Spec
	if o.priority == nil {
		// At the same priority, an override with windows would win.
		spec.Priority = max(spec.Priority, cluster.OverridePriority+1)
	}
	if o.lifetime != nil {
		return false
	}
	spec.ExpiresAt = &metav1.Time{Time: end}
	p.warn("this overrides the pause by %s until its window closes, and later windows still apply", output.SomeOf(pausers))
	return true
}

// noteScheduledPauses says how to remove the plugin's own pauses of the target that have windows.
func noteScheduledPauses(s *plugin.Selection, p *plan) {
	for _, o := range s.Overrides() {
		if cluster.ValueOf(o.Spec.Paused) && o.Spec.Target.Windows != nil && !o.Expired(s.Now) && policy.Covers(s.Target, o.Spec.Target) {
			p.note("%[1]s pauses it on a schedule; to remove that, run kubectl sluice resume %[1]s", cluster.SourceName(o.Name))
		}
	}
}
