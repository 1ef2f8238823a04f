package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

var (
	// settable are the settings that set has a flag for, and their blocks.
	settable = slices.Concat(everyLimit[1:], []v1alpha1.Setting{v1alpha1.SettingAsync, v1alpha1.SettingBackoff})
	scopes   = []v1alpha1.BudgetScope{v1alpha1.ScopeProcess, v1alpha1.ScopeTenant, v1alpha1.ScopeCluster}
)

type setOptions struct {
	editOptions

	limits   v1alpha1.Limits
	fromCode []v1alpha1.Setting
	scope    v1alpha1.BudgetScope
}

func (a *app) setCommand() *cobra.Command {
	var options setOptions
	command := &cobra.Command{
		Use:   "set KIND --SETTING VALUE...",
		Short: "Override limits or a budget",
		Long: "Override limits with a policy of the plugin's own, and wait until they are enforced.\n" +
			"No other policy is changed. An override keeps its earlier settings and its expiry.\n\n" + kindHelp + "\n" + objectsHelp,
		Example: `  kubectl sluice set buckets --max-concurrent-reconciles 8 --for 30m
  kubectl sluice set cpolicy/aws-account --budget Tenant --rate-limit 20`,
		Args: options.needsTarget(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := options.validate(); err != nil {
				return usageError(command, err)
			}
			planFor := options.planLimits
			if options.scope != "" {
				planFor = options.planBudget
			}
			return a.edit(command.Context(), args, &options.editOptions, planFor)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	addLimitFlags(flags, &options.limits)
	flags.Var(&flagValue{policy.Syntax{Pattern: "SETTING", Choices: namesOf(settable)}, options.addFromCode}, "from-code",
		"Take a setting back to the code's value, whatever other policies say")
	flags.Var(oneOf(&options.scope, scopes...), "budget", "Make the limits one sum over all that KIND matches, in this scope")
	a.addOverrideFlags(command, &options.editOptions)
	return command
}

func (o *setOptions) addFromCode(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		setting, err := parseSetting(text, settable)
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
	sums := policy.BudgetLimits(budgetOf(o.scope, &o.limits))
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
		if textOf(&o.limits, setting) != "" {
			return fmt.Errorf("%s has both a value and --from-code; give one of them", setting)
		}
	}
	return nil
}

func (o *setOptions) planLimits(s *selection) (*plan, error) {
	existing := s.overrideIn(limitsSlot)
	spec := overlay(existing.current(s.now), o.limits, o.fromCode)
	o.stamp(&spec, s.now)

	p := &plan{asked: o.asked()}
	p.write(existing, spec)
	kept := slices.DeleteFunc(settingsOf(spec), func(setting v1alpha1.Setting) bool { return slices.Contains(p.asked, setting) })
	if len(kept) > 0 && !spec.ExpiresAt.Equal(existing.Spec.ExpiresAt) {
		p.warn("the new expiry also holds for the override's other settings: %s", someOf(namesOf(kept)))
	}
	o.warnOfTighterBudgets(s, p)
	s.compareAPIRates(p, o.limits.APIRateLimit)
	return p, nil
}

// planBudget starts from the budget that it replaces. A budget wins whole, so raising one of its
// sums would otherwise lift the others.
func (o *setOptions) planBudget(s *selection) (*plan, error) {
	var replaced v1alpha1.ConcurrencyPolicySpec
	for _, d := range s.budgets(s.policies) {
		if d.Key == (policy.BudgetKey{Target: s.target, Scope: o.scope}) {
			replaced.Limits = policy.BudgetLimits(d.Budget)
		}
	}
	sums := overlay(replaced, o.limits, nil).Limits

	existing := s.overrideIn(budgetSlot(o.scope))
	spec := existing.current(s.now)
	spec.Budget = budgetOf(o.scope, &sums)
	o.stamp(&spec, s.now)

	p := &plan{asked: []v1alpha1.Setting{v1alpha1.SettingBudget}}
	p.write(existing, spec)
	if o.scope == v1alpha1.ScopeCluster {
		p.warn("a Cluster budget needs the Sluice operator to hand out its shares; kubectl sluice doctor checks it")
	}
	o.warnOfTighterBudgets(s, p)
	return p, nil
}

// budgets returns those that apply somewhere in the target.
func (s *selection) budgets(policies []*policy.Policy) []policy.BudgetDecision {
	var budgets []policy.BudgetDecision
	for _, r := range s.resolveOver(s.target, policies) {
		for _, d := range r.Budgets {
			if d.Budget != nil && !slices.ContainsFunc(budgets, func(seen policy.BudgetDecision) bool { return seen.Key == d.Key }) {
				budgets = append(budgets, d)
			}
		}
	}
	return budgets
}

// warnOfTighterBudgets says when a budget keeps the new limits from being reached.
func (o *setOptions) warnOfTighterBudgets(s *selection, p *plan) {
	under := func(sum, limit *int32) bool { return sum != nil && limit != nil && *sum < *limit }
	perSecond := func(rate *v1alpha1.Rate) float64 {
		perSecond, _ := policy.RateOf(rate)
		return perSecond
	}
	for _, d := range s.budgets(p.appliedTo(s.policies)) {
		b, l := d.Budget, &o.limits
		slower := b.RateLimit != nil && l.RateLimit != nil && perSecond(b.RateLimit) < perSecond(l.RateLimit)
		if !slower && !under(b.MaxConcurrentReconciles, l.MaxConcurrentReconciles) && !under(b.MaxInFlightAsync, l.MaxInFlightAsync) {
			continue
		}
		arguments := targetArguments(d.Key.Target)
		if d.Winner != nil {
			arguments = sourceName(d.Winner.Name)
		}
		p.warn("a budget of %s also applies; to raise it, use kubectl sluice set %s --budget %s", budgetText(b), arguments, d.Key.Scope)
	}
}
