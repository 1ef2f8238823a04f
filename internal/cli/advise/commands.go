package advise

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// lifetime is as long as a report remembers the limits from before a change.
const lifetime = " --for 1h"

// commands spells the changes for one controller as commands that are safe to paste.
type commands struct {
	state      *cluster.State
	controller *cluster.Controller
	// target selects that controller and no other, not even one that starts later. arguments spell it.
	target    v1alpha1.Target
	arguments string

	// do and undo are the commands, in order, each less the words kubectl sluice.
	do, undo []string
	// instead is a sentence on a change that gets no command.
	instead string
}

func commandsFor(s *cluster.State, g *cluster.Controller, changes []diagnosis.Change) *commands {
	c := &commands{state: s, controller: g, target: exactTarget(g)}
	c.arguments = cluster.TargetArguments(c.target)
	var own []diagnosis.Change
	for _, change := range changes {
		switch {
		case change.Budget != nil:
			c.addBudget(change)
		case change.Setting == v1alpha1.SettingPaused:
			c.addResume()
		default:
			own = append(own, change)
		}
	}
	if len(own) > 0 {
		c.addLimits(own)
	}
	return c
}

// shellLine joins commands so that each runs only if the one before has worked.
func shellLine(commands []string, clusterFlags string) string {
	var whole []string
	for _, command := range commands {
		whole = append(whole, "kubectl sluice "+command+clusterFlags)
	}
	return strings.Join(whole, " && ")
}

