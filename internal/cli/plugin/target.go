package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/policy"
)

// KindHelp is the help of the commands that take KIND.
const KindHelp = `KIND is spelled as for kubectl get: deploy, deployments, Deployment or deployments.v1.apps.
It may also be '*' for every kind, '*.GROUP' for every kind of a group, '*.*.SUFFIX' for every kind
of the groups that end so, cpolicy/NAME for the target of that policy, or a controller's name as top
prints it. With --controller or --operator, it can be left out.`

var errSeveralKinds = errors.New("names several governed kinds")

// Selector holds the flags that narrow KIND.
type Selector struct {
	operator, controller string
	// takesObjects is true for a command that can work on some of a kind's objects.
	takesObjects bool
	objects      v1alpha1.ObjectSelector
	window       v1alpha1.Window
}

// NamesControllers reports whether the flags alone say which controllers are meant.
func (sel *Selector) NamesControllers() bool {
	return sel.operator != "" || sel.controller != ""
}

// NeedsTarget is atMost for a command that writes, and so must not take every kind by default.
func (sel *Selector) NeedsTarget(most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 && !sel.NamesControllers() {
			return fmt.Errorf("name a kind, as in: %s deployments; kubectl sluice top lists the governed ones", command.CommandPath())
		}
		return AtMost(most)(command, args)
	}
}

// AddSelector adds the flags that narrow KIND, and completes them.
func (a *App) AddSelector(command *cobra.Command, sel *Selector) {
	command.Flags().StringVar(&sel.operator, "operator", "", "Only the controllers of this operator")
	command.Flags().StringVar(&sel.controller, "controller", "", "Only the controllers with this name")
	command.ValidArgsFunction = a.CompleteKind
	CompleteFlag(command, "operator", a.completeFrom(func(g *cluster.Controller) string { return g.Operator }))
	CompleteFlag(command, "controller", a.completeFrom(func(g *cluster.Controller) string { return g.Name }))
}

// Selection is what a command works on.
type Selection struct {
	*cluster.State

	Cluster *cluster.Client
	Target  v1alpha1.Target
}

// SelectTarget reads the cluster and finds the target that the first argument names. Without
// arguments, that is every kind.
func (a *App) SelectTarget(ctx context.Context, args []string, sel Selector) (*Selection, error) {
	c, err := a.Connect()
	if err != nil {
		return nil, err
	}
	s, err := c.Read(ctx, a.Clock.Now())
	if err != nil {
		return nil, err
	}
	target := cluster.Everything
	if len(args) > 0 {
		target, sel.objects.Names, err = a.parseKindOrController(s, args[0])
		if err != nil {
			return nil, err
		}
	}
	switch chosen := sel.objects.Names != nil || sel.objects.Namespaces != nil || sel.objects.Selector != nil || sel.objects.Deleting != nil; {
	case chosen && !sel.takesObjects:
		return nil, fmt.Errorf("this command shows whole controllers; write %s alone, or use kubectl sluice explain for one object", cluster.TargetArguments(target))
	case chosen && target.Objects != nil:
		return nil, fmt.Errorf("%s chooses objects itself; name its kind instead, or leave out --in-namespace, -l and --deleting", args[0])
	case chosen:
		target.Objects = &sel.objects
	}
	if sel.operator != "" {
		target.Operator = sel.operator
	}
	if sel.controller != "" {
		if target.Controller != "" && target.Controller != sel.controller {
			return nil, fmt.Errorf("%s means the controller %q, and --controller names another; give one of them", args[0], target.Controller)
		}
		target.Controller = sel.controller
	}
	if err := sel.addWindow(&target); err != nil {
		return nil, err
	}
	return &Selection{s, c, target}, nil
}

// parseKindOrController takes the text for a controller's name if it names no governed kind.
func (a *App) parseKindOrController(s *cluster.State, text string) (target v1alpha1.Target, names []string, err error) {
	target, names, err = a.parseKind(s, text)
	namesGovernedKind := errors.Is(err, errSeveralKinds) || err == nil && len(s.Controllers(target)) > 0
	byName := v1alpha1.Target{Group: policy.Wildcard, Kind: policy.Wildcard, Controller: text}
	if !namesGovernedKind && len(s.Controllers(byName)) > 0 {
		return byName, nil, nil
	}
	return target, names, err
}

// parseKind reads KIND, KIND/NAME or cpolicy/NAME. It returns the names of the objects apart.
func (a *App) parseKind(s *cluster.State, text string) (target v1alpha1.Target, names []string, err error) {
	kind, name, named := strings.Cut(text, "/")
	if named && IsPolicyResource(kind) {
		p := s.PolicyNamed(name)
		if p == nil {
			return target, nil, fmt.Errorf("there is no valid policy %q; kubectl get cpolicy lists them", name)
		}
		return p.Spec.Target, nil, nil
	}
	if named {
		names, err = addNames(nil, name)
		if err != nil {
			return target, nil, fmt.Errorf("in %q, %w", text, err)
		}
	}
	target, err = a.findKind(s, kind)
	return target, names, err
}

