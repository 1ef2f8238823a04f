package cli

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
)

// manifestList is a List that kubectl apply takes.
type manifestList struct {
	metav1.TypeMeta `json:",inline"`

	Items []*v1alpha1.ConcurrencyPolicy `json:"items"`
}

func (a *app) printPlan(s *selection, p *plan, dryRun bool) error {
	written := manifestList{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, []*v1alpha1.ConcurrencyPolicy{}}
	a.out.line("This covers %s.", targetInWords(s.target))
	for _, step := range p.steps {
		text := string(deleted)
		if step.next != nil {
			written.Items = append(written.Items, step.old.manifest(step.next.Spec))
			text = string(s.actionOn(step.next)) + ", with no expiry"
			if step.next.Spec.ExpiresAt != nil {
				text = string(s.actionOn(step.next)) + ", " + s.until(step.next)
			}
		}
		if dryRun {
			text += " (dry run)"
		}
		a.out.line("%s %s", sourceName(step.old.Name), text)
	}
	after := p.appliedTo(s.policies)
	a.printChanges(s.changes(after, s.target))
	for _, note := range p.notes {
		a.out.line("%s", note)
	}
	if len(p.asked) > 0 {
		prediction := s.predict(p.steps[0].next, after)
		a.warnOfShortfalls(p.steps[0].next, &prediction)
	}
	for _, warning := range p.warnings {
		a.out.warn("%s", warning)
	}
	return a.out.document(written)
}
