package enforcement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// replica is one process's copy of a controller.
type replica struct {
	process    *process
	controller *v1alpha1.ControllerReport
}

func (r replica) String() string {
	return fmt.Sprintf("controller %q of operator %q", r.controller.Name, r.process.Spec.Operator)
}

// usable returns the policies as far as the replica can use them. What it ignores overrides nothing there.
func (r replica) usable(policies []*policy.Policy) []*policy.Policy {
	usable := make([]*policy.Policy, 0, len(policies))
	for _, p := range policies {
		switch applied := r.process.applied[p.UID]; {
		case r.process.skips(p), UnsupportedTarget(r.controller, p) != nil:
		case applied != nil && len(applied.UnknownSettings) > 0:
			usable = append(usable, WithoutRefused(r.controller.Unsupported, p.Without(applied.UnknownSettings)))
		default:
			usable = append(usable, WithoutRefused(r.controller.Unsupported, p))
		}
	}
	return usable
}

// check compares what the replica reports with what is expected of it, and notes the causes.
func (r replica) check(p *policy.Policy, expected *expectation, s *summary) outcome {
	if result := r.process.check(p, s); result != 0 {
		return result
	}
	if refusal := UnsupportedTarget(r.controller, p); refusal != nil {
		return r.refuses(refusal, s)
	}
	if refusals := Refusals(r.controller.Unsupported, p); len(refusals) > 0 {
		return r.refuses(&refusals[0], s)
	}
	decisions := expected.decisions[p]
	if len(decisions) == 0 {
		return won // it unsets a budget that nothing sets, or sets only what this build does not know
	}
	var result outcome
	for _, d := range decisions {
		result |= r.checkDecision(p, d, s)
	}
	if result&won != 0 && expected.capped == p {
		result |= r.checkCeiling(p, expected.concurrency, s)
	}
	return result
}

// checkCeiling is for a policy that the rules cap at so many reconciles.
func (r replica) checkCeiling(p *policy.Policy, most int32, s *summary) outcome {
	if _, inForce := policy.Concurrency(&r.controller.Limits.Limits); r.controller.Ceiling == 0 && inForce > most {
		// Its library goes by other rules, so its word is taken.
		return 0
	}
	return s.explain(capped, func() Cause {
		if r.controller.Ceiling == 0 {
			return Cause{
				fmt.Sprintf("The code of %s has one worker, and may not be safe with more, so a policy for every kind leaves it at %d", r, most),
				"If it is safe, raise it with a policy that names it in target.kind or target.controller, or ask its author to set sluice.WithCeiling",
			}
		}
		setting, _ := policy.Concurrency(&p.Spec.Limits)
		return Cause{
			fmt.Sprintf("The code of %s allows at most %d concurrent reconciles, so that is its limit", r, r.controller.Ceiling),
			fmt.Sprintf("Lower %s to match, or ask its author to raise the ceiling", setting),
		}
	})
}

// lacksKind is for a policy that selects a kind which the replica watches, though it has none.
func (r replica) lacksKind(s *summary) outcome {
	return s.explain(unsupported, func() Cause {
		return Cause{
			fmt.Sprintf("Sluice cannot tell the kind of %s, which watches the target's kind, so the policy does nothing there", r),
			`Ask its author to name its kind with sluice.WithKind, or name the controller that you mean in target.controller. ` +
				`For this one, also set group and kind to "*"`,
		}
	})
}

func (r replica) checkDecision(p *policy.Policy, d *decision, s *summary) outcome {
	wins := d.Winner == p
	if refusal := UnsupportedSetting(r.controller, d.Setting, d.scope); refusal != nil && wins && !d.Unset {
		return r.refuses(refusal, s)
	}
	switch source := r.sourceOf(d); {
	case source != p.Name && r.process.skipped[source] != nil:
		// Only the process still knows that generation, so its word is taken.
		s.lostTo.add(source, d.Setting, "is kept at its last usable generation")
		return lost
	case !r.agrees(p, d):
		return s.explain(pending, func() Cause {
			return Cause{
				fmt.Sprintf("Operator %s has this generation, but has not caught up with another policy that sets %s", r.process, d.Setting),
				r.process.adviceOnWaiting(),
			}
		})
	case !wins:
		s.lostTo.add(d.Winner.Name, d.Setting, policy.Advantage(d.Winner, p))
		return lost
	}
	result := won
	if rival := d.loss.Winner; rival != nil && r.process.hasApplied(rival) {
		s.lostTo.add(rival.Name, d.Setting, policy.Advantage(rival, p))
		if d.loss.Whole {
			return lost
		}
		result |= lost
	}
	for _, loser := range d.Losers {
		s.beat.add(loser.Name, d.Setting, "")
	}
	return result
}

