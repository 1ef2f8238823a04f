package webhook

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// discoveryTimeout leaves time to answer within the webhook's timeoutSeconds.
const discoveryTimeout = 2 * time.Second

// catalogCache keeps the latest catalog. Requests that need a newer one share one fetch.
type catalogCache struct {
	discovery discovery.ServerResourcesInterface
	latest    atomic.Pointer[catalog]
	fetches   singleflight.Group
}

func (c *catalogCache) get(ctx context.Context, maxAge time.Duration) (*catalog, error) {
	if latest := c.latest.Load(); latest != nil && time.Since(latest.fetched) < maxAge {
		return latest, nil
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-c.fetches.DoChan("", func() (any, error) { return nil, c.fetch() }):
		return c.latest.Load(), result.Err
	}
}

func (c *catalogCache) fetch() error {
	_, lists, err := c.discovery.ServerGroupsAndResources()
	partial := &discovery.ErrGroupDiscoveryFailed{}
	if err != nil && !errors.As(err, &partial) {
		return err
	}
	served := newCatalog(lists)
	for groupVersion := range partial.Groups {
		served.unreachableGroups = append(served.unreachableGroups, groupVersion.Group)
	}
	c.latest.Store(served)
	return nil
}

func newCatalog(lists []*metav1.APIResourceList) *catalog {
	served := &catalog{fetched: time.Now()}
	for _, list := range lists {
		groupVersion, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				served.kinds = append(served.kinds, servedKind{
					GroupVersionKind: groupVersion.WithKind(resource.Kind),
					aliases:          append([]string{resource.Kind, resource.Name, resource.SingularName}, resource.ShortNames...),
					namespaced:       resource.Namespaced,
				})
			}
		}
	}
	return served
}
