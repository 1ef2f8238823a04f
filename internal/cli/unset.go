package cli

import (
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

func (a *app) unsetCommand() *cobra.Command {
	var options editOptions
	removable := slices.Concat(settable, []v1alpha1.Setting{v1alpha1.SettingBudget, v1alpha1.SettingPaused})
	command := &cobra.Command{
		Use:   "unset KIND [SETTING...]",
		Short: "Undo set",
		Long: "Remove settings from the plugin's overrides, so that other policies or the code decide again.\n" +
			"With no SETTING, remove all that set made for KIND. A pause stays unless paused is named.\n\n" + kindHelp + "\n" + objectsHelp,
		Example: "  kubectl sluice unset buckets\n  kubectl sluice unset buckets rateLimit budget",
		Args:    options.needsTarget(math.MaxInt),
		RunE: func(command *cobra.Command, args []string) error {
			if options.namesControllers() && (len(args) == 0 || isSetting(args[0], removable)) {
				args = slices.Insert(args, 0, policy.Wildcard)
			}
			var settings []v1alpha1.Setting
			for _, text := range args[1:] {
				setting, err := parseSetting(text, removable)
				if err != nil {
					return err
				}
				settings = append(settings, setting)
			}
			if len(settings) == 0 {
				settings = removable[:len(removable)-1]
			}
			return a.edit(command.Context(), args, &options, func(s *selection) (*plan, error) { return planUnset(s, settings) })
		},
	}
	a.addEditFlags(command, &options)
	command.ValidArgsFunction = func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return a.completeKind(command, args, prefix)
		}
		return namesOf(removable), cobra.ShellCompDirectiveNoFileComp
	}
	return command
}

func isSetting(text string, allowed []v1alpha1.Setting) bool {
	_, err := parseSetting(text, allowed)
	return err == nil
}

func planUnset(s *selection, settings []v1alpha1.Setting) (*plan, error) {
	p := &plan{}
	var others []string
	for _, o := range s.overrides() {
		rest := without(o.Spec, settings)
		left := len(settingsOf(rest))
		switch touched := left < len(settingsOf(o.Spec)); {
		case !s.is(o.Spec.Target):
			if touched && (policy.Covers(s.target, o.Spec.Target) || policy.Covers(o.Spec.Target, s.target)) {
				others = append(others, sourceName(o.Name))
			}
		case touched && (left == 0 || o.Expired(s.now)):
			p.remove(o)
		case touched:
			p.write(o, rest)
		case valueOf(o.Spec.Paused) && !o.Expired(s.now):
			p.warn("it is still paused; to end that, run kubectl sluice resume %s", sourceName(o.Name))
		}
	}
	switch {
	case len(p.steps) > 0:
		return p, nil
	case len(others) > 0:
		return nil, fmt.Errorf("no override for exactly %s has that; name a wider or narrower one, with no flag that narrows it, as KIND: %s",
			targetArguments(s.target), someOf(others))
	}
	return nil, fmt.Errorf("no override for %s has that, and other policies are left alone; change them at their source, "+
		"or beat them with kubectl sluice set, which has --from-code", targetArguments(s.target))
}

// without returns a spec that neither sets nor unsets the settings.
func without(spec v1alpha1.ConcurrencyPolicySpec, settings []v1alpha1.Setting) v1alpha1.ConcurrencyPolicySpec {
	named := settingsOf(v1alpha1.ConcurrencyPolicySpec{Unset: settings})
	spec = overlay(spec, v1alpha1.Limits{}, settings)
	spec.Unset = slices.DeleteFunc(spec.Unset, func(setting v1alpha1.Setting) bool { return slices.Contains(named, setting) })
	if slices.Contains(settings, v1alpha1.SettingBudget) {
		spec.Budget = nil
	}
	return spec
}
