package provider_test

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/internal/testrig/suite"
)

// expectOneItemAfterRestart also lifts the provider's limits.
func expectOneItemAfterRestart(p *provider, kind string) {
	GinkgoHelper()
	const name = "thing"
	p.restart()
	p.cloud.Behave(nil)
	p.cloud.Linger(nil)
	things := p.reconcile(kind)
	p.limit(quickRetries)
	// Only the new process can have made this change.
	things.patch(`{"spec": {"size": 3}}`, name)
	Eventually(things.that(settled, sized(3))).Should(ContainElement(name))
	Expect(p.cloud.Named(name)).To(ConsistOf(HaveField("ID", meta.GetExternalName(things.get(name)))))
}

var _ = DescribeTableSubtree("An async create that no reconcile follows", func(kind string) {
	var (
		p      *provider
		things *things
		gate   *gate
	)
	BeforeEach(func() { p = &provider{} })
	startCreate := func() {
		things = p.start().reconcile(kind)
		gate = p.holdCalls()
		things.create("thing")
		Eventually(things.condition("thing", xp.TypeReady)).Should(HaveField("Reason", BeEquivalentTo("Creating")))
		Eventually(p.cloud.InFlight).Should(Equal(1))
	}
	endCreate := func() {
		gate.open()
		Eventually(p.permits).Should(BeZero())
	}

	It("is recorded behind a backlog", func() {
		hogging := make(chan struct{}, 10)
		p.workers = 1
		p.connecting = func(ctx context.Context, thing apis.Object) error {
			if thing.GetName() == "hog" {
				hogging <- struct{}{}
				<-ctx.Done()
			}
			return ctx.Err()
		}
		startCreate()
		things.create("hog")
		Eventually(hogging).Should(Receive())
		endCreate()
		things.delete("hog")
		expectOneItemAfterRestart(p, kind)
	})

	It("is recorded without a read of the service", func() {
		startCreate()
		p.limit("paused: true")
		reads := p.cloud.Reads()
		endCreate()
		Eventually(things.that(hasExternalName)).Should(ConsistOf("thing"))
		Expect(p.cloud.Reads()).To(Equal(reads))
	})

	It("is recorded if it fails after it has made its item", func() {
		p.cloud.Linger(func(context.Context, cloud.Verb, string) error { return errCloud })
		startCreate()
		p.limit("paused: true")
		endCreate()
		expectOneItemAfterRestart(p, kind)
	})

	It("is recorded once the API server is back", func() {
		refusal := firstTimes(2, apierrors.NewServiceUnavailable("restarting"))
		p.intercept.Patch = func(ctx context.Context, kube client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if err := refusal(); err != nil {
				return err
			}
			return kube.Patch(ctx, obj, patch, opts...)
		}
		startCreate()
		p.limit("paused: true")
		endCreate()
		expectOneItemAfterRestart(p, kind)
	})

	It("is left to the next reconcile if the API server forbids the write", func() {
		p.intercept.Patch = func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return apierrors.NewForbidden(schema.GroupResource{}, "thing", errors.New("no patch verb"))
		}
		startCreate()
		endCreate()
		things.await(cloud.Create, "thing")
		Expect(p.cloud.Len()).To(Equal(1))
	})

	It("is left to the next reconcile if the provider's function for names panics", func() {
		names := &p.start().options.Provider.Resources[apis.TerraformType(kind)].ExternalName
		nameOf := names.GetExternalNameFn
		var asked atomic.Int32
		names.GetExternalNameFn = func(state map[string]any) (string, error) {
			if asked.Add(1) == 2 { // Upjet's create asks first.
				panic(errCloud)
			}
			return nameOf(state)
		}
		things = p.reconcile(kind)
		things.create("thing")
		things.await(cloud.Create, "thing")
		Expect(asked.Load()).To(BeNumerically(">", 2))
		Expect(p.cloud.Len()).To(Equal(1))
	})

	It("has its connection details published", func(ctx context.Context) {
		startCreate()
		p.limit("paused: true")
		things.patch(`{"spec": {"writeConnectionSecretToRef": {"name": "details"}}}`, "thing")
		Eventually(things.that(func(thing apis.Object) bool { return thing.GetGeneration() == 2 })).Should(HaveLen(1))
		endCreate()
		var secret corev1.Secret
		Expect(admin.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: "details"}, &secret)).To(Succeed())
		Expect(secret.Data).To(HaveKeyWithValue("id", BeEquivalentTo(p.cloud.Named("thing")[0].ID)))
	})

	It("is undone after a restart if its resource was deleted meanwhile", func() {
		startCreate()
		p.limit("paused: true")
		things.patch("{"+noGrace+"}", "thing")
		things.delete("thing")
		endCreate()
		p.restart()
		things = p.reconcile(kind)
		Eventually(things.that()).Should(ConsistOf("thing"))
		p.limit(quickRetries)
		things.await(cloud.Delete, "thing")
		Expect(p.cloud.Len()).To(BeZero())
	})
}, Entry("with the plugin SDK client", sdkKind), Entry("with the plugin framework client", frameworkKind))

