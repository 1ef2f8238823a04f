package apiclient

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// subResourceRouter is a router for one subresource.
type subResourceRouter struct {
	client.SubResourceClient

	router *router
	name   string
}

func (s *subResourceRouter) Get(ctx context.Context, object, subResource client.Object, opts ...client.SubResourceGetOption) error {
	c, ctx := s.router.route(ctx, object)
	return c.SubResource(s.name).Get(ctx, object, subResource, opts...)
}

func (s *subResourceRouter) Create(ctx context.Context, object, subResource client.Object, opts ...client.SubResourceCreateOption) error {
	c, ctx := s.router.route(ctx, object)
	return c.SubResource(s.name).Create(ctx, object, subResource, opts...)
}

func (s *subResourceRouter) Update(ctx context.Context, object client.Object, opts ...client.SubResourceUpdateOption) error {
	c, ctx := s.router.route(ctx, object)
	return c.SubResource(s.name).Update(ctx, object, opts...)
}

func (s *subResourceRouter) Patch(ctx context.Context, object client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	c, ctx := s.router.route(ctx, object)
	return c.SubResource(s.name).Patch(ctx, object, patch, opts...)
}

func (s *subResourceRouter) Apply(ctx context.Context, object runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	c, ctx := s.router.routeApply(ctx, object)
	return c.SubResource(s.name).Apply(ctx, object, opts...)
}
