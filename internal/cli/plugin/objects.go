package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	labelselection "k8s.io/apimachinery/pkg/selection"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// ObjectsHelp is the help of the commands that can work on some of a kind's objects.
const ObjectsHelp = `KIND/NAME, --in-namespace and -l choose some of the kind's objects. -n chooses where the operator runs.`

// AddNamespaceFlag lets a command choose objects by name and namespace.
func AddNamespaceFlag(command *cobra.Command, sel *Selector) {
	sel.takesObjects = true
	command.Flags().Var(&FlagValue{policy.Syntax{Pattern: "NAMESPACE"}, func(text string) (err error) {
		sel.objects.Namespaces, err = addNames(sel.objects.Namespaces, text)
		return err
	}}, "in-namespace", "Only the objects in this namespace, or in these, such as shop or shop,blog")
}

// AddLabelFlag adds -l.
func AddLabelFlag(command *cobra.Command, sel *Selector) {
	command.Flags().VarP(&FlagValue{policy.Syntax{Pattern: "SELECTOR"}, func(text string) (err error) {
		sel.objects.Selector, err = parseLabels(text)
		return err
	}}, "selector", "l", "Only the objects with these labels, such as tier=batch or 'tier in (batch,cron),!canary'")
}

// AddDeletingFlag adds --deleting.
func AddDeletingFlag(command *cobra.Command, sel *Selector) {
	command.Flags().VarPF(Optional(&sel.objects.Deleting, "bool", strconv.ParseBool), "deleting", "",
		"Only the objects that are being deleted, or with --deleting=false, the others").NoOptDefVal = "true"
}

// addNames adds a list with commas to a sorted set. It refuses an empty name, which is what an unset
// shell variable gives, because ignoring it would choose every object.
func addNames(names []string, list string) ([]string, error) {
	names = append(names, strings.Split(list, ",")...)
	if slices.Contains(names, "") {
		return nil, errors.New("a name is empty; write one, or several with commas between them")
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

var labelOperators = map[labelselection.Operator]v1alpha1.LabelOperator{
	labelselection.Equals: v1alpha1.LabelIn, labelselection.DoubleEquals: v1alpha1.LabelIn, labelselection.In: v1alpha1.LabelIn,
	labelselection.NotEquals: v1alpha1.LabelNotIn, labelselection.NotIn: v1alpha1.LabelNotIn,
	labelselection.Exists: v1alpha1.LabelExists, labelselection.DoesNotExist: v1alpha1.LabelDoesNotExist,
}

func parseLabels(text string) (*v1alpha1.LabelSelector, error) {
	const fix = "write labels as for kubectl get -l, such as tier=batch"
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, fix)
	} else if len(requirements) == 0 {
		return nil, errors.New(fix)
	}
	selector := &v1alpha1.LabelSelector{}
	for _, parsed := range requirements {
		requirement := v1alpha1.LabelRequirement{Key: parsed.Key(), Operator: labelOperators[parsed.Operator()]}
		for _, value := range parsed.Values().List() {
			requirement.Values = append(requirement.Values, v1alpha1.LabelValue(value))
		}
		switch _, repeated := selector.MatchLabels[requirement.Key]; {
		case requirement.Operator == "":
			return nil, errors.New("a policy cannot compare labels with < or >; list the values, as in 'size in (1,2)'")
		case requirement.Operator != v1alpha1.LabelIn || len(requirement.Values) > 1 || repeated:
			selector.MatchExpressions = append(selector.MatchExpressions, requirement)
		case selector.MatchLabels == nil:
			selector.MatchLabels = map[string]v1alpha1.LabelValue{requirement.Key: requirement.Values[0]}
		default:
			selector.MatchLabels[requirement.Key] = requirement.Values[0]
		}
	}
	return selector, nil
}

// MayOverlap reports whether some object could be in both selections, which may be nil. Labels are
// taken to allow it.
func MayOverlap(a, b *v1alpha1.ObjectSelector) bool {
	meet := func(a, b []string) bool {
		return a == nil || b == nil || slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
	}
	if a == nil || b == nil {
		return true
	}
	return meet(a.Namespaces, b.Namespaces) && meet(a.Names, b.Names) && (a.Deleting == nil || b.Deleting == nil || *a.Deleting == *b.Deleting)
}
