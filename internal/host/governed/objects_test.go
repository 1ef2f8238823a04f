package governed

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var web = client.ObjectKey{Namespace: "shop", Name: "web"}

// inEachCache runs a test on each of the types of cache that controller-runtime builds.
func inEachCache(t *testing.T, test func(*rig)) {
	namespaces := func() map[string]cache.Config { return map[string]cache.Config{"shop": {}, "other": {}} }
	for name, options := range map[string]cache.Options{
		"the whole cluster":   {},
		"chosen namespaces":   {DefaultNamespaces: namespaces()},
		"options by kind":     {ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {}}},
		"namespaces per kind": {ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Namespaces: namespaces()}}},
	} {
		t.Run(name, func(t *testing.T) { withRig(t, options, test) })
	}
}

// openPods returns a cache of pods whose controller started a while ago, and the number of its changes.
func (r *rig) openPods(from cache.Cache, watched bool) (*objectCache, *atomic.Int32) {
	changes := &atomic.Int32{}
	c := &objectCache{
		Objects:  Objects{Cache: from, Prototype: &corev1.Pod{}, Watched: watched},
		kind:     podKind,
		changing: func() { changes.Add(1) },
		handler:  toolscache.ResourceEventHandlerFuncs{},
	}
	context.AfterFunc(r.ctx, c.close)
	began := time.Now()
	c.sourcesStarted()
	r.Expect(time.Since(began)).To(BeZero())
	pass(watchWait)
	return c, changes
}

func (r *rig) expectUnreadable(c *objectCache) {
	before := r.informers.Load()
	_, readable := c.get(web)
	r.Expect(readable).To(BeFalse())
	r.Expect(c.isNotWatched()).To(BeTrue())
	r.Expect(r.informers.Load()).To(Equal(before))
}

func (r *rig) expectObject(c *objectCache, key client.ObjectKey, name string) {
	object, readable := c.get(key)
	r.Expect(readable).To(BeTrue())
	r.Expect(c.isNotWatched()).To(BeFalse())
	if name == "" {
		r.Expect(object).To(BeNil())
	} else {
		r.Expect(object).To(HaveField("Name", name))
	}
}

func TestObjectsAreReadOnlyWhileTheOperatorHasAnInformerInThatForm(t *testing.T) {
	inEachCache(t, func(r *rig) {
		close(r.listed)
		c, changes := r.openPods(r.GetCache(), false)
		r.Expect(r.informers.Load()).To(BeZero())
		r.expectUnreadable(c)

		metadata := &metav1.PartialObjectMetadata{}
		metadata.SetGroupVersionKind(podKind)
		r.watch(metadata)
		r.watch(&corev1.Node{})
		r.expectUnreadable(c)

		r.watch(&corev1.Pod{})
		r.expectObject(c, web, "web")
		r.expectObject(c, client.ObjectKey{Namespace: "shop", Name: "gone"}, "")
		r.expectObject(c, client.ObjectKey{Namespace: "unknown", Name: "web"}, "")

		r.Expect(r.GetCache().RemoveInformer(r.ctx, &corev1.Pod{})).To(Succeed())
		pass(time.Second)
		r.expectUnreadable(c)
		r.watch(&corev1.Pod{})
		r.expectObject(c, web, "web")
		pass(0)
		r.Expect(changes.Load()).To(BeEquivalentTo(4))
	})
}

func TestAnInformerThatHasNotSyncedIsOnItsWayAndIsNoticedWithoutAnEvent(t *testing.T) {
	for _, watched := range []bool{true, false} {
		inEachCache(t, func(r *rig) {
			r.watch(&corev1.Pod{})
			c, changes := r.openPods(r.GetCache(), watched)
			pass(time.Hour)
			_, readable := c.get(web)
			r.Expect(readable).To(BeFalse())
			r.Expect(c.isNotWatched()).To(BeFalse())

			close(r.listed)
			pass(2 * maxSyncPoll)
			r.Expect(changes.Load()).To(BeEquivalentTo(1))
			r.expectObject(c, web, "web")
		})
	}
}

func TestAWatchedKindWhoseInformerIsRemovedGetsNoNewOne(t *testing.T) {
	inEachCache(t, func(r *rig) {
		close(r.listed)
		r.watch(&corev1.Pod{})
		c, _ := r.openPods(r.GetCache(), true)
		before := r.informers.Load()
		r.Expect(r.GetCache().RemoveInformer(r.ctx, &corev1.Pod{})).To(Succeed())
		// The informer has not stopped yet.
		c.get(web)
		pass(time.Second)
		r.expectUnreadable(c)
		r.Expect(r.informers.Load()).To(Equal(before))
	})
}

func TestAReadInOneNamespaceStartsNoInformerForTheOthers(t *testing.T) {
	withRig(t, cache.Options{DefaultNamespaces: map[string]cache.Config{"shop": {}, "other": {}}}, func(r *rig) {
		close(r.listed)
		r.Expect(r.GetCache().Get(r.ctx, web, &corev1.Pod{})).To(Succeed())
		c, _ := r.openPods(r.GetCache(), false)
		r.expectUnreadable(c)
		r.Expect(r.informers.Load()).To(BeEquivalentTo(1))
	})
}

// embeddingCache is an operator's own cache that wraps a stock one.
type embeddingCache struct{ cache.Cache }

// opaqueCache hides the cache that it uses.
type opaqueCache struct {
	cache.Informers
	client.Reader
}

// hiddenInformers reaches its cache through a function, where reflection cannot follow.
type hiddenInformers struct {
	cache.Informers

	inner func() cache.Cache
}

func (h hiddenInformers) GetInformer(ctx context.Context, object client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	return h.inner().GetInformer(ctx, object, opts...)
}

func TestAnOperatorsOwnCacheIsReadIfItWrapsAStockOneOrTheWatchIsKnown(t *testing.T) {
	withRig(t, cache.Options{}, func(r *rig) {
		close(r.listed)
		r.watch(&corev1.Pod{})
		c, _ := r.openPods(embeddingCache{r.GetCache()}, false)
		r.expectObject(c, web, "web")

		opaque := opaqueCache{Informers: hiddenInformers{inner: r.GetCache}}
		c, _ = r.openPods(opaque, true)
		r.expectObject(c, web, "web")
		c, _ = r.openPods(opaque, false)
		r.expectUnreadable(c)
	})
}

func TestTheNamespaceInAKeyMeansNothingToAClusterScopedKind(t *testing.T) {
	inEachCache(t, func(r *rig) {
		close(r.listed)
		r.watch(&corev1.Node{})
		c := &objectCache{Objects: Objects{Cache: r.GetCache(), Prototype: &corev1.Node{}}, kind: nodeKind, changing: func() {}, handler: toolscache.ResourceEventHandlerFuncs{}}
		c.sourcesStarted()
		r.expectObject(c, client.ObjectKey{Name: "big"}, "big")
		r.expectObject(c, client.ObjectKey{Namespace: "shop", Name: "big"}, "big")
		r.expectObject(c, client.ObjectKey{Namespace: "big", Name: "gone"}, "")
	})
}
