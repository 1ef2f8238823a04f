package cli

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/policy"
)

// commandFor spells a change as a command that is safe to paste, or returns "" for none.
func (a *app) commandFor(s *selection, g *governed, change *diagnosis.Change) string {
	if change == nil {
		return ""
	}
	target, rival := s.targetFor(g), s.policyNamed(g.sourceOf(change.Setting))
	arguments := targetArguments(target)
	if budget := change.Budget; budget != nil {
		target, rival = policy.DefaultBudgetTarget(g.Operator), s.policyNamed(budget.Policy)
		if arguments = targetArguments(target); budget.Policy != "" {
			arguments = shellWord(sourceName(budget.Policy))
		}
		if rival != nil {
			target = rival.Spec.Target
		}
		arguments += " --budget " + shellWord(string(budget.Scope))
	}
	// Only the form with = works for a flag whose value may be left out.
	command := fmt.Sprintf("kubectl sluice set %s --%s=%s", arguments, flagName(change.Setting), shellWord(change.Value))
	if change.Setting == v1alpha1.SettingPaused {
		command = "kubectl sluice resume " + arguments
	}
	return command + s.priorityFlag(target, rival) + a.clusterFlags()
}

// plainKind matches what KIND reads as one kind. A report may hold anything, such as * or a flag.
var plainKind = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9.]*$`)

// targetFor selects the controller and no other, in as few words as will do.
func (s *selection) targetFor(g *governed) v1alpha1.Target {
	target := v1alpha1.Target{Group: g.Kind.Group, Kind: g.Kind.Kind}
	if !plainKind.MatchString(kindName(target.Group, target.Kind)) {
		target = v1alpha1.Target{Group: policy.Wildcard, Kind: policy.Wildcard, Operator: g.Operator, Controller: g.Name}
	}
	alsoSelects := func(differs func(other *governed) bool) bool {
		return slices.ContainsFunc(s.controllers(target), differs)
	}
	if alsoSelects(func(other *governed) bool { return other.Operator != g.Operator }) {
		target.Operator = g.Operator
	}
	if alsoSelects(func(other *governed) bool { return other.Name != g.Name }) {
		target.Controller = g.Name
	}
	// Under -n, the reports of other installations have not been read.
	if s.cluster.namespace != "" || alsoSelects(func(other *governed) bool { return other.Namespace != g.Namespace }) {
		target.OperatorNamespace = g.Namespace
	}
	return target
}

// priorityFlag returns the flag that an override of the target needs to beat a policy, or "".
func (s *selection) priorityFlag(target v1alpha1.Target, rival *policy.Policy) string {
	isThatOverride := func(o override) bool { return o.Policy == rival && policy.KeyOf(o.Spec.Target) == policy.KeyOf(target) }
	if rival == nil || rival.Spec.Priority < overridePriority || rival.Spec.Priority == math.MaxInt32 || slices.ContainsFunc(s.overrides(), isThatOverride) {
		return ""
	}
	return fmt.Sprintf(" --priority %d", rival.Spec.Priority+1)
}

// clusterFlags repeats the flags that chose the cluster, so that a pasted command goes to the same one.
func (a *app) clusterFlags() string {
	var flags string
	add := func(name string, value *string) {
		if valueOf(value) != "" {
			flags += fmt.Sprintf(" --%s %s", name, shellWord(*value))
		}
	}
	add("kubeconfig", a.config.KubeConfig)
	add("context", a.config.Context)
	add("cluster", a.config.ClusterName)
	add("server", a.config.APIServer)
	return flags
}
