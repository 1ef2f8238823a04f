package governed

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/host/stock"
	"github.com/sluice/sluice/internal/policy"
)

// queue is what a source is given.
type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// adding returns a source that queues so many keys as it starts.
func adding(count int) source.Source {
	return source.Func(func(_ context.Context, q queue) error {
		for i := range count {
			q.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: fmt.Sprint(i)}})
		}
		return nil
	})
}

// adopt returns a stock controller that Sluice governs under a limit set in code. It has not started.
func (r *rig) adopt(limit int32, options controller.Options) (controller.Controller, *Adopted) {
	options.SkipNameValidation = ptr.To(true)
	c, err := controller.NewUnmanaged("test", options)
	r.Expect(err).NotTo(HaveOccurred())
	built, err := stock.ControllerIn(c)
	r.Expect(err).NotTo(HaveOccurred())
	adopted, err := Adopt(r, built, Spec[reconcile.Request]{
		Identity: policy.Controller{Defaults: v1alpha1.Limits{MaxConcurrentReconciles: &limit}}, Options: built.Options(),
	})
	r.Expect(err).NotTo(HaveOccurred())
	return c, adopted
}

// keeping is a reconciler that hands over its context, and returns when that ends.
func keeping(contexts chan<- context.Context) reconcile.Func {
	return func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		contexts <- ctx
		<-ctx.Done()
		return reconcile.Result{}, nil
	}
}

func TestAStoppedControllerCancelsAndAwaitsTheWorkersThatJoinedAndLeavesTheReport(t *testing.T) {
	for _, warmup := range []bool{false, true} {
		withRig(t, cache.Options{}, func(r *rig) {
			contexts := make(chan context.Context, 10)
			c, adopted := r.adopt(4, controller.Options{
				EnableWarmup: &warmup,
				Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					_, _ = keeping(contexts)(ctx, request)
					if request.Name != "0" {
						// The first key has the controller's own worker.
						time.Sleep(time.Minute)
					}
					return reconcile.Result{}, nil
				}),
			})
			r.Expect(c.Watch(adding(4))).To(Succeed())
			ctx, stop := context.WithCancel(r.ctx)
			stopped := make(chan error)
			go func() { stopped <- c.Start(ctx) }()
			pass(time.Second)
			r.Expect(contexts).To(HaveLen(4))
			r.Expect(adopted.agent.Snapshot().Controllers).To(HaveLen(1))

			began := time.Now()
			stop()
			r.Expect(<-stopped).To(Succeed())
			r.Expect(time.Since(began)).To(Equal(time.Minute))
			r.Expect(adopted.agent.Snapshot().Controllers).To(BeEmpty())
		})
	}
}

func TestAContextBelongsToItsReconcileUntilThatReturns(t *testing.T) {
	withRig(t, cache.Options{}, func(r *rig) {
		contexts := make(chan context.Context, 1)
		c, _ := r.adopt(1, controller.Options{Reconciler: keeping(contexts), ReconciliationTimeout: time.Minute})
		r.Expect(errors.Join(c.Watch(adding(1)), r.Add(c))).To(Succeed())
		ctx := <-contexts
		r.Expect(RunOf(ctx)).NotTo(BeNil())
		r.Expect(controller.ReconcileIDFromContext(ctx)).NotTo(BeEmpty())
		pass(time.Minute)
		r.Expect(RunOf(ctx)).To(BeNil())
		r.Expect(WorkOf(ctx)).NotTo(BeNil(), "requests of what it has started still count towards the controller")
		r.Expect(WorkOf(r.ctx)).To(BeNil())
	})
}

func TestADirectCallBeforeTheStartReachesTheReconcilerUngoverned(t *testing.T) {
	withRig(t, cache.Options{}, func(r *rig) {
		c, _ := r.adopt(1, controller.Options{Reconciler: reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			r.Expect(RunOf(ctx)).To(BeNil())
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		})})
		r.Expect(c.Reconcile(r.ctx, reconcile.Request{})).To(HaveField("RequeueAfter", time.Hour))
	})
}

func TestAControllerThatStartsWithoutASourceLearnsItsKindFromALaterOne(t *testing.T) {
	withRig(t, cache.Options{}, func(r *rig) {
		contexts := make(chan context.Context, 1)
		c, adopted := r.adopt(1, controller.Options{Reconciler: keeping(contexts)})
		r.Expect(r.Add(c)).To(Succeed())
		pass(watchWait / 2)
		r.Expect(c.Watch(adding(1))).To(Succeed())
		pass(time.Minute)
		r.Expect(contexts).To(HaveLen(1))
		r.Expect(adopted.Kind()).To(BeZero())

		close(r.listed)
		r.Expect(c.Watch(source.Kind[client.Object](r.GetCache(), &corev1.Pod{}, handler.Funcs{}))).To(Succeed())
		r.Expect(c.Watch(source.Kind[client.Object](r.GetCache(), &corev1.Node{}, &handler.EnqueueRequestForObject{}))).To(Succeed())
		pass(time.Minute)
		r.Expect(adopted.agent.Snapshot().Controllers).To(HaveExactElements(HaveField("Kind", "Node")))
		r.expectObject(adopted.objects.Load(), client.ObjectKey{Name: "big"}, "big")
	})
}

