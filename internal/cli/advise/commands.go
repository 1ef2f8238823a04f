package advise

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// commands spells changes as commands that are safe to paste.
type commands struct {
	*plugin.Selection

	// byKind has every controller under its kind's name, and again under the wildcard.
	byKind       map[string][]*cluster.Controller
	clusterFlags string
}

func commandsFor(a *plugin.App, s *plugin.Selection) *commands {
	all := s.Controllers(cluster.Everything)
	c := &commands{s, map[string][]*cluster.Controller{}, a.ClusterFlags()}
	for _, g := range all {
		kind := cluster.KindName(g.Kind.Group, g.Kind.Kind)
		c.byKind[kind] = append(c.byKind[kind], g)
	}
	c.byKind[policy.Wildcard] = all
	return c
}

// spell returns "" if there is no change.
func (c *commands) spell(g *cluster.Controller, change *diagnosis.Change) string {
	if change == nil {
		return ""
	}
	target, rival := c.targetFor(g), c.PolicyNamed(g.SourceOf(change.Setting))
	arguments := cluster.TargetArguments(target)
	if budget := change.Budget; budget != nil {
		target, rival = policy.DefaultBudgetTarget(g.Operator), c.PolicyNamed(budget.Policy)
		if arguments = cluster.TargetArguments(target); budget.Policy != "" {
			arguments = output.ShellWord(cluster.SourceName(budget.Policy))
		}
		if rival != nil {
			target = rival.Spec.Target
		}
		arguments += " --budget " + output.ShellWord(string(budget.Scope))
	}
	// Only the form with = works for a flag whose value may be left out.
	command := fmt.Sprintf("kubectl sluice set %s --%s=%s", arguments, plugin.FlagName(change.Setting), output.ShellWord(change.Value))
	if change.Setting == v1alpha1.SettingPaused {
		command = "kubectl sluice resume " + arguments
	}
	return command + c.priorityFlag(target, rival) + c.clusterFlags
}

// plainKind matches what KIND reads as one kind. A report may hold anything, such as * or a flag.
var plainKind = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9.]*$`)

// targetFor selects the controller and no other, in as few words as will do.
func (c *commands) targetFor(g *cluster.Controller) v1alpha1.Target {
	target := v1alpha1.Target{Group: g.Kind.Group, Kind: g.Kind.Kind}
	if !plainKind.MatchString(cluster.KindName(target.Group, target.Kind)) {
		target = v1alpha1.Target{Group: policy.Wildcard, Kind: policy.Wildcard, Operator: g.Operator, Controller: g.Name}
	}
	alsoSelects := func(differs func(other *cluster.Controller) bool) bool {
		return slices.ContainsFunc(c.byKind[cluster.KindName(target.Group, target.Kind)], func(other *cluster.Controller) bool {
			return differs(other) && policy.Matches(&target, &other.Controller)
		})
	}
	if alsoSelects(func(other *cluster.Controller) bool { return other.Operator != g.Operator }) {
		target.Operator = g.Operator
	}
	if alsoSelects(func(other *cluster.Controller) bool { return other.Name != g.Name }) {
		target.Controller = g.Name
	}
	// Under -n, the reports of other installations have not been read.
	if c.Cluster.Namespace != "" || alsoSelects(func(other *cluster.Controller) bool { return other.Namespace != g.Namespace }) {
		target.OperatorNamespace = g.Namespace
	}
	return target
}

// priorityFlag returns the flag that an override of the target needs to beat a policy, or "".
func (c *commands) priorityFlag(target v1alpha1.Target, rival *policy.Policy) string {
	isThatOverride := func(o cluster.Override) bool {
		return o.Policy == rival && policy.KeyOf(o.Spec.Target) == policy.KeyOf(target)
	}
	if rival == nil || rival.Spec.Priority < cluster.OverridePriority || rival.Spec.Priority == math.MaxInt32 || slices.ContainsFunc(c.Overrides(), isThatOverride) {
		return ""
	}
	return fmt.Sprintf(" --priority %d", rival.Spec.Priority+1)
}
