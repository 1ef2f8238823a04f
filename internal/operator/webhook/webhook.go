// Package webhook checks a policy against the cluster: its kinds, its other policies and its
// running controllers. Rules about one object alone are in the schema, as far as it can state them.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
)

// path is the one in config/webhook.
const path = "/validate-concurrency-sluice-dev-v1alpha1-concurrencypolicy"

// Setup registers the validating webhook with the manager's webhook server.
func Setup(mgr manager.Manager, inv *inventory.Inventory) error {
	httpClient := *mgr.GetHTTPClient()
	httpClient.Timeout = discoveryTimeout
	client, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), &httpClient)
	if err != nil {
		return fmt.Errorf("creating the discovery client: %w", err)
	}
	objects, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("creating the client for namespaces: %w", err)
	}
	mgr.GetWebhookServer().Register(path, &admission.Webhook{
		Handler: &validator{inventory: inv, catalogs: &catalogCache{discovery: client}, namespaces: objects.Resource(namespacesResource)},
	})
	return nil
}

// validator answers the API server's admission requests.
type validator struct {
	inventory  *inventory.Inventory
	catalogs   *catalogCache
	namespaces metadata.ResourceInterface
}

// Handle implements admission.Handler.
func (v *validator) Handle(ctx context.Context, request admission.Request) admission.Response {
	object := &unstructured.Unstructured{}
	old := &unstructured.Unstructured{}
	err := object.UnmarshalJSON(request.Object.Raw)
	if request.Operation == admissionv1.Update {
		err = errors.Join(err, old.UnmarshalJSON(request.OldObject.Raw))
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if blank := blankFields(object, old); len(blank) > 0 {
		return deny(object, blank...)
	}
	if reflect.DeepEqual(object.Object["spec"], old.Object["spec"]) {
		return admission.Allowed("")
	}
	p, err := policy.Decode(object)
	if wrong := windowErrors(err); len(wrong) > 0 {
		return deny(object, wrong...)
	}
	if err != nil {
		// The schema has let it in, so this operator may just be older than the CRD.
		return admission.Allowed("").WithWarnings(fmt.Sprintf("the Sluice operator cannot check this policy: %v", err))
	}

	reports := v.inventory.Reports()
	controllers := matchedControllers(&p.Spec.Target, reports)
	var warnings []string
	// A running controller proves the kind, whatever discovery says.
	if len(controllers) == 0 {
		var typo *field.Error
		typo, warnings = v.checkKind(ctx, &p.Spec.Target)
		if typo != nil && !sameKind(old, &p.Spec.Target) {
			return deny(object, typo)
		} else if typo != nil {
			// The typo is not new, and must not stand in the way of an urgent edit.
			warnings = append(warnings, typo.Error())
		}
		warnings = append(warnings, namespaceWarnings(p.Spec.Target, reports)...)
	}
	warnings = append(warnings, v.selectionWarnings(ctx, &p.Spec.Target)...)
	warnings = append(warnings, v.tenantWarnings(ctx, &p.Spec)...)
	now := time.Now()
	warnings = append(warnings, specWarnings(p, now)...)
	warnings = append(warnings, effectWarnings(p, inventory.Valid(v.inventory.Policies()), controllers, now)...)
	return admission.Allowed("").WithWarnings(warnings...)
}

// checkKind looks again before it complains, because the kind's CRD may have come a moment ago.
func (v *validator) checkKind(ctx context.Context, target *v1alpha1.Target) (typo *field.Error, warnings []string) {
	for _, maxAge := range []time.Duration{time.Minute, 0} {
		served, err := v.catalogs.get(ctx, maxAge)
		if err != nil {
			log.FromContext(ctx).Error(err, "Could not list the cluster's kinds")
			return nil, []string{"spec.target was not checked, because the cluster's kinds could not be listed; check the policy's status"}
		}
		typo, warnings = served.check(target)
		if typo == nil && len(warnings) == 0 {
			break
		}
	}
	return typo, warnings
}

// windowErrors picks out what is wrong with the windows. The schema can read neither a schedule nor a zone.
func windowErrors(err error) (wrong field.ErrorList) {
	var all utilerrors.Aggregate
	if !errors.As(err, &all) {
		return nil
	}
	for _, err := range all.Errors() {
		var cause *field.Error
		if errors.As(err, &cause) && strings.HasPrefix(cause.Field, "spec.target.windows") {
			wrong = append(wrong, cause)
		}
	}
	return wrong
}

func sameKind(old *unstructured.Unstructured, target *v1alpha1.Target) bool {
	group, _, _ := unstructured.NestedString(old.Object, "spec", "target", "group")
	kind, _, _ := unstructured.NestedString(old.Object, "spec", "target", "kind")
	return group == target.Group && kind == target.Kind
}

// deny answers with status 422, which kubectl shows as a mistake rather than as a lack of rights.
func deny(object *unstructured.Unstructured, causes ...*field.Error) admission.Response {
	kind := schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: object.GetKind()}
	status := apierrors.NewInvalid(kind, object.GetName(), causes).Status()
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status}}
}