// IsPolicyResource reports whether kubectl would take the text for policies.
func IsPolicyResource(text string) bool {
	short, _, _ := strings.Cut(strings.ToLower(text), ".")
	return slices.Contains([]string{"cpolicy", "concurrencypolicy", cluster.PoliciesResource}, short)
}

func (a *App) findKind(s *cluster.State, text string) (v1alpha1.Target, error) {
	if text == policy.Wildcard {
		return cluster.Everything, nil
	}
	if group, wild := strings.CutPrefix(text, policy.Wildcard+"."); wild {
		return v1alpha1.Target{Group: group, Kind: policy.Wildcard}, nil
	}
	kinds, err := a.servedKinds(text)
	if err != nil {
		return v1alpha1.Target{}, err
	}
	if len(kinds) == 0 {
		kinds = unservedKinds(s, text)
	}
	if len(kinds) == 0 {
		return v1alpha1.Target{}, fmt.Errorf("the server doesn't have a resource type %q; %s", text, s.GovernedKinds())
	}

	// Of the groups that have the name, kubectl takes the first. A governed one is what is meant here.
	inUse := slices.DeleteFunc(slices.Clone(kinds), func(t v1alpha1.Target) bool { return len(s.Controllers(t)) == 0 })
	switch {
	case len(inUse) == 0:
		return kinds[0], nil
	case len(inUse) == 1, inUse[0].Group == "":
		return inUse[0], nil
	}
	var names []string
	for _, target := range inUse {
		names = append(names, cluster.KindName(target.Group, target.Kind))
	}
	slices.Sort(names)
	return v1alpha1.Target{}, fmt.Errorf("%q %w; write one of %s", text, errSeveralKinds, output.SomeOf(names))
}

// Is reports whether the selection has exactly this target.
func (s *Selection) Is(target v1alpha1.Target) bool {
	return policy.KeyOf(target) == policy.KeyOf(s.Target) && policy.SameWindows(target, s.Target)
}

// servedKinds returns the kinds that kubectl could take the text for, its first choice first.
// A version only helps to find the kind: the objects are the same under any.
func (a *App) servedKinds(text string) ([]v1alpha1.Target, error) {
	versioned, plain := schema.ParseResourceArg(text)
	if plain.Resource == "" {
		return nil, nil
	}
	mapper, err := a.Config.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	spellings := []schema.GroupVersionResource{plain.WithVersion("")}
	if versioned != nil {
		spellings = slices.Insert(spellings, 0, *versioned)
	}
	// A miss refreshes the discovery cache, so a short name that is newer than it needs a second try.
	for _, spelling := range slices.Repeat(spellings, 2) {
		kinds, err := mapper.KindsFor(spelling)
		if meta.IsNoMatchError(err) {
			continue
		}
		var targets []v1alpha1.Target
		for _, kind := range kinds {
			targets = cluster.AppendNew(targets, v1alpha1.Target{Group: kind.Group, Kind: kind.Kind})
		}
		return targets, err
	}
	return nil, nil
}

// unservedKinds finds a kind that only reports or policies name, as one in another cluster is.
func unservedKinds(s *cluster.State, text string) []v1alpha1.Target {
	var targets []v1alpha1.Target
	consider := func(group, kind string) {
		if kind == "" {
			return
		}
		if strings.EqualFold(text, kind) || strings.EqualFold(text, cluster.KindName(group, kind)) {
			targets = cluster.AppendNew(targets, v1alpha1.Target{Group: group, Kind: kind})
		}
	}
	for _, g := range s.Controllers(cluster.Everything) {
		consider(g.Kind.Group, g.Kind.Kind)
	}
	for _, o := range s.Overrides() {
		consider(o.Spec.Target.Group, o.Spec.Target.Kind)
	}
	return targets
}

// NoController says that the target selects no controller, and what it may have meant.
func (s *Selection) NoController() error {
	target := s.Target
	if namespace := s.Cluster.Namespace; namespace != "" {
		target.OperatorNamespace = ""
		return fmt.Errorf("no operator that runs in namespace %[1]s governs %[2]s, and -n is where the operator runs; "+
			"for the objects in %[1]s, give set, pause or explain --in-namespace %[1]s instead", output.ShellWord(namespace), cluster.TargetArguments(target))
	}
	for _, g := range s.Controllers(cluster.Everything) {
		if policy.MatchesWatchedKind(&target, &g.Controller) {
			return fmt.Errorf("%s watches %s, but Sluice cannot tell its kind; give --controller %s in place of the kind, or ask its author to use sluice.WithKind",
				cluster.ControllerName(&g.Controller), cluster.TargetArguments(target), output.ShellWord(g.Name))
		}
	}
	return fmt.Errorf("no governed controller matches %s; %s", cluster.TargetArguments(target), s.GovernedKinds())
}
