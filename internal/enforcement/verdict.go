package enforcement

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// Verdict says whether one generation of a policy is in force. It holds nothing that changes with
// load or with the number of replicas, so that neither causes a write of the status.
type Verdict struct {
	// InForce and Reason are those of v1alpha1.ConditionEnforced.
	InForce bool
	Reason  string
	// Cause explains the reason.
	Cause
	// Pending is true while some process has yet to answer, even if Reason is a graver one.
	Pending bool
	// SelectsNothing is true if target.objects is known to select no object now, whatever Reason is.
	SelectsNothing bool

	// Matched counts the controllers that the target selects, and Controllers lists the first few.
	Matched     int32
	Controllers []v1alpha1.MatchedController
}

// Cause is what is so, and what to do about it, if anything. Both lack their last full stop.
type Cause struct {
	What, Fix string
}

// Message returns the cause as whole sentences.
func (c Cause) Message() string {
	if c.Fix == "" {
		return c.What + "."
	}
	return c.What + ". " + c.Fix + "."
}

// add appends another cause's sentences.
func (c *Cause) add(other Cause) {
	c.What += ". " + other.What
	if c.Fix != "" && other.Fix != "" {
		c.Fix += ". "
	}
	c.Fix += other.Fix
}

func expired(p *policy.Policy) *Verdict {
	return &Verdict{Reason: v1alpha1.ReasonNotAccepted, Cause: Cause{
		"The policy expired at " + p.Spec.ExpiresAt.UTC().Format(time.RFC3339),
		"Delete it, or move or remove spec.expiresAt to apply it again",
	}}
}

func matched(p *policy.Policy, s *summary, now time.Time) *Verdict {
	v := &Verdict{
		InForce: s.outcome.inForce(), Reason: s.outcome.reason(), Cause: describe(s), Pending: s.outcome&pending != 0, Matched: s.controllers,
	}
	for _, c := range s.listed {
		v.Controllers = append(v.Controllers, v1alpha1.MatchedController{
			Operator: c.operator, Name: c.name, Group: c.group, Kind: c.kind, Reason: reasonsByUrgency[c.urgency],
		})
	}
	if v.InForce && p.Spec.Target.Windows != nil {
		v.noteWindows(p, now)
	}
	if v.InForce && s.foundNothing && !s.mayHaveFound {
		v.SelectsNothing = true
		v.add(Cause{"It selects no object now", "If it should, check the spelling in spec.target.objects"})
		if v.Reason == v1alpha1.ReasonEnforced {
			v.Reason = v1alpha1.ReasonNoMatchingObject
		}
	}
	return v
}

func describe(s *summary) Cause {
	for _, o := range []outcome{unsupported, pending} {
		if s.outcome&o != 0 {
			return s.causes[o]
		}
	}
	controllers := fmt.Sprintf("%d controllers", s.controllers)
	if s.controllers == 1 {
		controllers = "1 controller"
	}
	var facts, fixes []string
	switch {
	case s.outcome == lost:
		facts = append(facts, fmt.Sprintf("Matches %s but decides nothing", controllers))
	case s.outcome&lost != 0:
		facts = append(facts, fmt.Sprintf("Matches %s and is in force in part", controllers))
	default:
		facts = append(facts, "In force in "+controllers)
	}
	if len(s.beat) > 0 {
		facts = append(facts, fmt.Sprintf("It overrides %s", s.beat))
	}
	if s.outcome&capped != 0 {
		facts = append(facts, s.causes[capped].What)
		fixes = append(fixes, s.causes[capped].Fix)
	}
	if len(s.lostTo) > 0 {
		facts = append(facts, fmt.Sprintf("It is overridden by %s", s.lostTo))
		fixes = append(fixes, "If it should win, raise its spec.priority, or remove those settings there")
	}
	return Cause{strings.Join(facts, ". "), strings.Join(fixes, ". ")}
}

func unmatched(p *policy.Policy, ofItsKind []*policy.Controller) *Verdict {
	return &Verdict{Reason: v1alpha1.ReasonNoMatchingController, Cause: Cause{
		"No running controller matches the target", adviceOnTarget(&p.Spec.Target, ofItsKind),
	}}
}

// adviceOnTarget names the field that keeps a target from a controller of its kind, if one runs.
func adviceOnTarget(target *v1alpha1.Target, ofItsKind []*policy.Controller) string {
	var closest []string
	for _, controller := range ofItsKind {
		if fields := fieldsToMatch(target, controller); closest == nil || len(fields) < len(closest) {
			closest = fields
		}
	}
	if closest != nil {
		return fmt.Sprintf("A controller of %s would match with %s in spec.target; change the target if that is the one",
			target.Kind, strings.Join(closest, " and "))
	}
	return "Compare spec.target with the output of: kubectl get creport --all-namespaces -o yaml. " +
		"If the operator has no report there, check that it runs, is built with the Sluice library and may write reports"
}

// fieldsToMatch spells the fields that the target would need in order to match the controller.
func fieldsToMatch(target *v1alpha1.Target, controller *policy.Controller) []string {
	var fields []string
	if !policy.MatchesGroup(target.Group, controller.Kind.Group) {
		fields = append(fields, fmt.Sprintf("group: %q", controller.Kind.Group))
	}
	for _, field := range []struct{ name, wanted, actual string }{
		{"version", target.Version, controller.Kind.Version},
		{"operator", target.Operator, controller.Operator},
		{"operatorNamespace", target.OperatorNamespace, controller.Namespace},
		{"controller", target.Controller, controller.Name},
	} {
		if field.wanted != "" && field.wanted != field.actual {
			fields = append(fields, fmt.Sprintf("%s: %q", field.name, field.actual))
		}
	}
	return fields
}
