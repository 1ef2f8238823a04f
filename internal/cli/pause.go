package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.pauseOrResume((*editOptions).planPause, &cobra.Command{
		Use:   "pause KIND",
		Short: "Stop all starts, while events keep queueing",
		Long: "Stop all starts with a policy of the plugin's own. Running work finishes and events keep queueing.\n" +
			"Finalizers do not run either, so deletions stall.\n\n" + kindHelp + "\n" + objectsHelp,
		Example: "  kubectl sluice pause buckets --for 15m\n  kubectl sluice pause buckets --in-namespace shop",
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.pauseOrResume((*editOptions).planResume, &cobra.Command{
		Use:   "resume KIND",
		Short: "Undo pause",
		Long: "Remove the plugin's own pause of KIND. If there is none and another policy pauses KIND,\n" +
			"leave that policy alone and override it with paused: false.\n\n" + kindHelp + "\n" + objectsHelp,
		Example: "  kubectl sluice resume buckets\n  kubectl sluice resume buckets/canary --in-namespace shop",
	})
}

func (a *app) pauseOrResume(planFor func(*editOptions, *selection) (*plan, error), command *cobra.Command) *cobra.Command {
	var options editOptions
	command.Args = options.needsTarget(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.edit(command.Context(), args, &options, func(s *selection) (*plan, error) { return planFor(&options, s) })
	}
	a.addOverrideFlags(command, &options)
	return command
}

// planPaused writes the pause override, with no expiry but the one that is asked for now.
func (o *editOptions) planPaused(s *selection, paused bool) *plan {
	existing := s.overrideIn(pauseSlot)
	spec := existing.current(s.now)
	spec.Paused, spec.ExpiresAt = &paused, nil
	o.stamp(&spec, s.now)
	p := &plan{asked: []v1alpha1.Setting{v1alpha1.SettingPaused}}
	p.write(existing, spec)
	return p
}

func (o *editOptions) planPause(s *selection) (*plan, error) {
	p := o.planPaused(s, true)
	// An earlier resume of a part would beat this pause by being narrower.
	for _, resume := range s.pauseOverrides(s.target, false) {
		if !s.is(resume.Spec.Target) {
			p.remove(resume)
		}
	}
	p.warn("deletions stall while paused: finalizers do not run, so deleted objects and their namespaces stay Terminating")
	return p, nil
}

// planResume undoes one thing at a time, so that the end of a wide pause does not also end those
// that were there before it.
func (o *editOptions) planResume(s *selection) (*plan, error) {
	pauses := slices.DeleteFunc(s.pauseOverrides(s.target, true), func(pause override) bool { return pause.Expired(s.now) })
	if i := slices.IndexFunc(pauses, func(pause override) bool { return s.is(pause.Spec.Target) }); i >= 0 {
		pauses = pauses[i : i+1]
	}
	if len(pauses) == 0 {
		return o.planOverridingPauses(s), nil
	}
	if valueOf(o.lifetime) > 0 {
		return nil, fmt.Errorf("this would remove %s for good; leave out --for, and pause again later", sourceName(pauses[0].Name))
	}

	p := &plan{}
	for _, pause := range pauses {
		p.remove(pause)
	}
	// A resume that overrides nothing any more would silently beat the next pause.
	controllers := s.target
	controllers.Objects = nil
	for _, resume := range s.pauseOverrides(controllers, false) {
		if len(s.pausers(resume.Spec.Target, replacing(p.appliedTo(s.policies), resume.Name, nil))) == 0 {
			p.remove(resume)
		}
	}
	if pausers := s.pausers(s.target, p.appliedTo(s.policies)); len(pausers) > 0 {
		p.warn("still paused by %s; to end that too, run resume again", someOf(pausers))
	}
	return p, nil
}

func (o *editOptions) planOverridingPauses(s *selection) *plan {
	pausers := s.pausers(s.target, s.policies)
	if len(pausers) == 0 {
		p := &plan{}
		p.warn("%s is not paused", targetArguments(s.target))
		return p
	}
	p := o.planPaused(s, false)
	p.warn("this overrides the pause by %s, and later ones, until you run kubectl sluice unset %s paused",
		someOf(pausers), sourceName(p.steps[0].old.Name))
	if left := s.pausers(s.target, p.appliedTo(s.policies)); len(left) > 0 {
		p.warn("what %s selects stays paused; to beat that too, add a higher --priority", someOf(left))
	}
	return p
}

// pauseOverrides returns the overrides within the target that set paused to the value.
func (s *state) pauseOverrides(target v1alpha1.Target, paused bool) []override {
	return slices.DeleteFunc(s.overrides(), func(o override) bool {
		return o.slot != pauseSlot || valueOf(o.Spec.Paused) != paused || !policy.Covers(target, o.Spec.Target)
	})
}

// pausers names what would pause some of the target under the policies.
func (s *state) pausers(target v1alpha1.Target, policies []*policy.Policy) []string {
	var names []string
	for _, r := range s.resolveOver(target, policies) {
		for _, name := range pausersIn(&r, target.Objects) {
			names = appendNew(names, sourceName(name))
		}
	}
	return names
}

// pausersIn names the policies that may pause some of the objects in one controller. "" is the code.
func pausersIn(r *policy.Resolution, objects *v1alpha1.ObjectSelector) []string {
	var names []string
	for _, rule := range r.ObjectRules {
		if rule.Limits.Paused == nil || !mayOverlap(rule.Objects(), objects) {
			continue
		}
		if *rule.Limits.Paused {
			names = append(names, rule.Policy.Name)
		}
		if policy.CoversObjects(rule.Objects(), objects) {
			return names // nothing weaker has a say
		}
	}
	if valueOf(r.Limits.Paused) {
		names = append(names, valueLabelled(outcomes(r), string(v1alpha1.SettingPaused)).Policy)
	}
	return names
}
