package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// kindName spells a kind as KIND does. A controller that watches no kind has none.
func kindName(group, kind string) string {
	if (group == "" && kind != policy.Wildcard) || (group == policy.Wildcard && kind == policy.Wildcard) {
		return cmp.Or(kind, "<none>")
	}
	return kind + "." + group
}

// targetArguments spells a target as a command line does. One with a version needs cpolicy/NAME.
func targetArguments(target v1alpha1.Target) string {
	objects := valueOf(target.Objects)
	list := func(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), ",") }
	words := []string{shellWord(strings.TrimSuffix(kindName(target.Group, target.Kind)+"/"+list(objects.Names), "/"))}
	for _, flag := range [][2]string{
		{"--in-namespace", list(objects.Namespaces)},
		{"-l", list(policy.LabelTerms(objects.Selector))},
		{"--operator", target.Operator},
		{"--controller", target.Controller},
		{"-n", target.OperatorNamespace},
	} {
		if flag[1] != "" {
			words = append(words, flag[0], shellWord(flag[1]))
		}
	}
	return strings.Join(words, " ")
}

// targetLabel is different for any two targets.
func targetLabel(target v1alpha1.Target) string {
	if target.Version != "" {
		return targetArguments(target) + " at " + target.Version
	}
	return targetArguments(target)
}

// targetInWords says what a target covers, so that a command that is wider than was meant shows it.
func targetInWords(target v1alpha1.Target) string {
	text := "all " + kindName(target.Group, target.Kind) + " objects"
	if target.Kind == policy.Wildcard {
		text = "all objects of every kind"
		if target.Group != policy.Wildcard {
			text += " in group " + cmp.Or(target.Group, `""`)
		}
	}
	if objects := target.Objects; objects != nil {
		if objects.Names != nil {
			text += " named " + strings.Join(objects.Names, " or ")
		}
		if objects.Selector != nil {
			text += " with labels " + strings.Join(policy.LabelTerms(objects.Selector), ",")
		}
		if objects.Namespaces != nil {
			text += " in namespace " + strings.Join(objects.Namespaces, " or ")
		} else {
			text += " in any namespace"
		}
	}

	operator := "every operator"
	if target.Operator != "" {
		operator = "operator " + target.Operator
	}
	if target.Controller != "" {
		operator = fmt.Sprintf("controller %s of %s", target.Controller, operator)
	}
	if target.OperatorNamespace != "" {
		return fmt.Sprintf("%s, for %s installed in namespace %s", text, operator, target.OperatorNamespace)
	}
	return fmt.Sprintf("%s, for %s wherever it is installed", text, operator)
}

func (s *state) governedKinds() string {
	var names []string
	for _, g := range s.controllers(everything) {
		if g.Kind.Kind != "" {
			names = append(names, kindName(g.Kind.Group, g.Kind.Kind))
		}
	}
	if len(names) == 0 {
		return "no process reports a governed kind, so run kubectl sluice doctor"
	}
	slices.Sort(names)
	return "kubectl sluice top lists what is governed: " + someOf(slices.Compact(names))
}

func (s *selection) noController() error {
	target := s.target
	if namespace := s.cluster.namespace; namespace != "" {
		target.OperatorNamespace = ""
		return fmt.Errorf("no operator that runs in namespace %[1]s governs %[2]s, and -n is where the operator runs; "+
			"for the objects in %[1]s, give set, pause or explain --in-namespace %[1]s instead", shellWord(namespace), targetArguments(target))
	}
	return fmt.Errorf("no governed controller matches %s; %s", targetArguments(target), s.governedKinds())
}
