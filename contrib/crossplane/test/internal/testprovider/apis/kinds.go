package apis

import (
	"reflect"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjresource "github.com/crossplane/upjet/v2/pkg/resource"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of every kind.
var GroupVersion = schema.GroupVersion{Group: "sim.example.com", Version: "v1"}

// Object is a Thing of any kind.
type Object interface {
	tjresource.Terraformed
	resource.ModernManaged
	GetSpec() *Spec
	GetStatus() *Status
}

type kind interface {
	sdk | cluster | framework | cli | sync | plain
}

// A marker's only field is named for its kind.
type (
	sdk       struct{ SDKThing struct{} }
	cluster   struct{ ClusterThing struct{} }
	framework struct{ FrameworkThing struct{} }
	cli       struct{ CLIThing struct{} }
	sync      struct{ SyncThing struct{} }
	plain     struct{ PlainThing struct{} }
)

func kindOf[K kind]() string { return reflect.TypeFor[K]().Field(0).Name }

// The kinds, under the names that generated controllers expect. All but SyncThing and PlainThing are async.
type (
	// SDKThing is reconciled by the plugin SDK client.
	SDKThing = Thing[sdk]
	// SDKThingList is a list of SDKThings.
	SDKThingList = List[sdk]
	// ClusterThing is like SDKThing, but cluster-scoped.
	ClusterThing = Thing[cluster]
	// ClusterThingList is a list of ClusterThings.
	ClusterThingList = List[cluster]
	// FrameworkThing is reconciled by the plugin framework client.
	FrameworkThing = Thing[framework]
	// FrameworkThingList is a list of FrameworkThings.
	FrameworkThingList = List[framework]
	// CLIThing is reconciled by the CLI client.
	CLIThing = Thing[cli]
	// CLIThingList is a list of CLIThings.
	CLIThingList = List[cli]
	// SyncThing is reconciled by the plugin SDK client, inside Reconcile.
	SyncThing = Thing[sync]
	// SyncThingList is a list of SyncThings.
	SyncThingList = List[sync]
	// PlainThing is reconciled by a client that is written by hand, without Upjet.
	PlainThing = Thing[plain]
)

//nolint:revive // Generated controllers expect these names.
var (
	SDKThing_GroupVersionKind       = GroupVersion.WithKind(kindOf[sdk]())
	ClusterThing_GroupVersionKind   = GroupVersion.WithKind(kindOf[cluster]())
	FrameworkThing_GroupVersionKind = GroupVersion.WithKind(kindOf[framework]())
	CLIThing_GroupVersionKind       = GroupVersion.WithKind(kindOf[cli]())
	SyncThing_GroupVersionKind      = GroupVersion.WithKind(kindOf[sync]())
)

// Kinds returns the name of each kind that Upjet reconciles.
func Kinds() []string {
	return []string{kindOf[sdk](), kindOf[cluster](), kindOf[framework](), kindOf[cli](), kindOf[sync]()}
}

// AddToScheme registers every kind.
func AddToScheme(scheme *runtime.Scheme) error {
	register[sdk](scheme)
	register[cluster](scheme)
	register[framework](scheme)
	register[cli](scheme)
	register[sync](scheme)
	register[plain](scheme)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

func register[K kind](scheme *runtime.Scheme) {
	scheme.AddKnownTypeWithName(GroupVersion.WithKind(kindOf[K]()), &Thing[K]{})
	scheme.AddKnownTypeWithName(GroupVersion.WithKind(kindOf[K]()+"List"), &List[K]{})
}

// CRDs returns a definition of each kind, with Crossplane's default management policy.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	type properties = map[string]apiextensionsv1.JSONSchemaProps
	object := func(known properties) apiextensionsv1.JSONSchemaProps {
		return apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true), Properties: known}
	}
	root := object(properties{"spec": object(properties{"managementPolicies": {
		Type:    "array",
		Items:   &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &apiextensionsv1.JSONSchemaProps{Type: "string"}},
		Default: &apiextensionsv1.JSON{Raw: []byte(`["*"]`)},
	}})})

	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, kind := range append(Kinds(), kindOf[plain]()) {
		plural := strings.ToLower(kind) + "s"
		scope := apiextensionsv1.NamespaceScoped
		if kind == kindOf[cluster]() {
			scope = apiextensionsv1.ClusterScoped
		}
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + "." + GroupVersion.Group},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: GroupVersion.Group,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Scope: scope,
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: GroupVersion.Version, Served: true, Storage: true,
					Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
					Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				}},
			},
		})
	}
	return crds
}
