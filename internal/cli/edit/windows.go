package edit

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// freezesOver returns the pauses with windows that may cover some of the same objects as a policy.
func freezesOver(s *cluster.State, p *policy.Policy) []*policy.Policy {
	return slices.DeleteFunc(slices.Clone(s.Policies), func(other *policy.Policy) bool {
		return other.Name == p.Name || other.Spec.Target.Windows == nil || !cluster.ValueOf(other.Spec.Paused) || !mayOverlap(s, p, other)
	})
}

// outrankOpenFreezes lets a resume beat the plugin's own pauses with windows, which would win at the same priority.
func outrankOpenFreezes(s *cluster.State, resume *policy.Policy) {
	for _, freeze := range freezesOver(s, resume) {
		if freeze.Applies(s.Now) && freeze.Spec.Priority == cluster.OverridePriority {
			resume.Spec.Priority = max(resume.Spec.Priority, cluster.OverridePriority+1)
		}
	}
}

// endBeforeLaterFreezes has a resume expire once the open windows that it overrides have closed, or
// sooner if another opens that it would override too. It reports whether there is any such window.
func endBeforeLaterFreezes(s *cluster.State, resume *policy.Policy) bool {
	var closings, ends []time.Time
	for _, freeze := range freezesOver(s, resume) {
		if policy.Compare(freeze, resume) < 0 {
			continue
		}
		opening, closing := freeze.NextWindow(s.Now)
		if !opening.IsZero() {
			ends = append(ends, opening)
		}
		if !closing.IsZero() && freeze.Applies(s.Now) {
			closings = append(closings, closing)
		}
	}
	if len(closings) > 0 {
		ends = append(ends, slices.MaxFunc(closings, time.Time.Compare))
	}
	if len(ends) == 0 {
		return false
	}
	resume.Spec.ExpiresAt = &metav1.Time{Time: slices.MinFunc(ends, time.Time.Compare)}
	return true
}

// noteScheduledPauses says how to remove the plugin's own pauses of the target that have windows.
func noteScheduledPauses(s *plugin.Selection, p *plan) {
	target := policy.WithoutWindows(s.Target)
	for _, o := range s.Overrides() {
		if cluster.ValueOf(o.Spec.Paused) && o.Spec.Target.Windows != nil && !o.Expired(s.Now) && policy.Covers(target, o.Spec.Target) {
			p.note("%[1]s pauses it on a schedule; to remove that, run kubectl sluice resume %[1]s", cluster.SourceName(o.Name))
		}
	}
}
