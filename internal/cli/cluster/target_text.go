package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/policy"
)

// KindName spells a kind as KIND does. A controller that watches no kind has none.
func KindName(group, kind string) string {
	if (group == "" && kind != policy.Wildcard) || (group == policy.Wildcard && kind == policy.Wildcard) {
		return cmp.Or(kind, "<none>")
	}
	return kind + "." + group
}

// TargetArguments spells a target as a command line does. One with a version needs cpolicy/NAME.
func TargetArguments(target v1alpha1.Target) string {
	objects := ValueOf(target.Objects)
	list := func(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), ",") }
	words := []string{output.ShellWord(strings.TrimSuffix(KindName(target.Group, target.Kind)+"/"+list(objects.Names), "/"))}
	for _, flag := range [][2]string{
		{"--in-namespace", list(objects.Namespaces)},
		{"-l", list(policy.LabelTerms(objects.Selector))},
		{"--operator", target.Operator},
		{"--controller", target.Controller},
		{"-n", target.OperatorNamespace},
	} {
		if flag[1] != "" {
			words = append(words, flag[0], output.ShellWord(flag[1]))
		}
	}
	if objects.Deleting != nil {
		words = append(words, fmt.Sprint("--deleting=", *objects.Deleting))
	}
	return strings.Join(append(words, windowFlags(target)...), " ")
}

// targetLabel is different for any two targets.
func targetLabel(target v1alpha1.Target) string {
	if target.Version != "" {
		return TargetArguments(target) + " at " + target.Version
	}
	return TargetArguments(target)
}

// TargetInWords says what a target covers, so that a command that is wider than was meant shows it.
func TargetInWords(target v1alpha1.Target) string {
	text := "all " + KindName(target.Group, target.Kind) + " objects"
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
		if objects.Deleting != nil {
			text += map[bool]string{true: " that are being deleted", false: " that are not being deleted"}[*objects.Deleting]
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

// GovernedKinds says which kinds are governed, for an error that should offer them.
func (s *State) GovernedKinds() string {
	var names []string
	for _, g := range s.Controllers(Everything) {
		if g.Kind.Kind != "" {
			names = append(names, KindName(g.Kind.Group, g.Kind.Kind))
		}
	}
	if len(names) == 0 {
		return "no process reports a governed kind, so run kubectl sluice doctor"
	}
	slices.Sort(names)
	return "kubectl sluice top lists what is governed: " + output.SomeOf(slices.Compact(names))
}
