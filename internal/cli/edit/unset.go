package edit

import (
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// UnsetCommand returns kubectl sluice unset.
func UnsetCommand(a *plugin.App) *cobra.Command {
	var options editOptions
	removable := slices.Concat(settable, []v1alpha1.Setting{v1alpha1.SettingBudget, v1alpha1.SettingPaused})
	command := &cobra.Command{
		Use:   "unset KIND [SETTING...]",
		Short: "Undo set",
		Long: "Remove settings from the plugin's overrides, so that other policies or the code decide again.\n" +
			"With no SETTING, remove all that set made for KIND. A pause stays unless paused is named.\n\n" + plugin.KindHelp + "\n" + plugin.ObjectsHelp,
		Example: "  kubectl sluice unset buckets\n  kubectl sluice unset buckets rateLimit budget",
		Args:    options.NeedsTarget(math.MaxInt),
		RunE: func(command *cobra.Command, args []string) error {
			if options.NamesControllers() && (len(args) == 0 || isSetting(args[0], removable)) {
				args = slices.Insert(args, 0, policy.Wildcard)
			}
			var settings []v1alpha1.Setting
			for _, text := range args[1:] {
				setting, err := plugin.ParseSetting(text, removable)
				if err != nil {
					return err
				}
				settings = append(settings, setting)
			}
			if len(settings) == 0 {
				settings = removable[:len(removable)-1]
			}
			return edit(command.Context(), a, args, &options, func(s *plugin.Selection) (*plan, error) { return planUnset(s, settings) })
		},
	}
	addEditFlags(a, command, &options)
	command.ValidArgsFunction = func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return a.CompleteKind(command, args, prefix)
		}
		return plugin.NamesOf(removable), cobra.ShellCompDirectiveNoFileComp
	}
	return command
}

func isSetting(text string, allowed []v1alpha1.Setting) bool {
	_, err := plugin.ParseSetting(text, allowed)
	return err == nil
}

func planUnset(s *plugin.Selection, settings []v1alpha1.Setting) (*plan, error) {
	p := &plan{}
	var others []string
	for _, o := range s.Overrides() {
		rest := without(o.Spec, settings)
		left := len(settingsOf(rest))
		switch touched := left < len(settingsOf(o.Spec)); {
		case !s.Is(o.Spec.Target):
			if touched && (policy.Covers(s.Target, o.Spec.Target) || policy.Covers(o.Spec.Target, s.Target)) {
				others = append(others, cluster.SourceName(o.Name))
			}
		case touched && (left == 0 || o.Expired(s.Now)):
			p.remove(o)
		case touched:
			p.write(o, rest)
		case cluster.ValueOf(o.Spec.Paused) && !o.Expired(s.Now):
			p.warn("it is still paused; to end that, run kubectl sluice resume %s", cluster.SourceName(o.Name))
		}
	}
	switch {
	case len(p.steps) > 0:
		return p, nil
	case len(others) > 0:
		return nil, fmt.Errorf("no override for exactly %s has that; name a wider or narrower one, with no flag that narrows it, as KIND: %s",
			cluster.TargetArguments(s.Target), output.SomeOf(others))
	}
	return nil, fmt.Errorf("no override for %s has that, and other policies are left alone; change them at their source, "+
		"or beat them with kubectl sluice set, which has --from-code", cluster.TargetArguments(s.Target))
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
