package provider_test

import (
	"context"
	"math"
	"reflect"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

// lateCache shows a provider's one resource as it was before its outcome was written, for a number of reads.
type lateCache struct {
	mu        sync.Mutex
	readsLeft int
	before    client.Object
	// misled counts the reconciles that were given the old copy.
	misled int
}

func (c *lateCache) install(p *provider) *provider {
	p.uncached = true
	p.intercept.SubResourceUpdate = func(ctx context.Context, kube client.Client, _ string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
		if inCallback(ctx) {
			before := obj.DeepCopyObject().(client.Object)
			if err := kube.Get(ctx, client.ObjectKeyFromObject(obj), before); err != nil {
				return err
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			c.before = before
		}
		return kube.Status().Update(ctx, obj, opts...)
	}
	p.intercept.Get = func(ctx context.Context, kube client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.before == nil || c.readsLeft == 0 {
			return kube.Get(ctx, key, obj, opts...)
		}
		c.readsLeft--
		if !inCallback(ctx) {
			c.misled++
		}
		reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(c.before.DeepCopyObject()).Elem())
		return nil
	}
	return p
}

func (c *lateCache) reconcilesMisled() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.misled
}

var _ = Describe("A cache that is slow to show a call's success", func() {
	It("costs no reconcile", func() {
		cache := &lateCache{readsLeft: 2}
		things := cache.install(&provider{}).start().reconcile(sdkKind)
		things.create("thing")
		things.await(cloud.Create, "thing")
		Expect(cache.reconcilesMisled()).To(BeZero())
	})

	It("does not keep the slot taken if it never shows it", func() {
		cache := &lateCache{readsLeft: math.MaxInt}
		p := cache.install(&provider{}).start()
		p.reconcile(sdkKind).create("thing")
		Eventually(cache.reconcilesMisled).Should(BeNumerically(">", 0))
		Eventually(p.permits).Should(BeZero())
	})
})