// agrees reports whether the replica says, as the decision does, that the policy wins or that it loses.
func (r replica) agrees(p *policy.Policy, d *decision) bool {
	wins := d.Winner == p
	abridged := r.process.Spec.Abridged
	switch isBudget := d.Setting == v1alpha1.SettingBudget; {
	case abridged && (isBudget || len(r.controller.Sources)+len(r.controller.ObjectSources) == 0):
		return true
	case d.forObjects:
		return r.agreesOnObjects(p, d)
	case !isBudget:
		return wins == (r.sourceOf(d) == p.Name)
	case wins && d.Unset:
		return !slices.ContainsFunc(d.Losers, func(loser *policy.Policy) bool { return r.process.budgets[loser.Name] })
	default:
		return wins == r.process.budgets[p.Name]
	}
}

// sourceOf returns the policy that the replica names for a limit of the whole controller, or "".
func (r replica) sourceOf(d *decision) string {
	for _, source := range r.controller.Sources {
		if !d.forObjects && slices.ContainsFunc(source.Settings, func(s v1alpha1.Setting) bool { return policy.SameSetting(s, d.Setting) }) {
			return source.Policy
		}
	}
	return ""
}

// UnsupportedSetting returns a controller's reason to ignore a setting or one of its fields, or nil.
// The scope is that of a budget.
func UnsupportedSetting(controller *v1alpha1.ControllerReport, name v1alpha1.Setting, scope v1alpha1.BudgetScope) *v1alpha1.UnsupportedSetting {
	// Of budgets, only one for each tenant needs something of a controller.
	if name == v1alpha1.SettingBudget && scope != v1alpha1.ScopeTenant {
		return nil
	}
	return findUnsupported(controller, func(setting v1alpha1.Setting) bool {
		return setting == name || strings.HasPrefix(string(setting), string(name)+".")
	})
}

// UnsupportedTarget returns a controller's reason to ignore the whole of a policy with objects, or nil.
func UnsupportedTarget(controller *v1alpha1.ControllerReport, p *policy.Policy) *v1alpha1.UnsupportedSetting {
	objects := p.Spec.Target.Objects
	if objects == nil {
		return nil
	}
	return findUnsupported(controller, func(setting v1alpha1.Setting) bool {
		return setting == v1alpha1.SettingObjects ||
			(setting == v1alpha1.SettingObjectSelector && objects.Selector != nil) ||
			(setting == v1alpha1.SettingObjectDeleting && objects.Deleting != nil)
	})
}

// Refusals returns those of a controller's unsupported settings that are for this policy alone.
func Refusals(unsupported []v1alpha1.UnsupportedSetting, p *policy.Policy) []v1alpha1.UnsupportedSetting {
	return slices.DeleteFunc(slices.Clone(unsupported), func(u v1alpha1.UnsupportedSetting) bool { return u.Policy != p.Name })
}

// WithoutRefused returns the policy less the settings of its Refusals, and itself if it has none.
func WithoutRefused(unsupported []v1alpha1.UnsupportedSetting, p *policy.Policy) *policy.Policy {
	var settings []string
	for _, refusal := range Refusals(unsupported, p) {
		settings = append(settings, string(refusal.Setting))
	}
	if len(settings) == 0 {
		return p
	}
	return p.Without(settings)
}

func findUnsupported(controller *v1alpha1.ControllerReport, matches func(v1alpha1.Setting) bool) *v1alpha1.UnsupportedSetting {
	for i, refusal := range controller.Unsupported {
		if refusal.Policy == "" && matches(refusal.Setting) {
			return &controller.Unsupported[i]
		}
	}
	return nil
}

func (r replica) refuses(refusal *v1alpha1.UnsupportedSetting, s *summary) outcome {
	return s.explain(unsupported, func() Cause {
		return Cause{
			fmt.Sprintf("%s cannot work in %s: %s", refusal.Setting, r, sentence(refusal.Message)),
			"Fix that, remove the setting, or narrow the target",
		}
	})
}
