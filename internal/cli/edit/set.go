package edit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

var (
	// settable are the settings that set has a flag for, and their blocks.
	settable = slices.Concat(cluster.EveryLimit[1:], []v1alpha1.Setting{v1alpha1.SettingAsync, v1alpha1.SettingBackoff})
	scopes   = []v1alpha1.BudgetScope{v1alpha1.ScopeProcess, v1alpha1.ScopeTenant, v1alpha1.ScopeCluster}
)

// setOptions are the flags of set.
type setOptions struct {
	editOptions

	limits   v1alpha1.Limits
	fromCode []v1alpha1.Setting
	scope    v1alpha1.BudgetScope
}

// SetCommand returns kubectl sluice set.
func SetCommand(a *plugin.App) *cobra.Command {
	var options setOptions
	command := &cobra.Command{
		Use:   "set KIND --SETTING VALUE...",
		Short: "Override limits or a budget",
		Long: "Override limits with a policy of the plugin's own, and wait until they are enforced.\n" +
			"No other policy is changed. An override keeps its earlier settings and its expiry.\n\n" + plugin.KindHelp + "\n" + plugin.ObjectsHelp,
		Example: `  kubectl sluice set buckets --max-concurrent-reconciles 8 --for 30m
  kubectl sluice set cpolicy/aws-account --budget Tenant --rate-limit 20`,
		Args: options.NeedsTarget(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := options.validate(); err != nil {
				return plugin.UsageError(command, err)
			}
			planFor := options.planLimits
			if options.scope != "" {
				planFor = options.planBudget
			}
			return edit(command.Context(), a, args, &options.editOptions, planFor)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	plugin.AddLimitFlags(flags, &options.limits)
	settingNames := policy.Syntax{Pattern: "SETTING", Choices: plugin.NamesOf(settable)}
	flags.Var(&plugin.FlagValue{Syntax: settingNames, Parse: options.addFromCode}, "from-code",
		"Take a setting back to the code's value, whatever other policies say")
	flags.Var(plugin.OneOf(&options.scope, scopes...), "budget", "Make the limits one sum over all that KIND matches, in this scope")
	addOverrideFlags(a, command, &options.editOptions)
	return command
}

func (o *setOptions) addFromCode(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		setting, err := plugin.ParseSetting(text, settable)
		if err != nil {
			return err
		}
		o.fromCode = append(o.fromCode, setting)
	}
	return nil
}

func (o *setOptions) asked() []v1alpha1.Setting {
	return settingsOf(v1alpha1.ConcurrencyPolicySpec{Limits: o.limits, Unset: o.fromCode})
}

func (o *setOptions) validate() error {
	sums := policy.BudgetLimits(cluster.BudgetOf(o.scope, &o.limits))
	switch {
	case len(o.asked()) == 0:
		return errors.New("give a setting, such as --max-concurrent-reconciles 8")
	case o.scope != "" && len(policy.Values(&sums)) != len(o.asked()):
		return errors.New("--budget takes only --max-concurrent-reconciles, --max-in-flight-async and --rate-limit")
	case o.limits.MaxConcurrentReconciles != nil && o.limits.AutoConcurrency != nil:
		return errors.New("--auto-concurrency takes the place of --max-concurrent-reconciles; give one of them")
	case o.limits.MaxConcurrentReconciles != nil && *o.limits.MaxConcurrentReconciles == 0:
		return errors.New("--max-concurrent-reconciles must be 1 or more; to stop all work, use kubectl sluice pause")
	}
	for _, setting := range o.fromCode {
		if cluster.TextOf(&o.limits, setting) != "" {
			return fmt.Errorf("%s has both a value and --from-code; give one of them", setting)
		}
	}
	return nil
}

func (o *setOptions) planLimits(s *plugin.Selection) (*plan, error) {
	existing := overrideIn(s, cluster.LimitsSlot)
	spec := overlay(existing.Current(s.Now), o.limits, o.fromCode)
	o.stamp(&spec, s.Now)

	p := &plan{asked: o.asked()}
	p.write(existing, spec)
	kept := slices.DeleteFunc(settingsOf(spec), func(setting v1alpha1.Setting) bool { return slices.Contains(p.asked, setting) })
	if len(kept) > 0 && !spec.ExpiresAt.Equal(existing.Spec.ExpiresAt) {
		p.warn("the new expiry also holds for the override's other settings: %s", output.SomeOf(plugin.NamesOf(kept)))
	}
	o.warnOfTighterBudgets(s, p)
	compareAPIRates(s, p, o.limits.APIRateLimit)
	warnOfShortRequeues(s, p, o.limits.Polling)
	return p, nil
}

// planBudget starts from the budget that it replaces. A budget wins whole, so raising one of its
// sums would otherwise lift the others, and end its exceptions.
func (o *setOptions) planBudget(s *plugin.Selection) (*plan, error) {
	var (
		replaced   v1alpha1.ConcurrencyPolicySpec
		exceptions *v1alpha1.BudgetExceptions
	)
	for _, d := range budgets(s, s.Policies) {
		if d.Key == (policy.BudgetKey{Target: policy.WithoutWindows(s.Target), Scope: o.scope}) {
			replaced.Limits = policy.BudgetLimits(d.Budget)
			exceptions = d.Budget.Exceptions
		}
	}
	sums := overlay(replaced, o.limits, nil).Limits

	existing := overrideIn(s, cluster.BudgetSlot(o.scope))
	spec := existing.Current(s.Now)
	spec.Budget = cluster.BudgetOf(o.scope, &sums)
	spec.Budget.Exceptions = exceptions
	o.stamp(&spec, s.Now)

	p := &plan{asked: []v1alpha1.Setting{v1alpha1.SettingBudget}}
	p.write(existing, spec)
	if o.scope == v1alpha1.ScopeCluster {
		p.warn("a Cluster budget needs the Sluice operator to hand out its shares; kubectl sluice doctor checks it")
	}
	o.warnOfTighterBudgets(s, p)
	return p, nil
}

// budgets returns those that apply somewhere in the target.
func budgets(s *plugin.Selection, policies []*policy.Policy) []policy.BudgetDecision {
	var budgets []policy.BudgetDecision
	for _, r := range s.ResolveOver(s.Target, policies) {
		for _, d := range r.Budgets {
			if d.Budget != nil && !slices.ContainsFunc(budgets, func(seen policy.BudgetDecision) bool { return seen.Key == d.Key }) {
				budgets = append(budgets, d)
			}
		}
	}
	return budgets
}

// warnOfTighterBudgets says when a budget keeps the new limits from being reached.
func (o *setOptions) warnOfTighterBudgets(s *plugin.Selection, p *plan) {
	under := func(sum, limit *int32) bool { return sum != nil && limit != nil && *sum < *limit }
	perSecond := func(rate *v1alpha1.Rate) float64 {
		perSecond, _ := policy.RateOf(rate)
		return perSecond
	}
	for _, d := range budgets(s, p.appliedTo(s.Policies)) {
		b, l := d.Budget, &o.limits
		slower := b.RateLimit != nil && l.RateLimit != nil && perSecond(b.RateLimit) < perSecond(l.RateLimit)
		if !slower && !under(b.MaxConcurrentReconciles, l.MaxConcurrentReconciles) && !under(b.MaxInFlightAsync, l.MaxInFlightAsync) {
			continue
		}
		arguments := cluster.TargetArguments(d.Key.Target)
		if d.Winner != nil {
			arguments = cluster.SourceName(d.Winner.Name)
		}
		p.warn("a budget of %s also applies; to raise it, use kubectl sluice set %s --budget %s", cluster.BudgetText(b), arguments, d.Key.Scope)
	}
}
