package cli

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

	"github.com/sluice/sluice/internal/policy"
)

// action is what happens to a policy, in kubectl's words.
type action string

const (
	created    action = "created"
	configured action = "configured"
	unchanged  action = "unchanged"
	deleted    action = "deleted"
)

type previewResult struct {
	Policies []previewedPolicy `json:"policies"`
	Changes  []change          `json:"changes"`
}

type previewedPolicy struct {
	Name   string `json:"name"`
	Action action `json:"action"`
}

// preview shows what kubectl apply would change.
func (a *app) preview(ctx context.Context, s *selection, files *resource.FilenameOptions) error {
	infos, err := a.readPolicies(files)
	if err != nil {
		return err
	}
	var (
		result   previewResult
		failures []error
		after    = s.policies
	)
	for _, info := range infos {
		p, err := a.tryApplying(ctx, s, info.Object.(*unstructured.Unstructured))
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", info.Source, err))
			continue
		}
		after = replacing(after, p.Name, p)
		result.Policies = append(result.Policies, previewedPolicy{p.Name, s.actionOn(p)})
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}

	for _, previewed := range result.Policies {
		a.out.line("%s %s (dry run)", sourceName(previewed.Name), previewed.Action)
		p := after[slices.IndexFunc(after, func(p *policy.Policy) bool { return p.Name == previewed.Name })]
		switch prediction := s.predict(p, after); {
		case p.Expired(s.now):
			a.out.warn("%s has expired; move or remove its expiresAt", sourceName(p.Name))
		case !prediction.Matched:
			a.out.warn("%s matches no governed controller; %s", sourceName(p.Name), s.governedKinds())
		default:
			a.warnOfShortfalls(p, &prediction)
		}
	}
	result.Changes = s.changes(after, s.target)
	a.printChanges(result.Changes)
	return a.out.document(result)
}

// readPolicies uses kubectl's own reader, so it takes the same files and gives the same errors.
func (a *app) readPolicies(files *resource.FilenameOptions) ([]*resource.Info, error) {
	// Without Local, the reader would drop a policy's namespace before there is a chance to warn of it.
	all, err := resource.NewBuilder(a.config).Unstructured().Local().ContinueOnError().FilenameParam(false, files).Flatten().Do().Infos()
	if err != nil {
		var failures []error
		for _, failure := range utilerrors.Flatten(utilerrors.NewAggregate([]error{err})).Errors() {
			// The reader puts its advice on a second line.
			failures = append(failures, errors.New(strings.ReplaceAll(failure.Error(), "\n", "; ")))
		}
		return nil, errors.Join(failures...)
	}
	mapper, err := a.config.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	var infos []*resource.Info
	for _, info := range all {
		kind := info.Object.GetObjectKind().GroupVersionKind()
		if _, err := mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			return nil, fmt.Errorf("%s: %w; correct its apiVersion or kind, or install its CRD", info.Source, err)
		}
		if kind.GroupKind() == policyKind.GroupKind() {
			infos = append(infos, info)
		}
	}
	if len(infos) == 0 {
		return nil, errors.New("no ConcurrencyPolicy was passed; give -f a file that holds one")
	}
	if others := len(all) - len(infos); others > 0 {
		a.out.warn("left out %s of another kind", count(others, "object", "objects"))
	}
	return infos, nil
}

// tryApplying returns the policy that kubectl apply would leave. The schema and the webhook check
// it in a dry run, if the user may write policies.
func (a *app) tryApplying(ctx context.Context, s *selection, wanted *unstructured.Unstructured) (*policy.Policy, error) {
	if wanted.GetName() == "" {
		return nil, errors.New("metadata.name is missing; give the policy a name")
	}
	if namespace := wanted.GetNamespace(); namespace != "" {
		if _, narrowed, _ := unstructured.NestedSlice(wanted.Object, "spec", "target", "objects", "namespaces"); !narrowed {
			a.out.warn("%s applies in every namespace, because a policy's metadata.namespace is ignored; "+
				"to keep it to one, set spec.target.objects.namespaces: [%s], which goes only with paused, "+
				"maxConcurrentReconciles, maxInFlightAsync and rateLimit", sourceName(wanted.GetName()), namespace)
		}
		wanted.SetNamespace("")
	}
	writer, result := s.cluster.writer(true), wanted.DeepCopy()
	var err error
	if stored := s.stored[wanted.GetName()]; stored == nil {
		result.SetResourceVersion("")
		result.SetCreationTimestamp(metav1.NewTime(s.now))
		err = writer.Create(ctx, result)
	} else {
		var patch []byte
		if patch, result, err = mergeAsKubectl(stored, wanted); err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(result.Object["spec"], wanted.Object["spec"]) {
			a.out.warn("%s has settings that the file lacks and kubectl apply would keep, since it did not make them; "+
				"a tool that did would remove them", sourceName(wanted.GetName()))
		}
		err = writer.Patch(ctx, result, client.RawPatch(types.MergePatchType, patch))
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	p, invalid := policy.Decode(result)
	switch {
	case invalid != nil:
		return nil, fmt.Errorf("%s is invalid: %w", sourceName(wanted.GetName()), invalid)
	case err != nil && len(p.Unknown) > 0:
		return nil, fmt.Errorf("%s has unknown settings: %s; kubectl explain cpolicy.spec lists them", sourceName(p.Name), someOf(p.Unknown))
	case err != nil:
		a.out.warn("only the plugin has checked %s: %s", sourceName(p.Name), err)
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
	if patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(lastApplied, modified, current); err != nil {
		return nil, nil, err
	}
	data, err := jsonpatch.MergePatch(current, patch)
	if err != nil {
		return nil, nil, err
	}
	merged = &unstructured.Unstructured{}
	return patch, merged, merged.UnmarshalJSON(data)
}

func (s *state) actionOn(p *policy.Policy) action {
	switch old := s.policyNamed(p.Name); {
	case s.stored[p.Name] == nil:
		return created
	case old != nil && reflect.DeepEqual(old.Spec, p.Spec):
		return unchanged
	}
	return configured
}
