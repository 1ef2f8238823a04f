package provider_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjresource "github.com/crossplane/upjet/v2/pkg/resource"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

// things are a provider's resources of one kind. It sees every version that the API server stores.
type things struct {
	kind, namespace string

	mu           sync.Mutex
	latest       map[string]apis.Object
	everUnsynced []string
}

func (p *provider) watch(kind string) *things {
	t := &things{kind: kind, namespace: p.namespace, latest: map[string]apis.Object{}}
	informer, err := p.mgr.GetCache().GetInformer(context.Background(), t.named(""))
	Expect(err).NotTo(HaveOccurred())
	Expect(informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { t.store(obj.(apis.Object)) },
		UpdateFunc: func(_, obj any) { t.store(obj.(apis.Object)) },
		DeleteFunc: func(obj any) {
			name, _ := toolscache.DeletionHandlingObjectToName(obj)
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.latest, name.Name)
		},
	})).Error().NotTo(HaveOccurred())
	return t
}

func (t *things) store(thing apis.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest[thing.GetName()] = thing
	switch {
	case unsynced(thing):
		t.everUnsynced = append(t.everUnsynced, thing.GetName()+": "+thing.GetCondition(xp.TypeSynced).Message)
	case waits(thing) && synced(thing):
		t.everUnsynced = append(t.everUnsynced, thing.GetName()+": Synced=True while it waits")
	}
}

// syncErrors returns every error that was ever stored in Synced, and every success that came too early.
func (t *things) syncErrors() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.everUnsynced)
}

// that returns a function that names the resources of which all the tests hold.
func (t *things) that(tests ...func(apis.Object) bool) func() []string {
	return func() (names []string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		for name, thing := range maps.All(t.latest) {
			if !slices.ContainsFunc(tests, func(holds func(apis.Object) bool) bool { return !holds(thing) }) {
				names = append(names, name)
			}
		}
		return names
	}
}

// get returns a resource, or nil.
func (t *things) get(name string) apis.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest[name]
}

// condition returns a function that gets one of a resource's conditions.
func (t *things) condition(name string, of xp.ConditionType) func() xp.Condition {
	return func() xp.Condition {
		if thing := t.get(name); thing != nil {
			return thing.GetCondition(of)
		}
		return xp.Condition{}
	}
}

func waits(thing apis.Object) bool {
	return thing.GetCondition(upjet.TypeWaiting).Status == corev1.ConditionTrue
}

func synced(thing apis.Object) bool {
	return thing.GetCondition(xp.TypeSynced).Status == corev1.ConditionTrue
}

// unsynced means that Synced shows an error.
func unsynced(thing apis.Object) bool {
	return thing.GetCondition(xp.TypeSynced).Reason == xp.ReasonReconcileError
}

func lastCallFailed(thing apis.Object) bool {
	return thing.GetCondition(tjresource.TypeLastAsyncOperation).Status == corev1.ConditionFalse
}

func hasCreateAnnotation(thing apis.Object) bool {
	return !meta.GetExternalCreatePending(thing).IsZero() || !meta.GetExternalCreateSucceeded(thing).IsZero() || !meta.GetExternalCreateFailed(thing).IsZero()
}

// settled means that the cloud has what the spec asks for, and that the status says so.
func settled(thing apis.Object) bool {
	return thing.GetCondition(xp.TypeReady).Status == corev1.ConditionTrue && thing.GetStatus().Size == thing.GetSpec().Size &&
		meta.GetExternalName(thing) != "" && synced(thing) && !waits(thing)
}

func sized(size int64) func(apis.Object) bool {
	return func(thing apis.Object) bool { return thing.GetSpec().Size == size }
}

func (t *things) named(name string) apis.Object {
	thing := resource.MustCreateObject(apis.GroupVersion.WithKind(t.kind), admin.Scheme()).(apis.Object)
	thing.SetNamespace(t.namespace)
	thing.SetName(name)
	return thing
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", prefix, i)
	}
	return names
}

func (t *things) each(names []string, do func(apis.Object) error) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, name := range names {
		group.Go(func() error { return do(t.named(name)) })
	}
	Expect(group.Wait()).To(Succeed())
}

// create makes resources of size 1.
func (t *things) create(names ...string) {
	t.createIn("default", names...)
}

func (t *things) createIn(account string, names ...string) {
	t.each(names, func(thing apis.Object) error {
		thing.GetSpec().Size = 1
		thing.SetLabels(map[string]string{providerLabel: t.namespace})
		thing.SetProviderConfigReference(&xp.ProviderConfigReference{Kind: "ClusterProviderConfig", Name: account})
		return admin.Create(context.Background(), thing)
	})
}

func (t *things) patch(merge string, names ...string) {
	t.each(names, func(thing apis.Object) error {
		return admin.Patch(context.Background(), thing, client.RawPatch(types.MergePatchType, []byte(merge)))
	})
}

func (t *things) annotate(name, key, value string) {
	t.patch(fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value), name)
}

// noGrace ends the 30 s after a create in which Crossplane does not believe that a resource is gone.
const noGrace = `"metadata": {"annotations": {"` + meta.AnnotationKeyExternalCreatePending + `": null, "` + meta.AnnotationKeyExternalCreateSucceeded + `": null}}`

// resize sets the size to 2.
func (t *things) resize(names ...string) {
	t.patch(`{"spec": {"size": 2}, `+noGrace+`}`, names...)
}

func (t *things) delete(names ...string) {
	t.each(names, func(thing apis.Object) error { return admin.Delete(context.Background(), thing) })
}

// askFor makes a call due for each resource. For an update or a delete they must exist.
func (t *things) askFor(verb cloud.Verb, names ...string) {
	map[cloud.Verb]func(...string){cloud.Create: t.create, cloud.Update: t.resize, cloud.Delete: t.delete}[verb](names...)
}

// prepareFor brings a resource to where the verb can be asked for.
func (t *things) prepareFor(verb cloud.Verb, name string) {
	if verb != cloud.Create {
		t.create(name)
		t.await(cloud.Create, name)
		t.patch("{"+noGrace+"}", name)
	}
}

// await waits until the call has had its effect on all the resources, which are the only ones.
func (t *things) await(verb cloud.Verb, names ...string) {
	switch verb {
	case cloud.Delete:
		Eventually(t.that()).Should(BeEmpty())
	case cloud.Update:
		Eventually(t.that(settled, sized(2))).Should(HaveLen(len(names)))
	default:
		Eventually(t.that(settled)).Should(HaveLen(len(names)))
	}
}

func namesOf(calls []cloud.Call) (names []string) {
	for _, call := range calls {
		names = append(names, call.Name)
	}
	return names
}