// plainKind matches what KIND reads as one kind. A report may hold anything, such as * or a flag.
var plainKind = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9.]*$`)

func exactTarget(g *cluster.Controller) v1alpha1.Target {
	target := v1alpha1.Target{Group: g.Kind.Group, Kind: g.Kind.Kind, Operator: g.Operator, Controller: g.Name, OperatorNamespace: g.Namespace}
	if !plainKind.MatchString(cluster.KindName(target.Group, target.Kind)) {
		target.Group = policy.Wildcard
		target.Kind = policy.Wildcard
	}
	return target
}

func (c *commands) addLimits(changes []diagnosis.Change) {
	existing, exists := c.override(cluster.LimitsSlot)
	var flags, added []string
	var rivals []*policy.Policy
	for _, change := range changes {
		flags = append(flags, settingFlag(change.Setting, change.Value))
		rivals = append(rivals, c.state.PolicyNamed(c.controller.SourceOf(change.Setting)))
		if !exists || !decides(&existing.Spec, change.Setting) {
			added = append(added, string(change.Setting))
		}
	}
	c.do = append(c.do, "set "+c.arguments+strings.Join(flags, "")+lifetime+c.priorityFlag(rivals...))

	var undo []string
	if exists {
		undo = append(undo, c.restoring(existing))
	}
	if len(added) > 0 {
		undo = append(undo, "unset "+c.arguments+" "+strings.Join(added, " "))
	}
	c.undo = append(undo, c.undo...)
}

func (c *commands) addBudget(change diagnosis.Change) {
	budget := change.Budget
	flags := " --budget " + output.ShellWord(string(budget.Scope)) + settingFlag(change.Setting, change.Value)
	rival := c.state.PolicyNamed(budget.Policy)
	if !change.NewBudget && (rival == nil || !c.isTarget(rival)) {
		whole := cluster.TargetArguments(policy.DefaultBudgetTarget(c.controller.Operator))
		if budget.Policy != "" {
			whole = output.ShellWord(cluster.SourceName(budget.Policy))
		}
		c.instead = fmt.Sprintf(" That changes every controller under the budget, so there is no command to paste: if you mean to, give set %s%s.", whole, flags)
		return
	}
	c.do = append(c.do, "set "+c.arguments+flags+lifetime+c.priorityFlag(rival))

	if existing, exists := c.override(cluster.BudgetSlot(budget.Scope)); exists {
		c.undo = append(c.undo, c.restoring(existing))
		return
	}
	// That removes the target's budgets of every scope.
	c.undo = append(c.undo, "unset "+c.arguments+" budget")
	for _, o := range c.state.Overrides() {
		if o.Spec.Budget != nil && c.isTarget(o.Policy) && !o.Expired(c.state.Now) {
			c.undo = append(c.undo, c.restoring(o))
		}
	}
}

func (c *commands) addResume() {
	if existing, exists := c.override(cluster.PauseSlot); exists && cluster.ValueOf(existing.Spec.Paused) {
		// This removes a policy, so there is nothing to expire.
		c.do = append(c.do, "resume "+c.arguments)
		c.undo = append(c.undo, "pause "+c.arguments+c.termsOf(existing))
		return
	}
	endsOtherPauses := slices.ContainsFunc(c.state.Overrides(), func(o cluster.Override) bool {
		return cluster.ValueOf(o.Spec.Paused) && o.Applies(c.state.Now) && policy.Covers(c.target, o.Spec.Target)
	})
	if endsOtherPauses {
		return
	}
	rival := c.state.PolicyNamed(c.controller.SourceOf(v1alpha1.SettingPaused))
	if rival != nil && rival.Spec.Target.Windows != nil {
		// A planned freeze ends by itself.
		return
	}
	c.do = append(c.do, "resume "+c.arguments+lifetime+c.priorityFlag(rival))
	c.undo = append(c.undo, "unset "+c.arguments+" paused")
}

// settingFlag uses the form with =, the only one that works for a flag whose value may be left out.
func settingFlag(setting v1alpha1.Setting, value string) string {
	if value == "" {
		return " --from-code=" + output.ShellWord(string(setting))
	}
	return fmt.Sprintf(" --%s=%s", plugin.FlagName(setting), output.ShellWord(value))
}

func (c *commands) isTarget(p *policy.Policy) bool {
	return policy.KeyOf(p.Spec.Target) == policy.KeyOf(c.target) && p.Spec.Target.Windows == nil
}

// override returns the target's override in a slot, unless it has none that applies.
func (c *commands) override(slot cluster.Slot) (cluster.Override, bool) {
	for _, o := range c.state.Overrides() {
		if o.Slot == slot && c.isTarget(o.Policy) && !o.Expired(c.state.Now) {
			return o, true
		}
	}
	return cluster.Override{}, false
}

// decides reports whether a spec sets or unsets the setting, or one that it replaces.
func decides(spec *v1alpha1.ConcurrencyPolicySpec, setting v1alpha1.Setting) bool {
	isIt := func(other v1alpha1.Setting) bool { return policy.SameSetting(other, setting) }
	return slices.ContainsFunc(spec.Unset, isIt) ||
		slices.ContainsFunc(policy.Values(&spec.Limits), func(value policy.Value) bool { return isIt(value.Setting) })
}

// restoring returns the command that makes an override as it is now, with its expiry.
func (c *commands) restoring(o cluster.Override) string {
	command := "set " + c.arguments
	limits := o.Spec.Limits
	if budget := o.Spec.Budget; budget != nil {
		command += " --budget " + string(policy.ScopeOf(budget))
		limits = policy.BudgetLimits(budget)
	}
	var flags []string
	for _, value := range policy.Values(&limits) {
		flags = append(flags, settingFlag(value.Setting, diagnosis.FlagValue(&limits, value.Setting)))
	}
	for _, setting := range o.Spec.Unset {
		flags = append(flags, settingFlag(setting, ""))
	}
	return command + strings.Join(flags, "") + c.termsOf(o)
}

// termsOf returns the flags that give an override's expiry and priority.
func (c *commands) termsOf(o cluster.Override) string {
	left := "0"
	if o.Spec.ExpiresAt != nil {
		left = cmp.Or(o.Spec.ExpiresAt.Sub(c.state.Now).Round(time.Second), time.Second).String()
	}
	return fmt.Sprintf(" --for %s --priority %d", left, o.Spec.Priority)
}

// priorityFlag returns the flag that an override of the target needs to beat the policies, or "".
func (c *commands) priorityFlag(rivals ...*policy.Policy) string {
	var needed int32
	for _, rival := range rivals {
		isThatOverride := func(o cluster.Override) bool { return o.Policy == rival && c.isTarget(o.Policy) }
		if rival == nil || rival.Spec.Priority == math.MaxInt32 || slices.ContainsFunc(c.state.Overrides(), isThatOverride) {
			continue
		}
		needed = max(needed, rival.Spec.Priority+1)
	}
	if needed <= cluster.OverridePriority {
		return ""
	}
	return fmt.Sprintf(" --priority %d", needed)
}
