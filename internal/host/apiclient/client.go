// Package apiclient lets apiRateLimit take the place of the QPS of a manager's clients, which stay
// stock while there is none.
//
// client-go offers no way past a client's own limit. So each client has a twin whose limit is
// apiRateLimit, and each request goes to the twin only while its controller has one.
package apiclient

import (
	"context"
	"reflect"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationv1ac "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/host/apilimit"
	"github.com/sluice/sluice/internal/host/apimeter"
)

// WithTwin returns a client that routes between stock and a twin. stock must be what client.New has
// made of the config and the options. It is returned as it is if it can have no twin.
func WithTwin(stock client.Client, config *rest.Config, options client.Options, workOf apilimit.WorkOf) (client.Client, error) {
	if apilimit.Installed(config) || mayKeepState(options.Cache) {
		return stock, nil
	}
	twin, err := client.New(apilimit.ForPolicy(config, workOf), options)
	if err != nil {
		return nil, err
	}
	return &router{Client: stock, twin: twin, workOf: workOf}, nil
}

// mayKeepState reports whether an option of a later controller-runtime is set. Under its
// read-your-writes consistency, one client would not wait for the writes of the other.
func mayKeepState(options *client.CacheOptions) bool {
	if options == nil {
		return false
	}
	others := *options
	others.Reader = nil
	others.DisableFor = nil
	others.Unstructured = false
	return !reflect.ValueOf(others).IsZero()
}

// router is the stock client, but for the requests that apiRateLimit holds. A method of a later
// controller-runtime goes to the stock client, whose transport then applies apiRateLimit.
type router struct {
	client.Client

	twin   client.Client
	workOf apilimit.WorkOf
}

// route returns the client and the context for a request about an object, which may be nil.
func (r *router) route(ctx context.Context, object runtime.Object) (client.Client, context.Context) {
	work := r.workOf(ctx)
	switch {
	case work == nil:
		return r.Client, ctx
	case work.APILimiter().InForce() && !r.isLease(object):
		return r.twin, apimeter.Routed(ctx)
	default:
		return r.Client, apimeter.Routed(ctx)
	}
}

func (r *router) routeApply(ctx context.Context, object runtime.ApplyConfiguration) (client.Client, context.Context) {
	if _, isLease := object.(*coordinationv1ac.LeaseApplyConfiguration); isLease {
		return r.route(ctx, &coordinationv1.Lease{})
	}
	// Only one that is unstructured is an object.
	asObject, _ := object.(runtime.Object)
	return r.route(ctx, asObject)
}

// isLease is true of what apiRateLimit never holds, because a late renewal loses the lease.
func (r *router) isLease(object runtime.Object) bool {
	if object == nil {
		return false
	}
	kind, err := r.GroupVersionKindFor(object)
	return err == nil && kind.Group == coordinationv1.GroupName && strings.TrimSuffix(kind.Kind, "List") == "Lease"
}

func (r *router) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	c, ctx := r.route(ctx, object)
	return c.Get(ctx, key, object, opts...)
}

func (r *router) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	c, ctx := r.route(ctx, list)
	return c.List(ctx, list, opts...)
}

func (r *router) Create(ctx context.Context, object client.Object, opts ...client.CreateOption) error {
	c, ctx := r.route(ctx, object)
	return c.Create(ctx, object, opts...)
}

func (r *router) Update(ctx context.Context, object client.Object, opts ...client.UpdateOption) error {
	c, ctx := r.route(ctx, object)
	return c.Update(ctx, object, opts...)
}

func (r *router) Patch(ctx context.Context, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
	c, ctx := r.route(ctx, object)
	return c.Patch(ctx, object, patch, opts...)
}

func (r *router) Apply(ctx context.Context, object runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	c, ctx := r.routeApply(ctx, object)
	return c.Apply(ctx, object, opts...)
}

func (r *router) Delete(ctx context.Context, object client.Object, opts ...client.DeleteOption) error {
	c, ctx := r.route(ctx, object)
	return c.Delete(ctx, object, opts...)
}

func (r *router) DeleteAllOf(ctx context.Context, object client.Object, opts ...client.DeleteAllOfOption) error {
	c, ctx := r.route(ctx, object)
	return c.DeleteAllOf(ctx, object, opts...)
}

func (r *router) Status() client.SubResourceWriter { return r.SubResource("status") }

func (r *router) SubResource(name string) client.SubResourceClient {
	return &subResourceRouter{SubResourceClient: r.Client.SubResource(name), router: r, name: name}
}