var _ = DescribeTable("An update that renames its item during a pause is recorded", func(kind string) {
	p := &provider{}
	p.cloud.Renames = true
	things := p.start().reconcile(kind)
	things.prepareFor(cloud.Update, "thing")
	gate := p.holdCalls()
	things.resize("thing")
	Eventually(p.cloud.InFlight).Should(Equal(1))
	p.limit("paused: true")
	gate.open()
	Eventually(p.cloud.InFlight).Should(BeZero())
	Eventually(p.permits).Should(BeZero())
	expectOneItemAfterRestart(p, kind)
}, Entry("with the plugin SDK client", sdkKind), Entry("with the plugin framework client", frameworkKind), Entry("inside Reconcile", syncKind))

func hasExternalName(thing apis.Object) bool { return meta.GetExternalName(thing) != "" }

var _ = DescribeTable("A create inside Reconcile that hangs once is ended by reconcileTimeout, and retried", func(kind string) {
	p := new(provider).start()
	things := p.reconcile(kind)
	p.limit("{reconcileTimeout: 2s, " + quickRetries + "}")
	var hung atomic.Bool
	p.cloud.Behave(func(ctx context.Context, verb cloud.Verb, _ string) error {
		if verb == cloud.Create && !hung.Swap(true) {
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	})
	things.create("thing")
	things.await(cloud.Create, "thing")
	Expect(p.cloud.Len()).To(Equal(1))
	Expect(things.syncErrors()).To(ContainElement(ContainSubstring("create failed")))
}, Entry("with Upjet", syncKind), Entry("without Upjet", plainKind))

var _ = Describe("apiRateLimit", func() {
	DescribeTable("holds a create before it begins, and never half way", func(kind string) {
		p := (&provider{newManager: true}).start()
		things := p.reconcile(kind)
		p.limit("apiRateLimit: {count: 1, per: 1h, burst: 1}")
		names := numbered("thing", 5)
		things.create(names...)
		Eventually(things.that(hasExternalName)).Should(HaveLen(1))
		Eventually(p.keysWaiting(v1alpha1.WaitAPIRateLimit)).Should(Equal(len(names)))
		Expect(things.that(hasCreateAnnotation)()).To(HaveLen(1))

		p.limit(quickRetries)
		things.await(cloud.Create, names...)
		Expect(p.cloud.Len()).To(Equal(len(names)))
	}, Entry("in an async kind", sdkKind), Entry("without Upjet", plainKind))

	It("strands none of 100 resources whose 100 workers wait past Crossplane's own timeout", suite.Long, func() {
		// Upjet's controllers give a reconcile this long.
		const crossplaneTimeout = 3*time.Minute + 30*time.Second
		p := (&provider{newManager: true, workers: 100}).start()
		kinds := []*things{p.reconcile(sdkKind), p.reconcile(plainKind)}
		p.limit("apiRateLimit: {count: 1}")
		names := numbered("thing", 100)
		began := time.Now()
		for _, things := range kinds {
			things.create(names...)
		}
		Eventually(time.Since, 2*crossplaneTimeout).WithArguments(began).Should(BeNumerically(">", crossplaneTimeout+10*time.Second))
		var begun []int
		for _, things := range kinds {
			begun = append(begun, len(things.that(hasCreateAnnotation)()))
		}
		limited := time.Since(began)

		p.limit(quickRetries)
		for _, things := range kinds {
			Eventually(things.that(func(thing apis.Object) bool { return settled(thing) || stuck(thing) })).Should(HaveLen(len(names)))
			Expect(things.that(stuck)()).To(BeEmpty())
		}
		Expect(p.cloud.Len()).To(Equal(len(kinds) * len(names)))

		// The first few start together, before their writes are counted.
		const writesPerCreate = 4
		most := limited.Seconds()/writesPerCreate + 30
		Expect(begun).To(HaveEach(And(BeNumerically(">", 0), BeNumerically("<=", most))))
	})
})