func TestAControllerWhoseSourcesGoUnheardRunsWithoutAKindAndSaysSo(t *testing.T) {
	withRig(t, cache.Options{}, func(r *rig) {
		close(r.listed)
		contexts := make(chan context.Context, 1)
		c, adopted := r.adopt(1, controller.Options{Reconciler: keeping(contexts)})
		r.Expect(r.Add(c)).To(Succeed())
		pass(0)
		// As if controller-runtime no longer logged them.
		adopted.listening.Store(false)
		r.Expect(c.Watch(source.Kind[client.Object](r.GetCache(), &corev1.Pod{}, &handler.EnqueueRequestForObject{}))).To(Succeed())
		pass(watchWait)
		r.Expect(contexts).To(HaveLen(1))
		r.Expect(adopted.Kind()).To(BeZero())
		r.Expect(r.warnings).To(Receive(ContainSubstring("Cannot tell a controller's kind")))
	})
}

func unsupportedIn[K comparable](r *rig, spec Spec[K], needs agent.Needs) (settings []v1alpha1.Setting) {
	c, err := New(r, spec)
	r.Expect(err).NotTo(HaveOccurred())
	queue := c.NewQueue("test", workqueue.DefaultTypedItemBasedRateLimiter[K]())
	defer queue.ShutDown()
	c.sourcesStarted()
	pass(watchWait)
	for _, unsupported := range c.Unsupported(needs) {
		settings = append(settings, unsupported.Setting)
	}
	return settings
}

func TestWhatIsUnsupportedDependsOnTheKeysTheInformerAndTheTenantFunction(t *testing.T) {
	const tenancy, specChange, budget = v1alpha1.SettingTenancy, v1alpha1.SettingInterruptedBy, v1alpha1.SettingBudget
	by := func(source v1alpha1.TenantSource) agent.Needs {
		return agent.Needs{Tenancy: v1alpha1.Tenancy{By: source}, SpecChange: true}
	}
	implied := agent.Needs{Tenancy: v1alpha1.Tenancy{By: v1alpha1.TenantByNamespace}, TenancyImplied: true}
	withRig(t, cache.Options{}, func(r *rig) {
		close(r.listed)
		r.watch(&corev1.Pod{})
		pods := &Objects{Cache: r.GetCache(), Prototype: &corev1.Pod{}}
		watching := Spec[reconcile.Request]{Identity: policy.Controller{Kind: podKind}, Objects: pods}
		r.Expect(unsupportedIn(r, watching, by(v1alpha1.TenantByLabel))).To(BeEmpty())
		r.Expect(unsupportedIn(r, watching, by(v1alpha1.TenantByOperator))).To(ConsistOf(tenancy))
		watching.Tenant = client.Object.GetName
		r.Expect(unsupportedIn(r, watching, by(v1alpha1.TenantByOperator))).To(BeEmpty())

		nodes := Spec[reconcile.Request]{Identity: policy.Controller{Kind: nodeKind}, Objects: &Objects{Cache: r.GetCache(), Prototype: &corev1.Node{}}}
		for _, unwatched := range []Spec[reconcile.Request]{{Identity: nodes.Identity}, nodes} {
			r.Expect(unsupportedIn(r, unwatched, by(v1alpha1.TenantByLabel))).To(ConsistOf(tenancy, specChange))
			r.Expect(unsupportedIn(r, unwatched, by(v1alpha1.TenantByNamespace))).To(ConsistOf(specChange))
			r.Expect(unsupportedIn(r, unwatched, implied)).To(BeEmpty())
		}

		r.Expect(unsupportedIn(r, Spec[reconcile.Request]{}, by(v1alpha1.TenantByNamespace))).To(ConsistOf(tenancy, specChange), "without a kind")

		words := Spec[string]{Identity: policy.Controller{Kind: podKind}, Objects: pods}
		r.Expect(unsupportedIn(r, words, by(v1alpha1.TenantByNamespace))).To(ConsistOf(tenancy, specChange))
		r.Expect(unsupportedIn(r, words, implied)).To(ConsistOf(budget))
		r.Expect(unsupportedIn(r, words, agent.Needs{})).To(BeEmpty())
	})
}

func TestARevisionChangesWithTheSpecADeletionOrANewObjectAndNothingElse(t *testing.T) {
	g := NewWithT(t)
	revision := func(edit func(*corev1.Pod)) uint32 {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "first", Generation: 1}}
		edit(pod)
		return revisionOf(pod)
	}
	first := revision(func(*corev1.Pod) {})
	g.Expect(revision(func(pod *corev1.Pod) {
		pod.ResourceVersion = "2"
		pod.Labels = map[string]string{"a": "b"}
	})).To(Equal(first))
	g.Expect([]uint32{
		revision(func(pod *corev1.Pod) { pod.Generation++ }),
		revision(func(pod *corev1.Pod) { pod.UID = "second" }),
		revision(func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }),
		revisionOf(nil),
	}).NotTo(ContainElement(BeElementOf(first, uint32(0))))
	g.Expect(revision(func(pod *corev1.Pod) { pod.Generation = 0 })).To(BeZero(), "any event counts where there is no generation")
}
