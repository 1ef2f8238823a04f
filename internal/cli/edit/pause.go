package edit

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// PauseCommand returns kubectl sluice pause.
func PauseCommand(a *plugin.App) *cobra.Command {
	return pauseOrResume(a, (*editOptions).planPause, &cobra.Command{
		Use:   "pause KIND",
		Short: "Stop all starts, while events keep queueing",
		Long: "Stop all starts with a policy of the plugin's own. Running work finishes and events keep queueing.\n" +
			"Finalizers do not run either, so deletions stall, unless you add --deleting=false.\n\n" + plugin.KindHelp + "\n" + plugin.ObjectsHelp,
		Example: "  kubectl sluice pause buckets --for 15m\n  kubectl sluice pause buckets --in-namespace shop\n" +
			"  kubectl sluice pause buckets --schedule '0 18 * * FRI' --duration 62h --time-zone Europe/Berlin",
	})
}

// ResumeCommand returns kubectl sluice resume.
func ResumeCommand(a *plugin.App) *cobra.Command {
	return pauseOrResume(a, (*editOptions).planResume, &cobra.Command{
		Use:   "resume KIND",
		Short: "Undo pause",
		Long: "Remove the plugin's own pause of KIND. If there is none and another policy pauses KIND,\n" +
			"leave that policy alone and override it with paused: false.\n\n" + plugin.KindHelp + "\n" + plugin.ObjectsHelp,
		Example: "  kubectl sluice resume buckets\n  kubectl sluice resume buckets/canary --in-namespace shop",
	})
}

func pauseOrResume(a *plugin.App, planFor func(*editOptions, *plugin.Selection) (*plan, error), command *cobra.Command) *cobra.Command {
	var options editOptions
	command.Args = options.NeedsTarget(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		return edit(command.Context(), a, args, &options, func(s *plugin.Selection) (*plan, error) { return planFor(&options, s) })
	}
	addOverrideFlags(a, command, &options)
	return command
}

// planPaused writes the pause override, with no expiry but the one that is asked for now.
func (o *editOptions) planPaused(s *plugin.Selection, paused bool) *plan {
	existing := overrideIn(s, cluster.PauseSlot)
	spec := existing.Current(s.Now)
	spec.Paused = &paused
	spec.ExpiresAt = nil
	o.stamp(&spec, s.Now)
	p := &plan{asked: []v1alpha1.Setting{v1alpha1.SettingPaused}}
	p.write(existing, spec)
	return p
}

func (o *editOptions) planPause(s *plugin.Selection) (*plan, error) {
	p := o.planPaused(s, true)
	pause := p.steps[0].next
	// An earlier resume of a part would beat this pause by being narrower.
	for _, resume := range pauseOverrides(s.State, s.Target, false) {
		if !s.Is(resume.Spec.Target) {
			p.remove(resume)
		}
	}
	if o.priority == nil {
		outrankResumes(s.State, pause, p.appliedTo(s.Policies))
	}
	if old := p.steps[0].old; cluster.ValueOf(old.Spec.Paused) && pause.Spec.ExpiresAt != nil && !old.Expired(pause.Spec.ExpiresAt.Time) {
		lasts := "with no expiry"
		if old.Spec.ExpiresAt != nil {
			lasts = s.Until(old.Policy)
		}
		p.warn("this cuts short an earlier pause, which was to last %s", lasts)
	}
	if ptr.Deref(cluster.ValueOf(s.Target.Objects).Deleting, true) {
		p.warn("deletions stall while paused: finalizers do not run, so deleted objects and their namespaces stay Terminating")
	}
	return p, nil
}

