// Package cluster reads the policies and reports of a cluster, and answers the commands' questions about them.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/reports"
)

const (
	// fieldManager marks what the plugin has written.
	fieldManager = "kubectl-sluice"

	// PoliciesResource is what RBAC calls policies.
	PoliciesResource = "concurrencypolicies"
	// ReportsResource is what RBAC calls reports.
	ReportsResource = "concurrencyreports"

	// InstallFix is the fix for a cluster without Sluice.
	InstallFix = "install Sluice, as https://github.com/sluice/sluice/blob/main/docs/tasks/install.md describes"
)

// PolicyKind is the group, version and kind of a policy.
var PolicyKind = v1alpha1.GroupVersion.WithKind("ConcurrencyPolicy")

// Client reads and writes the objects that the plugin knows.
type Client struct {
	client.Client

	// Namespace is the only one whose reports count. If empty, all do.
	Namespace string
	reports   *cache.ListWatch
	clock     serverClock
}

// NewClient returns a client that reads the reports of one namespace, or of all if that is empty.
func NewClient(config *rest.Config, namespace string) (*Client, error) {
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(v1alpha1.AddToScheme,
		admissionv1.AddToScheme, authorizationv1.AddToScheme, coordinationv1.AddToScheme, corev1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return nil, err
	}
	// A fixed mapper saves discovery, which is slow in a cluster that has a thousand CRDs.
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(PolicyKind, meta.RESTScopeRoot)
	mapper.Add(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), meta.RESTScopeRoot)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview"), meta.RESTScopeRoot)
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), meta.RESTScopeNamespace)

	c := &Client{Namespace: namespace}
	config = rest.CopyConfig(config)
	config.Wrap(c.clock.listen)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c.Client, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: scheme, Mapper: mapper})
	if err != nil {
		return nil, err
	}
	c.reports, err = reports.NewListWatch(config, httpClient, c.Namespace)
	return c, err
}

// Writer writes under the plugin's name, and has unknown fields refused as kubectl does.
func (c *Client) Writer(dryRun bool) client.Client {
	writer := client.WithFieldValidation(client.WithFieldOwner(c, fieldManager), metav1.FieldValidationStrict)
	if dryRun {
		return client.NewDryRunClient(writer)
	}
	return writer
}

// Read takes the state of the cluster. Each object is decoded alone, so a bad one hides no other.
func (c *Client) Read(ctx context.Context, now time.Time) (*State, error) {
	policies, err := c.ListPolicies(ctx)
	if err != nil {
		return nil, err
	}
	all, err := reports.List(ctx, c.reports)
	if err != nil {
		return nil, readError(ReportsResource, err)
	}
	return NewState(policies, all, c.ByServerClock(now), c.ServerNow()), nil
}

// ListPolicies returns the policies as they are stored, valid or not.
func (c *Client) ListPolicies(ctx context.Context) ([]unstructured.Unstructured, error) {
	var policies unstructured.UnstructuredList
	policies.SetGroupVersionKind(PolicyKind)
	if err := c.List(ctx, &policies); err != nil {
		return nil, readError(PoliciesResource, err)
	}
	return policies.Items, nil
}

// MissingCRDError says that one of Sluice's CRDs is not installed.
type MissingCRDError struct {
	Problem
}

func (e *MissingCRDError) Error() string {
	return e.String()
}

func readError(resource string, err error) error {
	var transport *url.Error
	switch {
	case apierrors.IsNotFound(err):
		return &MissingCRDError{Problem{What: fmt.Sprintf("the CRD %s.%s is not installed", resource, PolicyKind.Group), Fix: InstallFix}}
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; ask for the ClusterRole sluice-viewer", err)
	case apierrors.IsUnauthorized(err), errors.As(err, &transport):
		return fmt.Errorf("%w; check --kubeconfig and --context, and that kubectl get --raw /version works", err)
	}
	return fmt.Errorf("reading %s: %w", resource, err)
}

// WatchReports calls observe with all reports, at the start and after each burst of changes, until
// it returns true or an error. It also calls it while nothing changes, since reports go silent.
func (c *Client) WatchReports(ctx context.Context, observe func([]*reports.Stored) (bool, error)) error {
	const (
		burst   = 200 * time.Millisecond
		recheck = 30 * time.Second
	)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	informer := cache.NewSharedInformer(c.reports, &reports.Stored{}, 0)
	changed := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify, UpdateFunc: func(_, report any) { notify(report) }, DeleteFunc: notify,
	})
	if err != nil {
		return err
	}
	// The informer tries again after other errors. Meanwhile reports age, and are shown as silent.
	err = informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) {
			stop(readError(ReportsResource, err))
		}
	})
	if err != nil {
		return err
	}
	go informer.RunWithContext(ctx)

	for cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) && ctx.Err() == nil {
		select {
		case <-changed:
		default:
		}
		var all []*reports.Stored
		for _, item := range informer.GetStore().List() {
			all = append(all, item.(*reports.Stored))
		}
		if done, err := observe(all); done || err != nil {
			return err
		}
		select {
		case <-changed:
			time.Sleep(burst)
		case <-time.After(recheck):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
