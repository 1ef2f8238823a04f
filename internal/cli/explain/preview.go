package explain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
)

// previewResult is what --output prints for explain -f.
type previewResult struct {
	Policies []previewedPolicy `json:"policies"`
	Changes  []cluster.Change  `json:"changes"`
}

// previewedPolicy is one policy of the files, and what applying it would do.
type previewedPolicy struct {
	Name   string         `json:"name"`
	Action cluster.Action `json:"action"`
}

// preview shows what kubectl apply would change.
func preview(ctx context.Context, a *plugin.App, s *plugin.Selection, files *resource.FilenameOptions) error {
	infos, err := readPolicies(a, files)
	if err != nil {
		return err
	}
	var (
		result   previewResult
		failures []error
		after    = s.Policies
	)
	for _, info := range infos {
		p, err := tryApplying(ctx, a, s, info.Object.(*unstructured.Unstructured))
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", info.Source, err))
			continue
		}
		after = cluster.Replacing(after, p.Name, p)
		result.Policies = append(result.Policies, previewedPolicy{p.Name, s.ActionOn(p)})
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}

	for _, previewed := range result.Policies {
		a.Out.Line("%s %s (dry run)", cluster.SourceName(previewed.Name), previewed.Action)
		p := after[slices.IndexFunc(after, func(p *policy.Policy) bool { return p.Name == previewed.Name })]
		if p.Spec.Target.Windows != nil {
			a.Out.Line("%s.", enforcement.DescribeWindows(p, s.Now))
		}
		switch prediction := s.Predict(p, after); {
		case p.Expired(s.Now):
			a.Out.Warn("%s has expired; move or remove its expiresAt", cluster.SourceName(p.Name))
		case !prediction.Matched:
			a.Out.Warn("%s matches no governed controller; %s", cluster.SourceName(p.Name), s.GovernedKinds())
		default:
			a.WarnOfShortfalls(p, &prediction)
		}
	}
	result.Changes = s.Changes(after, s.Target)
	a.PrintChanges(result.Changes)
	return a.Out.Document(result)
}

// readPolicies uses kubectl's own reader, so it takes the same files and gives the same errors.
func readPolicies(a *plugin.App, files *resource.FilenameOptions) ([]*resource.Info, error) {
	// Without Local, the reader would drop a policy's namespace before there is a chance to warn of it.
	all, err := resource.NewBuilder(a.Config).Unstructured().Local().ContinueOnError().FilenameParam(false, files).Flatten().Do().Infos()
	if err != nil {
		var failures []error
		for _, failure := range utilerrors.Flatten(utilerrors.NewAggregate([]error{err})).Errors() {
			// The reader puts its advice on a second line.
			failures = append(failures, errors.New(strings.ReplaceAll(failure.Error(), "\n", "; ")))
		}
		return nil, errors.Join(failures...)
	}
	mapper, err := a.Config.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	var infos []*resource.Info
	for _, info := range all {
		kind := info.Object.GetObjectKind().GroupVersionKind()
		if _, err := mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			return nil, fmt.Errorf("%s: %w; correct its apiVersion or kind, or install its CRD", info.Source, err)
		}
		if kind.GroupKind() == cluster.PolicyKind.GroupKind() {
			infos = append(infos, info)
		}
	}
	if len(infos) == 0 {
		return nil, errors.New("no ConcurrencyPolicy was passed; give -f a file that holds one")
	}
	if others := len(all) - len(infos); others > 0 {
		a.Out.Warn("left out %s of another kind", output.Count(others, "object", "objects"))
	}
	return infos, nil
}

// tryApplying returns the policy that kubectl apply would leave. The schema and the webhook check
// it in a dry run, if the user may write policies.
func tryApplying(ctx context.Context, a *plugin.App, s *plugin.Selection, wanted *unstructured.Unstructured) (*policy.Policy, error) {
	if wanted.GetName() == "" {
		return nil, errors.New("metadata.name is missing; give the policy a name")
	}
	if namespace := wanted.GetNamespace(); namespace != "" {
		if _, narrowed, _ := unstructured.NestedSlice(wanted.Object, "spec", "target", "objects", "namespaces"); !narrowed {
			a.Out.Warn("%s applies in every namespace, because a policy's metadata.namespace is ignored; "+
				"to keep it to one, set spec.target.objects.namespaces: [%s], which goes only with paused, "+
				"maxConcurrentReconciles, maxInFlightAsync and rateLimit", cluster.SourceName(wanted.GetName()), namespace)
		}
		wanted.SetNamespace("")
	}
	writer, result := s.Cluster.Writer(true), wanted.DeepCopy()
	var err error
	if stored := s.Stored[wanted.GetName()]; stored == nil {
		result.SetResourceVersion("")
		result.SetCreationTimestamp(metav1.NewTime(s.Now))
		err = writer.Create(ctx, result)
	} else {
		var patch []byte
		patch, result, err = mergeAsKubectl(stored, wanted)
		if err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(result.Object["spec"], wanted.Object["spec"]) {
			a.Out.Warn("%s has settings that the file lacks and kubectl apply would keep, since it did not make them; "+
				"a tool that did would remove them", cluster.SourceName(wanted.GetName()))
		}
		err = writer.Patch(ctx, result, client.RawPatch(types.MergePatchType, patch))
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	p, invalid := policy.Decode(result)
	switch {
	case invalid != nil:
		return nil, fmt.Errorf("%s is invalid: %w", cluster.SourceName(wanted.GetName()), invalid)
	case err != nil && len(p.Unknown) > 0:
		return nil, fmt.Errorf("%s has unknown settings: %s; kubectl explain cpolicy.spec lists them", cluster.SourceName(p.Name), output.SomeOf(p.Unknown))
	case err != nil:
		a.Out.Warn("only the plugin has checked %s: %s", cluster.SourceName(p.Name), err)
	}
	return p, nil
}

// mergeAsKubectl returns the patch that client-side apply would send, and its result.
func mergeAsKubectl(stored, wanted *unstructured.Unstructured) (patch []byte, merged *unstructured.Unstructured, err error) {
	current, err := json.Marshal(stored)
	if err != nil {
		return nil, nil, err
	}
	modified, err := json.Marshal(wanted)
	if err != nil {
		return nil, nil, err
	}
	lastApplied := []byte(stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(lastApplied, modified, current)
	if err != nil {
		return nil, nil, err
	}
	data, err := jsonpatch.MergePatch(current, patch)
	if err != nil {
		return nil, nil, err
	}
	merged = &unstructured.Unstructured{}
	return patch, merged, merged.UnmarshalJSON(data)
}