// planResume undoes one thing at a time, so that the end of a wide pause does not also end those
// that were there before it.
func (o *editOptions) planResume(s *plugin.Selection) (*plan, error) {
	pauses := slices.DeleteFunc(pauseOverrides(s.State, s.Target, true), func(pause cluster.Override) bool { return pause.Expired(s.Now) })
	if i := slices.IndexFunc(pauses, func(pause cluster.Override) bool { return s.Is(pause.Spec.Target) }); i >= 0 {
		pauses = pauses[i : i+1]
	}
	if len(pauses) == 0 {
		return o.planOverridingPauses(s), nil
	}
	if cluster.ValueOf(o.lifetime) > 0 {
		return nil, fmt.Errorf("this would remove %s for good; leave out --for, and pause again later", cluster.SourceName(pauses[0].Name))
	}

	p := &plan{}
	for _, pause := range pauses {
		p.remove(pause)
	}
	// A resume that overrides nothing any more would silently beat the next pause.
	controllers := s.Target
	controllers.Objects = nil
	for _, resume := range pauseOverrides(s.State, controllers, false) {
		if len(pausingPolicies(s.State, resume.Spec.Target, cluster.Replacing(p.appliedTo(s.Policies), resume.Name, nil))) == 0 {
			p.remove(resume)
		}
	}
	if pausers := pausingPolicies(s.State, s.Target, p.appliedTo(s.Policies)); len(pausers) > 0 {
		p.warn("still paused by %s; to end that too, run resume again", output.SomeOf(pausers))
	}
	return p, nil
}

func (o *editOptions) planOverridingPauses(s *plugin.Selection) *plan {
	pausers := pausingPolicies(s.State, s.Target, s.Policies)
	if len(pausers) == 0 {
		p := &plan{}
		p.warn("%s is not paused", cluster.TargetArguments(s.Target))
		noteScheduledPauses(s, p)
		return p
	}
	p := o.planPaused(s, false)
	resume := p.steps[0].next
	if o.priority == nil {
		outrankPauses(s.State, resume)
	}
	o.keepFromLaterPauses(s.State, resume)
	if resume.Spec.ExpiresAt != nil {
		p.warn("this overrides the pause by %s until %s",
			output.SomeOf(pausers), resume.Spec.ExpiresAt.UTC().Format(time.RFC3339))
	} else {
		p.warn("this overrides the pause by %s, and later ones, until you run kubectl sluice unset %s paused",
			output.SomeOf(pausers), cluster.SourceName(resume.Name))
	}
	asItBegins := *s.State
	asItBegins.Now = resume.NextApplies(s.Now)
	if left := pausingPolicies(&asItBegins, s.Target, p.appliedTo(s.Policies)); len(left) > 0 {
		p.warn("what %s selects stays paused; to beat that too, add a higher --priority", output.SomeOf(left))
	}
	return p
}

// pauseOverrides returns the overrides within the target that set paused to the value. They must have its
// windows too, so that a command for now never removes a schedule.
func pauseOverrides(s *cluster.State, target v1alpha1.Target, paused bool) []cluster.Override {
	return slices.DeleteFunc(s.Overrides(), func(o cluster.Override) bool {
		return o.Slot != cluster.PauseSlot || cluster.ValueOf(o.Spec.Paused) != paused ||
			!policy.Covers(target, o.Spec.Target) || !policy.SameWindows(target, o.Spec.Target)
	})
}

// pausingPolicies names what would pause some of the target under the policies.
func pausingPolicies(s *cluster.State, target v1alpha1.Target, policies []*policy.Policy) []string {
	var names []string
	for _, r := range s.ResolveOver(target, policies) {
		for _, name := range pausersIn(&r, target.Objects) {
			names = cluster.AppendNew(names, cluster.SourceName(name))
		}
	}
	return names
}

// pausersIn names the policies that may pause some of the objects in one controller. "" is the code.
func pausersIn(r *policy.Resolution, objects *v1alpha1.ObjectSelector) []string {
	var names []string
	for _, rule := range r.ObjectRules {
		if rule.Limits.Paused == nil || !plugin.MayOverlap(rule.Objects(), objects) {
			continue
		}
		if *rule.Limits.Paused {
			names = append(names, rule.Policy.Name)
		}
		if policy.CoversObjects(rule.Objects(), objects) {
			return names // nothing weaker has a say
		}
	}
	if cluster.ValueOf(r.Limits.Paused) {
		names = append(names, cluster.ValueLabelled(cluster.Outcomes(r), string(v1alpha1.SettingPaused)).Policy)
	}
	return names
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
