// Package reports reads ConcurrencyReports for the Sluice operator and the plugin.
//
// Any governed process may write a report, so each is decoded alone: one that cannot be read
// affects no other. Lists come in pages, because each report may be over a megabyte.
package reports

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/sluice/sluice/api/v1alpha1"
)

const pageSize = 50

// Stored is a report as the API server holds it, readable or not.
type Stored struct {
	v1alpha1.ConcurrencyReport

	// Err says why the report cannot be read. It then has only its metadata.
	Err error `json:"-"`
}

// UnmarshalJSON fails only on bad metadata, which the API server itself checks.
func (s *Stored) UnmarshalJSON(data []byte) error {
	s.Err = json.Unmarshal(data, &s.ConcurrencyReport)
	if s.Err == nil {
		return nil
	}
	var metadata metav1.PartialObjectMetadata
	err := json.Unmarshal(data, &metadata)
	s.ConcurrencyReport = v1alpha1.ConcurrencyReport{TypeMeta: metadata.TypeMeta, ObjectMeta: metadata.ObjectMeta}
	return err
}

// DeepCopyObject implements runtime.Object.
func (s *Stored) DeepCopyObject() runtime.Object {
	return &Stored{*s.DeepCopy(), s.Err}
}

type storedList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Stored `json:"items"`
}

func (l *storedList) DeepCopyObject() runtime.Object {
	copied := &storedList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		copied.Items = append(copied.Items, Stored{*item.DeepCopy(), item.Err})
	}
	return copied
}

// NewListWatch returns a source of *Stored, for one namespace or, if that is empty, for all.
func NewListWatch(config *rest.Config, httpClient *http.Client, namespace string) (*cache.ListWatch, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(v1alpha1.GroupVersion.WithKind("ConcurrencyReport"), &Stored{})
	scheme.AddKnownTypeWithName(v1alpha1.GroupVersion.WithKind("ConcurrencyReportList"), &storedList{})
	metav1.AddToGroupVersion(scheme, v1alpha1.GroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.GroupVersion = &v1alpha1.GroupVersion
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("making a client for reports: %w", err)
	}
	source := cache.NewListWatchFromClient(client, "concurrencyreports", namespace, fields.Everything())
	pages := pager.ListPager{PageSize: pageSize, PageFn: source.ListWithContext}
	return &cache.ListWatch{
		// A reflector's own options ask for a list that the server's cache gives whole, whatever the limit.
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list, _, err := pages.ListWithAlloc(ctx, metav1.ListOptions{})
			return list, err
		},
		WatchFuncWithContext: source.WatchWithContext,
	}, nil
}

// List returns the reports of a source from NewListWatch.
func List(ctx context.Context, source *cache.ListWatch) ([]*Stored, error) {
	list, err := source.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var all []*Stored
	err = meta.EachListItem(list, func(item runtime.Object) error {
		all = append(all, item.(*Stored))
		return nil
	})
	return all, err
}
