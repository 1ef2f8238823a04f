// Command provider is a user's Crossplane provider. Its connections never open, so the lines that
// it prints count the reconciles that run at once.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	xpv1 "github.com/crossplane/crossplane-runtime/v2/apis/common/v1"
	"github.com/crossplane/crossplane-runtime/v2/pkg/controller"
	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource/fake"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sluice/sluice/contrib/crossplane"
	_ "github.com/sluice/sluice/contrib/crossplane/upjet" // It must build too.
)

var version = schema.GroupVersion{Group: "provider.example.com", Version: "v1"}

type Widget struct {
	metav1.TypeMeta        `json:",inline"`
	metav1.ObjectMeta      `json:"metadata"`
	fake.Manageable        `json:"-"`
	xpv1.ConditionedStatus `json:"-"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	return &Widget{TypeMeta: w.TypeMeta, ObjectMeta: *w.ObjectMeta.DeepCopy()}
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Widget `json:"items"`
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	return &WidgetList{l.TypeMeta, l.ListMeta, slices.Clone(l.Items)}
}

type connector struct{}

func (connector) Connect(_ context.Context, widget *Widget) (managed.TypedExternalClient[*Widget], error) {
	fmt.Println("started", widget.Name)
	select {}
}

func main() {
	ctrl.SetLogger(zap.New())
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, version)
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Scheme: scheme, Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}

	o := controller.Options{MaxConcurrentReconciles: 1, GlobalRateLimiter: ratelimiter.NewGlobal(10)}
	name := managed.ControllerName("widget")
	r := managed.NewReconciler(mgr, resource.ManagedKind(version.WithKind("Widget")),
		managed.WithTypedExternalConnector(crossplane.NewConnector(connector{}, nil)))
	err = crossplane.NewControllerManagedBy(mgr, o).
		Named(name).
		WithOptions(o.ForControllerRuntime()).
		For(&Widget{}).
		Complete(crossplane.NewReconciler(name, r, o.GlobalRateLimiter))
	if err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
