package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// findObject returns the one object that a target names, with its namespace and labels.
// If the object cannot be read, it warns and goes by what the target says.
func findObject(ctx context.Context, a *plugin.App, target v1alpha1.Target) (*policy.Object, error) {
	objects := target.Objects
	if len(objects.Names) != 1 || len(objects.Namespaces) > 1 || target.Kind == policy.Wildcard {
		return nil, errors.New("name one object of one kind, as in deployments/checkout --in-namespace shop, or the kind alone")
	}
	object := &policy.Object{Namespace: strings.Join(objects.Namespaces, ""), Name: objects.Names[0]}
	found, err := listNamed(ctx, a, schema.GroupKind{Group: target.Group, Kind: target.Kind}, object)
	switch {
	case err == nil && len(found) == 1:
		object.Namespace = found[0].Namespace
		object.Labels = found[0].Labels
		object.Deleting = found[0].DeletionTimestamp != nil
		return object, nil
	case len(found) > 1:
		var namespaces []string
		for _, item := range found {
			namespaces = append(namespaces, item.Namespace)
		}
		return nil, fmt.Errorf("several namespaces have %s; add --in-namespace with one of %s", output.ShellWord(object.Name), output.SomeOf(namespaces))
	case err == nil:
		object.Deleting = true
		err = errors.New("it does not exist")
	}
	object.LabelsUnknown = true
	missing := "no labels"
	if object.Namespace == "" {
		missing = "no namespace and no labels"
	}
	a.Out.Warn("%s is taken to have %s: %s", objectName(object), missing, err)
	return object, nil
}

// listNamed reads only metadata, so the data of a Secret never reaches the plugin.
func listNamed(ctx context.Context, a *plugin.App, kind schema.GroupKind, object *policy.Object) ([]metav1.PartialObjectMetadata, error) {
	mapper, err := a.Config.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	mapping, err := mapper.RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	config, err := a.Config.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	namespace := object.Namespace
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	list, err := client.Resource(mapping.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", object.Name).String(),
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func objectName(object *policy.Object) string {
	return strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
}

// describeObject says whether the object is paused, which several rows may have a say in.
func (e *explanation) describeObject(object *policy.Object, r *policy.Resolution, mayPause []string) {
	e.Object = objectName(object)
	paused, source := cluster.ValueOf(r.Limits.Paused), ""
	if d := r.DecidePaused(*object); d.Winner != nil {
		source = d.Winner.Name
		if i := slices.IndexFunc(r.ObjectRules, func(rule policy.ObjectRule) bool { return rule.Policy == d.Winner }); i >= 0 {
			paused = *r.ObjectRules[i].Limits.Paused
		}
	}
	switch {
	case paused:
		e.note("%s is paused (%s).", e.Object, cluster.SourceName(source))
	case len(mayPause) > 0:
		e.note("%s is paused if %s selects its labels. A deleted object keeps them until its last reconcile.", e.Object, output.SomeOf(mayPause))
	case source != "":
		e.note("%s is not paused (%s).", e.Object, cluster.SourceName(source))
	default:
		e.note("%s is not paused.", e.Object)
	}
}

// pausesByUnknownLabels names the pauses that may select an object whose labels could not be read.
func pausesByUnknownLabels(s *cluster.State, g *cluster.Controller, object *policy.Object) (names []string) {
	for _, p := range s.Policies {
		pauses := cluster.ValueOf(p.Spec.Paused) && p.Applies(s.Now) && policy.Matches(&p.Spec.Target, &g.Controller)
		if pauses && object.LabelsUnknown && cluster.ValueOf(p.Spec.Target.Objects).Selector != nil && p.SelectsButForLabels(*object) {
			names = append(names, cluster.SourceName(p.Name))
		}
	}
	return names
}
