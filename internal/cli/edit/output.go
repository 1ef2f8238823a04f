package edit

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/enforcement"
)

// manifestList is a List that kubectl apply takes.
type manifestList struct {
	metav1.TypeMeta `json:",inline"`

	Items []*v1alpha1.ConcurrencyPolicy `json:"items"`
}

func printPlan(a *plugin.App, s *plugin.Selection, p *plan, dryRun bool) error {
	written := manifestList{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, []*v1alpha1.ConcurrencyPolicy{}}
	a.Out.Line("This covers %s.", cluster.TargetInWords(s.Target))
	for _, step := range p.steps {
		text := string(cluster.Deleted)
		if step.next != nil {
			written.Items = append(written.Items, manifest(step.old, step.next.Spec))
			text = string(s.ActionOn(step.next)) + ", with no expiry"
			if step.next.Spec.ExpiresAt != nil {
				text = string(s.ActionOn(step.next)) + ", " + s.Until(step.next)
			}
		}
		if dryRun {
			text += " (dry run)"
		}
		a.Out.Line("%s %s", cluster.SourceName(step.old.Name), text)
	}
	after := p.appliedTo(s.Policies)
	state := *s.State
	if len(p.asked) > 0 && s.Target.Windows != nil {
		next := p.steps[0].next
		a.Out.Line("%s.", enforcement.DescribeWindows(next, s.Now))
		state.Now = next.NextApplies(s.Now)
	}
	a.PrintChanges(state.Changes(after, s.Target))
	for _, note := range p.notes {
		a.Out.Line("%s", note)
	}
	if len(p.asked) > 0 {
		prediction := s.Predict(p.steps[0].next, after)
		a.WarnOfShortfalls(p.steps[0].next, &prediction)
	}
	for _, warning := range p.warnings {
		a.Out.Warn("%s", warning)
	}
	return a.Out.Document(written)
}
